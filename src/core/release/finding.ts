import type { Ref } from "../k8s/object.js";
import { type Advice, advice, groupBy, listed, type Origin, REPAIR, spelled } from "../primitives/index.js";

/** An error will fail or lose data, and blocks. */
export type Severity = "error" | "warning" | "info";

export interface Finding {
  rule: string;
  severity: Severity;
  object: Ref;
  path?: string;
  /** Does not repeat the object's name: every report shows that beside it. */
  message: string;
  /** In the command line's terms. */
  remedy: string;
  /** Present if the remedy names options: its text and those options, for a frontend that spells them otherwise. */
  remedyParts?: Advice;
  origin?: Origin;
  /** Present if `--repair` fixes it: what that costs, such as "the operator is down for a few seconds". */
  repairCost?: string;
  /** The plan fixes it, which made it information. */
  repaired?: boolean;
  /** The severity that it had before a waiver made it information. */
  waived?: Severity;
  waiverReason?: string;
}

/** Something that pawl could not check, and so does not vouch for. */
export interface NotChecked {
  what: string;
  why: string;
}

const MAX_GAPS = 3;

/** The gaps of many checks, a line for each reason. `name` tells the checks apart. */
export function sharedGaps(gaps: readonly (NotChecked & { name: string })[]): NotChecked[] {
  return [...groupBy(gaps, ({ why }) => why)].map(([why, same]) => {
    const [names, whats] = [new Set(same.map(({ name }) => name)), new Set(same.map(({ what }) => what))];
    const rest = whats.size > MAX_GAPS ? [`and ${whats.size - MAX_GAPS} more`] : [];
    return { what: `for ${listed([...names])}, ${[...[...whats].slice(0, MAX_GAPS), ...rest].join("; ")}`, why };
  });
}

export type Verdict = "pass" | "warn" | "block";

export interface CheckResult {
  verdict: Verdict;
  findings: Finding[];
  notChecked: NotChecked[];
}

export function remedyOf(parts: Advice | string): Pick<Finding, "remedy" | "remedyParts"> {
  const namesOption = [parts].flat().some((part) => typeof part !== "string");
  return { remedy: spelled(parts), ...(namesOption && { remedyParts: [parts].flat() }) };
}

/** For an upgrade that another tool will run, where `--repair` is not to be had. */
export function withoutRepair({ repairCost: _cost, ...finding }: Finding): Finding {
  return finding;
}

/** What the user can do about a finding, a paragraph each: the remedy, and what a repair would cost. */
export function fixesOf({ remedy, remedyParts = [remedy], repairCost }: Finding): Advice[] {
  const namesRepair = remedyParts.some((part) => typeof part !== "string" && part.option === "repair");
  const lead = namesRepair ? advice`With ${REPAIR}` : advice`Or use ${REPAIR}. With it`;
  return repairCost ? [remedyParts, advice`${lead}, ${repairCost}.`] : [remedyParts];
}

const SEVERITY_ORDER = ["error", "warning", "info"];

/** Sorts the gravest first. */
export function bySeverity(a: Finding, b: Finding): number {
  return SEVERITY_ORDER.indexOf(a.severity) - SEVERITY_ORDER.indexOf(b.severity);
}

const VERDICT_ORDER: readonly Verdict[] = ["block", "warn", "pass"];

/** Sorts the gravest first. */
export function byVerdict(a: Verdict, b: Verdict): number {
  return VERDICT_ORDER.indexOf(a) - VERDICT_ORDER.indexOf(b);
}

/** Whether a verdict makes the exit status 1, under `--fail-on`. */
export function isFailure(verdict: Verdict, failOn: Severity): boolean {
  return verdict === "block" || (verdict === "warn" && failOn === "warning");
}

export function verdictOf(findings: readonly Finding[]): Verdict {
  if (findings.some((finding) => finding.severity === "error")) return "block";
  return findings.some((finding) => finding.severity === "warning") ? "warn" : "pass";
}
