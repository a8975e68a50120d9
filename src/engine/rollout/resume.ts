import { runsOnce } from "../../core/k8s/jobs.js";
import { keyOf } from "../../core/k8s/object.js";
import type { Plan, Step } from "../../core/release/step.js";

const CONVERGING: ReadonlySet<Step["action"]> = new Set(["create", "update", "unchanged", "widen", "trim"]);
const UNDOING: ReadonlySet<Step["action"]> = new Set([...CONVERGING, "delete", "remove", "run-hook"]);

/**
 * The steps that a resumed revision leaves out. The cluster may have drifted since a step was done, so one that only
 * brings an object to its manifest runs again, at no cost if nothing differs. Either way it still counts as done.
 */
export function stepsToSkip({ steps, objects }: Plan, isDone: (step: number) => boolean): Set<number> {
  const rewritesAhead = steps.some(({ action }, index) => action === "rewrite-resources" && !isDone(index));
  const lastDone = new Map<string, number>();
  for (const [index, { action, object }] of steps.entries()) {
    if (object && UNDOING.has(action) && isDone(index)) lastDone.set(keyOf(object), index);
  }
  const runsAgain = (step: Step, index: number): boolean => {
    if (step.action === "stop") return rewritesAhead;
    if (!CONVERGING.has(step.action) || !step.object || !("index" in step)) return false;
    const planned = objects[step.index ?? -1];
    return planned !== undefined && !runsOnce(planned.object) && lastDone.get(keyOf(step.object)) === index;
  };
  return new Set(steps.flatMap((step, index) => (isDone(index) && !runsAgain(step, index) ? index : [])));
}
