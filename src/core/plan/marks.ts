import { nameOf, refOf } from "../k8s/object.js";
import type { Effect } from "../release/effects/effect.js";
import type { Facts } from "../release/facts.js";
import { NEEDED_BY_ANNOTATION } from "../release/retention.js";
import type { Task } from "../release/step.js";

const MAX_RECORDED = 200;

/** Once its workload has gone, only this mark tells that a Secret is still needed. */
export function neededSecretTasks(effects: readonly Effect[]): Task[] {
  return effects.flatMap((effect): Task[] => {
    if (effect.type === "secret-collected") return [{ action: "save", object: refOf(effect.object) }];
    if (effect.type !== "secret-needed") return [];
    const neededBy = effect.neededBy.map(nameOf).sort().slice(0, MAX_RECORDED).join(",");
    const isMarked = effect.object.metadata.annotations?.[NEEDED_BY_ANNOTATION] === neededBy;
    return isMarked ? [] : [{ action: "mark-needed", object: refOf(effect.object), neededBy }];
  });
}

export function reclaimTasks({ restored, live }: Pick<Facts, "restored" | "live">): Task[] {
  return [...restored].flatMap(([key, fields]): Task[] => {
    const object = live.get(key);
    return object ? [{ action: "reclaim", object: refOf(object), fields }] : [];
  });
}
