import type { Cluster } from "../kube/cluster.js";
import { type KubeObject, refOf } from "../model/object.js";

/** Deletes this very object, and never another that has taken its name since it was read. */
export async function deleteByUid(cluster: Cluster, object: KubeObject): Promise<void> {
  await cluster.delete(refOf(object), { preconditions: { uid: object.metadata.uid } });
}
