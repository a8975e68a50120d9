import { waveOf } from "../k8s/hooks.js";
import { CLUSTER_ROLE, isKind } from "../k8s/kinds.js";
import type { KubeObject } from "../k8s/object.js";
import { groupBy } from "../primitives/index.js";
import type { Task } from "../release/step.js";
import type { Stage } from "./stages.js";
import type { StepGraph } from "./step-graph.js";

/** An object that goes, and the task that makes it go. */
export interface Removal {
  live: KubeObject;
  stage: Stage;
  task: Task;
}

/** Such a role goes before its parts. Otherwise Kubernetes applies its shrunken rules, and that creates it again. */
function aggregates(live: KubeObject): boolean {
  return isKind(live, CLUSTER_ROLE) && live.aggregationRule !== undefined;
}

/** Adds the removals of these stages, in the order given, and within a stage from the last wave to the first. */
export function addRemovals(graph: StepGraph, removals: readonly Removal[], stages: readonly Stage[]): void {
  for (const stage of stages) {
    const waves = groupBy(
      removals.filter((removal) => removal.stage === stage),
      ({ live }) => waveOf(live),
    );
    for (const [, wave] of [...waves].sort(([a], [b]) => b - a)) {
      const tasksOf = (test: boolean): Task[] =>
        wave.filter(({ live }) => aggregates(live) === test).map(({ task }) => task);
      graph.stage("removed aggregating roles", tasksOf(true));
      graph.stage(`removed ${stage}`, tasksOf(false));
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
