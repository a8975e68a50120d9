import { isKind, STATEFUL_SET } from "../../core/k8s/kinds.js";
import { type KubeObject, type OwnerReference, type Ref, refOf } from "../../core/k8s/object.js";
import { numberAt, stringAt } from "../../core/primitives/json.js";
import { Run } from "./run.js";
import { Pending } from "./waits.js";

const CONTROLLER_LAG_MS = 30_000;

/** Takes owners off an object, so that it outlives them. */
export async function detach(run: Run, dependent: Ref, isLeaving: (owner: OwnerReference) => boolean): Promise<void> {
  await run.amend(dependent, ({ metadata: { ownerReferences = [] } }) =>
    ownerReferences.some(isLeaving)
      ? { metadata: { ownerReferences: ownerReferences.filter((owner) => !isLeaving(owner)) } }
      : undefined,
  );
}

/** Until its controller has seen this, it makes a StatefulSet the owner of its PVCs again. */
export async function retainClaims(run: Run, doomed: KubeObject): Promise<void> {
  if (!isKind(doomed, STATEFUL_SET) || doomed.metadata.deletionTimestamp) return;
  const retain = { spec: { persistentVolumeClaimRetentionPolicy: { whenDeleted: "Retain" } } };
  await run.waits.until(refOf(doomed), async (waitedMs) => {
    const set = await run.amend(refOf(doomed), (live) =>
      stringAt(live, "spec", "persistentVolumeClaimRetentionPolicy", "whenDeleted") === "Delete" ? retain : undefined,
    );
    // A controller that cannot make a pod may report no generation, and so is not awaited for long.
    const isSeen = numberAt(set, "status", "observedGeneration") === set?.metadata.generation;
    return isSeen || waitedMs > CONTROLLER_LAG_MS
      ? undefined
      : new Pending("its controller has yet to let go of its PVCs");
  });
}
