import type { Ref } from "../../k8s/object.js";
import type { RevisionSummary } from "../events.js";
import type { Step } from "../step.js";

/** When a step ran, in milliseconds since its revision began. One that was never seen to end has no `endMs`. */
export interface TimedStep {
  id: string;
  action: Step["action"];
  object?: Ref;
  startMs: number;
  endMs?: number;
  done: boolean;
  noReturn?: string;
}

export interface Timeline extends RevisionSummary {
  /** In the order in which they began. */
  steps: TimedStep[];
  /** Of this many neighbouring steps, only the longest is on record. */
  stride: number;
  pastNoReturn?: string;
}
