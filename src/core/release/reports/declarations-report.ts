import type { Origin } from "../../primitives/index.js";
import type { CheckResult } from "../finding.js";
import type { ObjectChange } from "./plan-report.js";

/** An installation that a repository declares. */
export interface DeclarationSummary {
  /** Such as `HelmRelease`. */
  kind: string;
  name: string;
  namespace?: string;
  /** The folder of the cluster or environment that it belongs to. */
  scope: string;
  installer: string;
  origin: Origin;
}

export interface CheckedDeclaration extends DeclarationSummary, CheckResult {
  change: "added" | "changed" | "removed";
  /** The chart's versions. */
  from?: string;
  to?: string;
  /** How the objects that it renders differ. */
  changes: ObjectChange[];
}

export interface UnchangedDeclaration extends DeclarationSummary {
  /** What would not be checked if it changed. */
  unresolved?: string[];
}

/** `findings` and `notChecked` are those of all the declarations. */
export interface DeclarationsReport extends CheckResult {
  base: string;
  declarations: CheckedDeclaration[];
  unchanged: UnchangedDeclaration[];
}
