import type { Ref } from "../k8s/object.js";
import { type Advice, advice, type Origin, REPAIR, spelled } from "../primitives/index.js";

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

export function verdictOf(findings: readonly Finding[]): Verdict {
  if (findings.some((finding) => finding.severity === "error")) return "block";
  return findings.some((finding) => finding.severity === "warning") ? "warn" : "pass";
}
