import { isHeldForLife, leaseHolderOf } from "../health/wait-cycle.js";
import { CONFIG_MAP, isKind, LEASE, POD } from "../k8s/kinds.js";
import { type KubeObject, refOf } from "../k8s/object.js";
import type { Inquiry } from "./inquiry.js";

function mayBeLock(configMap: KubeObject): boolean {
  const owners = configMap.metadata.ownerReferences ?? [];
  return owners.some((owner) => isKind(owner, POD)) || leaseHolderOf(configMap) !== undefined;
}

/** A namespace's Leases, and those of its ConfigMaps that may serve as locks. No other ConfigMap's data is read. */
export function locksIn(inquiry: Inquiry, namespace: string | undefined): Promise<KubeObject[]> {
  return inquiry.once(`locks in ${namespace}`, async () => {
    const [leases = [], candidates = []] = await Promise.all([
      inquiry.list(LEASE, { namespace }),
      inquiry.list(CONFIG_MAP, { namespace, metadataOnly: true, keep: mayBeLock }),
    ]);
    const configMaps = await Promise.all(candidates.map((candidate) => inquiry.peek(refOf(candidate))));
    return [...leases, ...configMaps.filter((configMap) => configMap !== undefined)];
  });
}

export function leads(pod: KubeObject, locks: readonly KubeObject[]): boolean {
  return locks.some((lock) => isHeldForLife(lock, pod) || leaseHolderOf(lock) === pod.metadata.name);
}
