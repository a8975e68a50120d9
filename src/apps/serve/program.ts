import { NAMESPACE } from "../../core/k8s/kinds.js";
import type { Cluster } from "../../io/kube/cluster.js";
import { ignoreConflict } from "../../io/kube/conflicts.js";
import { allow, type Permissions } from "../../io/runtime/permissions.js";

/** An installer can grant only what it holds, and a release may ask for anything. */
export const EVERYTHING: Permissions = { cluster: [allow(["*"], "*", "*")] };

/** A server on a workstation has no manifests that would make its namespace. */
export async function ensureNamespace(cluster: Cluster, name: string): Promise<void> {
  if (await cluster.get({ ...NAMESPACE, name }, { metadataOnly: true })) return;
  await cluster.create({ ...NAMESPACE, metadata: { name } }).catch(ignoreConflict);
}
