import { guardedBy, type KubeObject, refOf } from "../../core/k8s/object.js";
import type { Cluster } from "../../io/kube/cluster.js";
import { retryOnConflict } from "../../io/kube/conflicts.js";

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
