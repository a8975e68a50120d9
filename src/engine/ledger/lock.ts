import type { ReleaseId } from "../../core/release/release.js";
import type { CallOptions, Cluster } from "../../io/kube/cluster.js";
import { acquireLease, type HeldLease, liveHolder, processIdentity } from "../../io/runtime/lease-lock.js";
import { ledgerLabels, ledgerRef } from "./names.js";

export { LeaseLostError } from "../../io/runtime/held-lease.js";

export type ReleaseLock = HeldLease;

/** Takes the release's Lease, waiting while another process holds it. */
export function lockRelease(
  cluster: Cluster,
  id: ReleaseId,
  options: CallOptions & { onWait?: (holder: string) => void },
): Promise<ReleaseLock> {
  const { namespace, name } = ledgerRef(id);
  const labels = ledgerLabels(id, "lock");
  return acquireLease(cluster, { namespace, name, labels, identity: processIdentity(), ...options });
}

/** The process that is working on the release, if any is. */
export function lockHolder(cluster: Cluster, id: ReleaseId, options: CallOptions = {}): Promise<string | undefined> {
  const { namespace, name } = ledgerRef(id);
  return liveHolder(cluster, { namespace, name }, options);
}
