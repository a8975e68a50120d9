import { type HookPhase, hookOf, hookPhasesOf, isHelmHook, type Operation, waveOf } from "../k8s/hooks.js";
import { runsOnce } from "../k8s/jobs.js";
import { isKind, NAMESPACE } from "../k8s/kinds.js";
import type { KubeObject } from "../k8s/object.js";
import { groupBy } from "../primitives/index.js";
import type { PlannedObject } from "../release/step.js";
import type { Chain } from "./step-graph.js";

/** One of the plan's objects, at one of the times when it is applied. */
export interface Member {
  object: KubeObject;
  index: number;
  /** Present for a hook. */
  hookPhase?: HookPhase;
}

/** `first` is for what even hooks need: Namespaces, and a chart's `crds/`. */
export type Phase = "first" | HookPhase;

/** Each phase's objects, in waves that run one after another. Without an `operation`, no hook runs. */
export function wavesOf(
  objects: readonly PlannedObject[],
  operation: Operation | undefined,
  comesFirst: (object: KubeObject) => boolean,
): (phase: Phase) => Member[][] {
  const placed = objects.flatMap(({ object, beforeHooks }, index): { phase: Phase; wave: number; member: Member }[] => {
    const isEarly = beforeHooks || isKind(object, NAMESPACE) || comesFirst(object);
    const phases = hookOf(object) ? (operation ? hookPhasesOf(object, operation) : []) : [undefined];
    // An early hook has only the one place, however many events it names.
    return (isEarly ? phases.slice(0, 1) : phases).map((hookPhase) => ({
      phase: isEarly ? "first" : (hookPhase ?? "during"),
      wave: isEarly ? 0 : waveOf(object),
      member: { object, index, hookPhase },
    }));
  });
  return (phase) =>
    [
      ...groupBy(
        placed.filter((item) => item.phase === phase),
        ({ wave }) => wave,
      ),
    ]
      .sort(([a], [b]) => a - b)
      .map(([, items]) => items.map(({ member }) => member));
}

/** Helm runs the hooks of one weight one after another, by name. Argo CD runs them at once. */
export function chainsOf(members: readonly Member[], chainFor: (member: Member) => Chain): Chain[] {
  const inTurn = ({ object }: Member): boolean => runsOnce(object) && isHelmHook(object);
  const serial = members.filter(inTurn).sort((a, b) => (a.object.metadata.name < b.object.metadata.name ? -1 : 1));
  return [...members.filter((member) => !inTurn(member)).map(chainFor), serial.flatMap(chainFor)];
}
