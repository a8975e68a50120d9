import { isHeldForLife, leaseHolderOf } from "../health/wait-cycle.js";
import { CONFIG_MAP, isKind, LEASE, POD } from "../k8s/kinds.js";
import { type KubeObject, refOf } from "../k8s/object.js";
import type { DoctorContext } from "./context.js";

function mayBeLock(configMap: KubeObject): boolean {
  const owners = configMap.metadata.ownerReferences ?? [];
  return owners.some((owner) => isKind(owner, POD)) || leaseHolderOf(configMap) !== undefined;
}

/** A namespace's Leases, and those of its ConfigMaps that may serve as locks. No other ConfigMap's data is read. */
export function locksIn(context: DoctorContext, namespace: string | undefined): Promise<KubeObject[]> {
  return context.once(`locks in ${namespace}`, async () => {
    const [leases = [], candidates = []] = await Promise.all([
      context.list(LEASE, { namespace }),
      context.list(CONFIG_MAP, { namespace, metadataOnly: true, keep: mayBeLock }),
    ]);
    const configMaps = await Promise.all(candidates.map((candidate) => context.peek(refOf(candidate))));
    return [...leases, ...configMaps.filter((configMap) => configMap !== undefined)];
  });
}

export function leads(pod: KubeObject, locks: readonly KubeObject[]): boolean {
  return locks.some((lock) => isHeldForLife(lock, pod) || leaseHolderOf(lock) === pod.metadata.name);
}
