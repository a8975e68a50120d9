import { isKind, STATEFUL_SET } from "../../k8s/kinds.js";
import { type KubeObject, keyOf, type Ref } from "../../k8s/object.js";
import { scaleTargetOf } from "../../k8s/workload.js";
import { numberAt, stringAt } from "../../primitives/json.js";
import type { Changes, EffectOf, Write } from "./effect.js";
import { type Claims, claimsOfTemplate, claimTemplatesOf, replicasOf } from "./volumes.js";

function claimsAt(set: KubeObject, replicas: number): Ref[] {
  return claimTemplatesOf(set).flatMap((template) => claimsOfTemplate(set, template, replicas));
}

function* shrinking(
  { manifest }: Write,
  live: KubeObject,
  [after, to]: [KubeObject, number],
  known: Claims,
): Iterable<EffectOf<"scale-down">> {
  // The controller goes by the policy that it finds when it scales, which is the new one.
  if (stringAt(after, "spec", "persistentVolumeClaimRetentionPolicy", "whenScaled") !== "Delete") return;
  const from = replicasOf(live);
  const staying = new Set(claimsAt(after, to).map(keyOf));
  const atOldScale = claimsAt(
    { ...live, spec: { ...(live.spec as object), volumeClaimTemplates: claimTemplatesOf(after) } },
    from,
  );
  const claims = atOldScale.filter((claim) => !staying.has(keyOf(claim)) && known.mayExist(claim));
  if (claims.length > 0) yield { type: "scale-down", manifest, from, to, claims };
}

/** The PVCs that a StatefulSet's controller deletes with the pods that it no longer needs. */
export function* scaleDowns(
  { written }: Changes,
  liveOf: (ref: Ref) => KubeObject | undefined,
  known: Claims,
): Iterable<EffectOf<"scale-down">> {
  const results = new Map(written.map(({ result }) => [keyOf(result), result]));
  for (const write of written) {
    const { live, result } = write;
    if (live && isKind(live, STATEFUL_SET))
      yield* shrinking(write, live, [result, numberAt(result, "spec", "replicas") ?? replicasOf(live)], known);
    // An autoscaler's upper limit scales down just as well.
    const target = scaleTargetOf(result);
    const limit = numberAt(result, "spec", "maxReplicas") ?? numberAt(result, "spec", "maxReplicaCount");
    const set = target && isKind(target, STATEFUL_SET) ? liveOf(target) : undefined;
    if (set && limit !== undefined && limit < replicasOf(set))
      yield* shrinking(write, set, [results.get(keyOf(set)) ?? set, limit], known);
  }
}
