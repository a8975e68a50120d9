import { isKind, LEASE, SECRET } from "../../../core/k8s/kinds.js";
import { refOf } from "../../../core/k8s/object.js";
import { ignoreConflict } from "../../../io/kube/conflicts.js";
import { liveHolder } from "../../../io/runtime/lease-lock.js";
import type { Store } from "./store.js";

/** Deletes the records' Leases that have run out, as one does whose replica died just after finishing an operation. */
export async function removeIdleLeases({ cluster, namespace }: Store, signal: AbortSignal): Promise<void> {
  for await (const lease of cluster.list({ ...LEASE, namespace }, { metadataOnly: true, signal })) {
    const { name, uid, resourceVersion, ownerReferences = [] } = lease.metadata;
    const isOfRecord = ownerReferences.some((owner) => isKind(owner, SECRET) && owner.name === name);
    if (!isOfRecord || (await liveHolder(cluster, { namespace, name }, { signal }))) continue;
    await cluster.delete(refOf(lease), { preconditions: { uid, resourceVersion }, signal }).catch(ignoreConflict);
  }
}
