import { waveOf } from "../model/hooks.js";
import { groupBy } from "../model/group-by.js";
import type { KubeObject } from "../model/object.js";
import type { Task } from "../model/step.js";
import type { Stage } from "./stages.js";
import type { StepGraph } from "./step-graph.js";

/** An object that goes, and the task that makes it go. */
export interface Removal {
  live: KubeObject;
  stage: Stage;
  task: Task;
}

/** Adds the removals of these stages, in the order given, and within a stage from the last wave to the first. */
export function addRemovals(graph: StepGraph, removals: readonly Removal[], stages: readonly Stage[]): void {
  for (const stage of stages) {
    const waves = groupBy(
      removals.filter((removal) => removal.stage === stage),
      ({ live }) => waveOf(live),
    );
    for (const [, wave] of [...waves].sort(([a], [b]) => b - a)) {
      graph.stage(
        `removed ${stage}`,
        wave.map(({ task }) => task),
      );
    }
  }
}

/** What a workload needs goes after it. */
export const WORKLOADS_AND_SUPPORT: readonly Stage[] = [
  "autoscalers",
  "workloads",
  "configuration",
  "bindings",
  "roles",
];
