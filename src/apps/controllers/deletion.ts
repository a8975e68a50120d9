import { type KubeObject, refOf } from "../../core/k8s/object.js";
import type { Cluster } from "../../io/kube/cluster.js";

/** Deletes this very object, and never another that has taken its name since it was read. */
export async function deleteByUid(cluster: Cluster, object: KubeObject): Promise<void> {
  await cluster.delete(refOf(object), { preconditions: { uid: object.metadata.uid } });
}
