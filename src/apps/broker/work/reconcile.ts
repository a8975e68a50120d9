import { SECRET } from "../../../core/k8s/kinds.js";
import { FIELD_MANAGER } from "../../../core/k8s/object.js";
import { messageOf, PawlError, shortened } from "../../../core/primitives/index.js";
import { linkSignals } from "../../../io/http/abort.js";
import type { Cluster } from "../../../io/kube/cluster.js";
import { fenced } from "../../../io/runtime/fence.js";
import { acquireLease, type HeldLease, processIdentity } from "../../../io/runtime/lease-lock.js";
import type { Log } from "../../../io/runtime/log.js";
import type { Metrics } from "../../../io/runtime/metrics.js";
import { type BrokerRecord, identityOf } from "../state/records.js";
import { hasWork, Store, type Stored } from "../state/store.js";
import { Attempt, isPassing, MAX_DESCRIPTION_LENGTH, OperationFailure, type Timing } from "./attempt.js";
import { carryOut, type Workshop } from "./operations.js";

export interface ReconcileSetup extends Workshop {
  /** The engine's connection, apart from the one that answers callers. */
  cluster: Cluster;
  namespace: string;
  timing: Timing;
  log: Log;
  metrics: Metrics;
}

/** A record's Lease, if no other replica holds it. */
async function tryLease(
  { cluster, namespace }: ReconcileSetup,
  { secret }: Stored,
  signal: AbortSignal,
): Promise<HeldLease | undefined> {
  const { name, uid = "" } = secret.metadata;
  const held = new AbortController();
  const either = linkSignals(signal, held.signal);
  try {
    const claim = { namespace, name, identity: processIdentity(), owner: { ...SECRET, name, uid } };
    return await acquireLease(cluster, { ...claim, signal: either.signal, onWait: () => held.abort() });
  } catch (error) {
    if (held.signal.aborted) return undefined;
    throw error;
  } finally {
    either.unlink();
  }
}

function failed(record: BrokerRecord, error: unknown): BrokerRecord {
  const { action } = record.operation;
  const text = error instanceof PawlError ? error.message : "This is a fault in the broker; its log has the details.";
  const { usable = action === "update", repeatable = true } = error instanceof OperationFailure ? error.verdict : {};
  const operation = {
    ...record.operation,
    state: "failed" as const,
    description: shortened(text, MAX_DESCRIPTION_LENGTH),
    usable: action === "update" || action === "deprovision" ? usable : undefined,
    repeatable: action === "update" ? repeatable : undefined,
  };
  return record.kind === "instance" ? { ...record, operation, wanted: undefined } : { ...record, operation };
}

async function attemptOnce(setup: ReconcileSetup, store: Store, stored: Stored, signal: AbortSignal): Promise<void> {
  const { id, action, startedAt } = stored.record.operation;
  const log = setup.log.with({ ...identityOf(stored.record), operation: id });
  const attempt = new Attempt({ store, timing: setup.timing, log, signal }, stored);
  let result = "succeeded";
  try {
    await carryOut(attempt, setup);
    log.info("Operation succeeded");
  } catch (error) {
    signal.throwIfAborted();
    if (isPassing(error)) throw error;
    result = "failed";
    const stack = error instanceof Error && !(error instanceof PawlError) ? error.stack : undefined;
    log.error("Operation failed", { error: messageOf(error), stack });
    await attempt.finish((record) => failed(record, error));
  } finally {
    attempt.close();
  }
  setup.metrics
    .counter("broker_operations_total", "Finished operations, by action and result.")
    .add({ action, result });
  setup.metrics
    .histogram("broker_operation_duration_seconds", "How long operations took, from their acceptance.")
    .observe((Date.now() - Date.parse(startedAt)) / 1000, { action });
}

/**
 * Runs a record's operation under the record's Lease, and returns false if another replica has that. `onStart` is told
 * which operation it is, and `signal` stops it.
 */
export async function reconcileRecord(
  setup: ReconcileSetup,
  seen: Stored,
  signal: AbortSignal,
  onStart: (operation: string) => void,
): Promise<boolean> {
  const lease = await tryLease(setup, seen, signal);
  if (!lease) return false;
  const either = linkSignals(signal, lease.lost);
  try {
    // Only a lost Lease cuts writes off. An engine that is told to stop still has its journal to close.
    const fence = { signal: lease.lost, cutOff: lease.lost, assertMayWrite: () => lease.assertHeld() };
    const store = new Store(fenced(setup.cluster, fence, FIELD_MANAGER).cluster, setup.namespace);
    const stored = await store.read(seen.secret.metadata.name);
    if (!stored || !hasWork(stored.record)) return true;
    onStart(stored.record.operation.id);
    await attemptOnce(setup, store, stored, either.signal);
    return true;
  } finally {
    either.unlink();
    await lease.release({ remove: true });
  }
}
