import { keyOf } from "../../core/k8s/object.js";
import type { Plan } from "../../core/release/step.js";
import type { Reader } from "../../io/kube/reading.js";
import { examine, needsRealProcess } from "./examination.js";
import type { Seen } from "./object-cache.js";
import { isSandbox } from "./run.js";
import { isLasting } from "./steps/verify.js";

/** Whether a rollout of objects that are all up to date would have nothing to wait for. */
export async function isAtRest(reader: Reader, plan: Plan, seen: Seen): Promise<boolean> {
  const unverified = plan.objects
    .filter(isLasting)
    .map(({ object }) => keyOf(object))
    .filter((key) => !seen.verified.has(key));
  const answers = unverified.map(async (key) => {
    const live = seen.live.get(key);
    if (!live) return false;
    const { state } = (await examine(reader, live, { seeksCause: false })).health;
    return (
      state === "healthy" || state === "unknown" || (needsRealProcess(live) && isSandbox(reader.cluster, reader.signal))
    );
  });
  return (await Promise.all(answers)).every(Boolean);
}
