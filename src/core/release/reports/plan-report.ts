import type { Operation } from "../../k8s/hooks.js";
import type { Ref } from "../../k8s/object.js";
import type { Wait } from "../events.js";
import type { CheckResult } from "../finding.js";
import type { ReleaseId } from "../release.js";
import type { Step } from "../step.js";
import type { ValuesOrigin } from "../values/chart-values.js";
import type { ObjectChange } from "./change.js";
import type { Details } from "./details.js";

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
