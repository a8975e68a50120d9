import { stringAt } from "../primitives/json.js";
import type { KubeObject } from "./object.js";

/** The API server cuts a generated name here, before it adds five characters. */
const MAX_PREFIX = 58;
/** What follows a workload's name in that of its pod, and then the `_UUID` of client-go's leader election. */
const POD_SUFFIX = /^(\d+|([a-z\d]{6,10}-)?[a-z\d]{5})(_|$)/;

/** Whether a pod of one of these workloads is the Lease's last holder. */
export function isHeldByPodOf(lease: KubeObject, workloads: readonly KubeObject[]): boolean {
  const holder = stringAt(lease, "spec", "holderIdentity") ?? "";
  return workloads.some(({ metadata: { name, namespace } }) => {
    const prefix = `${name}-`.slice(0, MAX_PREFIX);
    if (namespace !== lease.metadata.namespace || !holder.startsWith(prefix)) return false;
    return prefix.length > MAX_PREFIX - 11 || POD_SUFFIX.test(holder.slice(prefix.length));
  });
}

/** A leader that stops in good order leaves its Lease with no holder. */
export function isReleased(lease: KubeObject): boolean {
  return !stringAt(lease, "spec", "holderIdentity") && stringAt(lease, "spec", "renewTime") !== undefined;
}
