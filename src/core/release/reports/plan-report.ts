import type { Operation } from "../../k8s/hooks.js";
import type { Ref } from "../../k8s/object.js";
import type { Wait } from "../events.js";
import type { CheckResult } from "../finding.js";
import type { ReleaseId } from "../release.js";
import type { Step } from "../step.js";
import type { ValuesOrigin } from "../values/chart-values.js";
import type { Details } from "./details.js";

/** One field's change. Values are rendered already, with credentials hidden. */
export interface FieldChange {
  path: string;
  before?: string;
  after?: string;
  /** The manager whose manual edit this undoes. */
  reclaimedFrom?: string;
}

/** One object's part in a plan's diff. */
export interface ObjectChange {
  object: Ref;
  change: "create" | "update" | "recreate" | "delete";
  fields: FieldChange[];
  /** With `details`: what a created object holds. */
  content?: FieldChange[];
  /** Fields that the manifest sets, but that stay as an autoscaler or injector has them. */
  yielded: { path: string; manager: string }[];
}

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
  /** A chart's NOTES.txt. */
  notes?: string;
  details?: Details;
}
