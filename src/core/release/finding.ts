import type { Ref } from "../k8s/object.js";
import type { Origin } from "../primitives/errors.js";

/** An error will fail or lose data, and blocks. */
export type Severity = "error" | "warning" | "info";

export interface Finding {
  rule: string;
  severity: Severity;
  object: Ref;
  path?: string;
  /** Does not repeat the object's name: every report shows that beside it. */
  message: string;
  remedy: string;
  origin?: Origin;
  /** Present if `--repair` mends it: what that costs, such as "the operator is down for a few seconds". */
  repairCost?: string;
  /** The plan mends it, which made it information. */
  repaired?: boolean;
  /** The severity that it had before a waiver made it information. */
  waived?: Severity;
  waiverReason?: string;
}

/** Something that pawl could not judge, and so does not vouch for. */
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

export function verdictOf(findings: readonly Finding[]): Verdict {
  if (findings.some((finding) => finding.severity === "error")) return "block";
  return findings.some((finding) => finding.severity === "warning") ? "warn" : "pass";
}
