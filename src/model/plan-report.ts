import type { ObjectChange } from "./change.js";
import type { ValuesOrigin } from "./chart-values.js";
import type { Details } from "./details.js";
import type { Wait } from "./events.js";
import type { CheckResult } from "./finding.js";
import type { Operation } from "./hooks.js";
import type { Ref } from "./object.js";
import type { ReleaseId } from "./release.js";
import type { Step } from "./step.js";

/** A step without its payload, which may hold what is secret. */
export interface ReportedStep extends Pick<Step, "id" | "action" | "after" | "noReturn"> {
  object?: Ref;
  /** An earlier attempt has done it. */
  done?: boolean;
}

/** What an operation would do. */
export interface PlanReport extends CheckResult, ReleaseId {
  operation: Operation;
  version: string;
  /** Whether it carries on an unfinished revision. */
  resumes: boolean;
  steps: ReportedStep[];
  changes: ObjectChange[];
  kept: Wait[];
  /** Present if a chart was given the values of the release that runs. */
  valuesFrom?: ValuesOrigin;
  details?: Details;
}
