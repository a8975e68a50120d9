import { LEASE } from "../../core/k8s/kinds.js";
import type { KubeObject, OwnerReference } from "../../core/k8s/object.js";
import { numberAt, objectAt, stringAt } from "../../core/primitives/json.js";

export interface LeaseName {
  namespace: string;
  name: string;
}

export interface Claim extends LeaseName {
  identity: string;
  durationSeconds: number;
  labels?: Record<string, string>;
  owner?: OwnerReference;
}

/** Both of the server's times are cut to the second, so their difference may overstate an age by almost this much. */
const SERVER_CLOCK_GRAIN_MS = 1000;

/** The server insists on six fractional digits. */
function microTime(now: Date): string {
  return now.toISOString().replace("Z", "000Z");
}

export function holderOf(lease: KubeObject): string | undefined {
  return stringAt(lease, "spec", "holderIdentity") || undefined;
}

export function durationMsOf(lease: KubeObject): number {
  return (numberAt(lease, "spec", "leaseDurationSeconds") ?? 0) * 1000;
}

/** Decided by the server's clock alone: it stamps each write in `managedFields`, and each answer with a date. */
export function isProvablyExpired(lease: KubeObject, serverTime: number | undefined): boolean {
  const writes = (lease.metadata.managedFields ?? []).map(({ time }) => Date.parse(time ?? ""));
  if (serverTime === undefined || writes.length === 0) return false;
  return serverTime - Math.max(...writes) - SERVER_CLOCK_GRAIN_MS >= durationMsOf(lease);
}

/** The Lease as client-go would write it to create, take over or renew. It keeps the version that guards the write. */
export function claimed(current: KubeObject | undefined, claim: Claim, now: Date): KubeObject {
  const { namespace, name, identity, labels, owner } = claim;
  const renews = current !== undefined && holderOf(current) === identity;
  const transitions = numberAt(current, "spec", "leaseTransitions") ?? 0;
  return {
    ...LEASE,
    metadata: {
      ...current?.metadata,
      namespace,
      name,
      labels: { ...current?.metadata.labels, ...labels },
      ...(owner && { ownerReferences: [owner] }),
    },
    spec: {
      ...objectAt(current, "spec"),
      holderIdentity: identity,
      leaseDurationSeconds: claim.durationSeconds,
      acquireTime: renews ? stringAt(current, "spec", "acquireTime") : microTime(now),
      renewTime: microTime(now),
      leaseTransitions: current && !renews ? transitions + 1 : transitions,
    },
  };
}

export function vacated(current: KubeObject, now: Date): KubeObject {
  const record = { holderIdentity: "", leaseDurationSeconds: 1, renewTime: microTime(now) };
  return { ...current, spec: { ...objectAt(current, "spec"), ...record } };
}
