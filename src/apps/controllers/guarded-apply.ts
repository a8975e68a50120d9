import { guardedBy, type KubeObject, refOf } from "../../core/k8s/object.js";
import type { Cluster } from "../../io/kube/cluster.js";
import { retryOnConflict } from "../../io/kube/conflicts.js";

/** Deletes this very object, and never another that has taken its name since it was read. */
export async function deleteByUid(cluster: Cluster, object: KubeObject): Promise<void> {
  await cluster.delete(refOf(object), { preconditions: { uid: object.metadata.uid } });
}

/**
 * Applies an object over exactly what is there, so that the server refuses a former leader's late write. `leaves` says
 * when what is there is to stay as it is.
 */
export async function applyUnless(
  cluster: Cluster,
  object: KubeObject,
  leaves: (present: KubeObject) => boolean,
): Promise<void> {
  await retryOnConflict(async () => {
    const present = await cluster.get(refOf(object));
    if (!present || !leaves(present)) await cluster.apply(guardedBy(object, present), { force: true });
  });
}
