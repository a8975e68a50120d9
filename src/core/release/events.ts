import type { Operation } from "../k8s/hooks.js";
import type { Ref } from "../k8s/object.js";
import type { Finding, NotChecked } from "./finding.js";
import type { ValuesOrigin } from "./values/chart-values.js";

export interface Wait {
  object: Ref;
  reason: string;
  /** Its step has failed, and is not waited for. */
  failed?: boolean;
  /** The end of a failed Job's log. */
  log?: string;
}

export interface Progress {
  operation: Operation;
  version: string;
  revision: number;
  done: number;
  total: number;
  percent: number;
  waitingOn: Wait[];
  /** Present while a catalog's path of several hops is walked. The count and `version` are then the whole path's. */
  hop?: { number: number; of: number; release: string; version: string };
}

export interface Finished {
  outcome: "succeeded" | "failed" | "refused";
  message: string;
  /** The steps that failed, or that were still awaited at the end. */
  failures?: Wait[];
  /** What counted as done without proof: unknown health, or a gate that could not be tried. */
  notVerified?: Wait[];
  /** What pawl left in the cluster on purpose. */
  kept?: Wait[];
  notChecked?: NotChecked[];
  /** Present if a chart was given the values of the release that runs. */
  valuesFrom?: ValuesOrigin;
  /** The NOTES.txt of a chart that was installed or upgraded. */
  notes?: string;
}

export type ReleaseEvent =
  ({ type: "finding" } & Finding) | ({ type: "progress" } & Progress) | ({ type: "finished" } & Finished);

export type RevisionState = "running" | "interrupted" | "succeeded" | "failed";

export interface RevisionSummary {
  revision: number;
  operation: Operation;
  version: string;
  state: RevisionState;
  done: number;
  total: number;
  percent: number;
  startedAt: string;
  finishedAt?: string;
  /** The address of the repository that its chart came from. */
  repository?: string;
  /** The channel of a catalog that the release follows, unless that is the package's default. */
  channel?: string;
  message?: string;
}

export interface ReleaseStatus extends RevisionSummary, Pick<Finished, "notVerified" | "kept"> {
  name: string;
  namespace: string;
  waitingOn: Wait[];
}

/** Truncated, so that 485 of 486 is 99. */
export function percentOf(done: number, total: number): number {
  return total === 0 ? 0 : Math.floor((done * 100) / total);
}
