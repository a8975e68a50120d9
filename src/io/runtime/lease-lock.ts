import { randomBytes } from "node:crypto";
import { hostname } from "node:os";
import type { KubeObject, OwnerReference } from "../../core/k8s/object.js";
import { canonicalJson } from "../../core/primitives/index.js";
import { pause } from "../http/abort.js";
import type { CallOptions, Cluster } from "../kube/cluster.js";
import { type AbandonableLease, RenewingLease, startStopwatch } from "./held-lease.js";
import { type Claim, claimed, durationMsOf, holderOf, isProvablyExpired, type LeaseName } from "./lease-record.js";
import { LeaseStore } from "./lease-store.js";

export { type AbandonableLease, type HeldLease, LeaseLostError } from "./held-lease.js";

export interface LeaseOptions extends LeaseName {
  /** No two contenders may share one. */
  identity: string;
  labels?: Record<string, string>;
  /** With it, the garbage collector removes a Lease that its holder could not. */
  owner?: OwnerReference;
  /** 12 unless given. */
  durationSeconds?: number;
  /** Between looks at a Lease that another holds. 500 unless given. */
  pollMs?: number;
  /** Is told of each holder that is waited for, once. */
  onWait?: (holder: string) => void;
  /** Aborts only the waiting. */
  signal?: AbortSignal;
}

/** With the time that it takes to notice, a dead holder's Lease is taken within 15 s. */
const DURATION_SECONDS = 12;
const POLL_MS = 500;

/** Tells since when a record has stood unchanged, by the observer's own clock. */
function observer(): (lease: KubeObject) => number {
  let last = { record: "", since: 0 };
  return (lease) => {
    const record = canonicalJson([lease.metadata.uid, lease.spec]);
    if (record !== last.record) last = { record, since: performance.now() };
    return last.since;
  };
}

/** The Lease once it is free to take; undefined if there is none. */
async function untilFree(
  store: LeaseStore,
  { identity, pollMs = POLL_MS, onWait, signal }: LeaseOptions,
): Promise<KubeObject | undefined> {
  const unchangedSince = observer();
  let awaited: string | undefined;
  for (;;) {
    const askedAt = performance.now();
    const { lease, serverTime } = await store.read({ signal });
    const holder = lease && holderOf(lease);
    if (!lease || holder === undefined || holder === identity || isProvablyExpired(lease, serverTime)) return lease;
    const expiresAt = unchangedSince(lease) + durationMsOf(lease);
    if (askedAt >= expiresAt) return lease;
    if (holder !== awaited) onWait?.(holder);
    awaited = holder;
    await pause(Math.min(pollMs, expiresAt - performance.now()), signal);
  }
}

/** Takes the Lease, waiting while another holds it, and renews it until it is released or lost. */
export async function acquireLease(cluster: Cluster, options: LeaseOptions): Promise<AbandonableLease> {
  const { namespace, name, identity, labels, owner, durationSeconds = DURATION_SECONDS, signal } = options;
  const claim: Claim = { namespace, name, identity, labels, owner, durationSeconds };
  const store = new LeaseStore(cluster, claim);
  for (;;) {
    const current = await untilFree(store, options);
    const ageMs = startStopwatch();
    const lease = await store.write(claimed(current, claim, new Date()), { signal }).catch(async (error: unknown) => {
      // The interrupted write may have landed, and nobody would renew or release it.
      if (signal?.aborted) await store.vacate(identity);
      throw error;
    });
    // A write that was long retried leaves too little of the term, and is made again.
    if (lease && ageMs() < durationMsOf(lease) / 2) return new RenewingLease(store, claim, { lease, ageMs });
  }
}

/** Who holds the Lease, unless the server's clock shows that the term has run out. One request. */
export async function liveHolder(
  cluster: Cluster,
  name: LeaseName,
  { signal }: CallOptions = {},
): Promise<string | undefined> {
  const { lease, serverTime } = await new LeaseStore(cluster, name).read({ signal });
  return lease && !isProvablyExpired(lease, serverTime) ? holderOf(lease) : undefined;
}

/** `host_pid_random`: it tells a person where to look, and differs at each call. */
export function processIdentity(): string {
  return `${hostname()}_${process.pid}_${randomBytes(4).toString("hex")}`;
}
