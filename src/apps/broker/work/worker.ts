import { SECRET } from "../../../core/k8s/kinds.js";
import { messageOf } from "../../../core/primitives/index.js";
import { linkSignals, onAbort, pause } from "../../../io/http/abort.js";
import { Limiter } from "../../../io/http/limiter.js";
import { Informer } from "../../../io/runtime/informer.js";
import { liveHolder } from "../../../io/runtime/lease-lock.js";
import { WorkQueue } from "../../../io/runtime/work-queue.js";
import { type BrokerRecord, isRemoval, recordName } from "../state/records.js";
import { hasWork, OPERATION_LABEL, Store, type Stored } from "../state/store.js";
import { SupersededError } from "./attempt.js";
import { type ReconcileSetup, reconcileRecord } from "./reconcile.js";

/** The replica that accepted an operation gets this head start, and the others look again as often. */
const STANDBY_MS = 2000;
/** During a rollout of the broker, a replica that has the service may be about to take the operation. */
const WITHOUT_SERVICE_MS = 30_000;
const BINDINGS_AT_ONCE = 10;
const NEWS_WITHIN_MS = 1000;
const REMOVALS_REMEMBERED = 10_000;

/** A binding that has kept its unbind objects does not need its service to go. */
function waitWithoutService({ record }: Stored): number {
  return record.kind === "binding" && record.operation.action === "unbind" && record.unbind ? 0 : WITHOUT_SERVICE_MS;
}

/** Finds the operations that need doing, whoever accepted them, and does those whose Lease it gets. */
export class Worker {
  readonly #setup: ReconcileSetup;
  readonly #store: Store;
  readonly #pending: Informer;
  readonly #queue = new WorkQueue({ firstMs: 500, longestMs: 15_000 });
  /** Records that this replica has just written, which its watch may not show yet. */
  readonly #own = new Set<string>();
  readonly #running = new Map<string, { operation: string; stop: AbortController }>();
  /** For each instance, so that one whose Jobs hang holds up no other. */
  readonly #limiters = new Map<string, { limiter: Limiter; users: number }>();
  readonly #listeners = new Map<string, Set<() => void>>();
  readonly #removals = new Set<string>();

  constructor(setup: Omit<ReconcileSetup, "take">) {
    const { cluster, namespace, log, metrics } = setup;
    this.#setup = { ...setup, take: (record) => this.take(record) };
    this.#store = new Store(cluster, namespace);
    const onError = (error: unknown): void => log.error("Watch failed", { error: messageOf(error) });
    const selection = { ...SECRET, labelSelector: OPERATION_LABEL, metadataOnly: true };
    this.#pending = new Informer(cluster, selection, { namespaces: [namespace], onError });
    this.#pending.onChange(({ before, after }) => {
      const name = (after ?? before)?.metadata.name ?? "";
      const [was, is] = [before, after].map((secret) => secret?.metadata.labels?.[OPERATION_LABEL]);
      if (was !== is) this.#notice(name, is);
    });
    metrics
      .gauge("broker_operations_pending", "Unfinished operations, of all replicas.")
      .set(() => this.#pending.known().length);
  }

  /** Resolves once the signal has aborted and every operation has let go of its Lease. */
  async run(signal: AbortSignal): Promise<void> {
    onAbort(signal, () => this.#queue.close());
    const turns = new Set([this.#pending.run(signal)]);
    for (let name = await this.#queue.take(); name !== undefined; name = await this.#queue.take()) {
      const turn: Promise<void> = this.#attend(name, signal).finally(() => turns.delete(turn));
      turns.add(turn);
    }
    await Promise.all(turns);
  }

  take(record: BrokerRecord): void {
    if (!hasWork(record)) return;
    const name = recordName(record);
    this.#own.add(name);
    this.#queue.add(name);
    this.#notice(name, record.operation.id);
  }

  /** Resolves when a record's operation may have ended, and after a second at the latest. */
  async change(name: string, signal: AbortSignal): Promise<void> {
    const listeners = this.#listeners.get(name) ?? new Set();
    const received = new AbortController();
    const listener = (): void => received.abort();
    this.#listeners.set(name, listeners.add(listener));
    const either = linkSignals(signal, received.signal);
    await pause(NEWS_WITHIN_MS, either.signal).catch(() => {});
    either.unlink();
    if (listeners.delete(listener) && listeners.size === 0) this.#listeners.delete(name);
    signal.throwIfAborted();
  }

  /** For a caller that polls a finished deletion without naming its operation. */
  sawRemoval(name: string): boolean {
    return this.#removals.has(name);
  }

  #notice(name: string, operation: string | undefined): void {
    if (operation === undefined) {
      for (const listener of this.#listeners.get(name) ?? []) listener();
      return;
    }
    if (isRemoval(operation)) this.#removals.add(name);
    const [oldest = ""] = this.#removals;
    if (this.#removals.size > REMOVALS_REMEMBERED) this.#removals.delete(oldest);
    this.#queue.addAfter(name, STANDBY_MS);
    const running = this.#running.get(name);
    if (!running || running.operation === operation) return;
    // The watch may be behind, so only the record can tell. If that cannot be read, the next write finds out.
    this.#store.read(name).then(
      (stored) => stored?.record.operation.id !== running.operation && running.stop.abort(new SupersededError()),
      () => {},
    );
  }

  async #attend(name: string, signal: AbortSignal): Promise<void> {
    try {
      const looksAgain = await this.#look(name, signal);
      this.#queue.forget(name);
      if (looksAgain || this.#pending.peek({ namespace: this.#store.namespace, name }))
        this.#queue.addAfter(name, STANDBY_MS);
    } catch (error) {
      if (error instanceof SupersededError) {
        this.#own.add(name);
        this.#queue.add(name);
      } else if (!signal.aborted) {
        this.#setup.log.error("Operation interrupted; it will be resumed", { record: name, error: messageOf(error) });
        this.#queue.retry(name);
      }
    } finally {
      this.#queue.done(name);
    }
  }

  /** True if there is work that this replica cannot do now. */
  async #look(name: string, signal: AbortSignal): Promise<boolean> {
    const { cluster, namespace, services } = this.#setup;
    if (!this.#own.delete(name)) {
      if (!this.#pending.peek({ namespace, name })) return false;
      if (await liveHolder(cluster, { namespace, name }, { signal })) return true;
    }
    const stored = await this.#store.read(name);
    if (!stored || !hasWork(stored.record)) return false;
    const { serviceId, operation, kind, instanceId } = stored.record;
    if (!services.has(serviceId) && Date.now() - Date.parse(operation.startedAt) < waitWithoutService(stored))
      return true;
    const turn = (): Promise<boolean> => this.#turn(stored, signal);
    return !(await (kind === "instance" ? turn() : this.#inLine(instanceId, signal, turn)));
  }

  async #turn(stored: Stored, stopping: AbortSignal): Promise<boolean> {
    const { name } = stored.secret.metadata;
    const stop = new AbortController();
    const { signal, unlink } = linkSignals(stopping, stop.signal);
    try {
      return await reconcileRecord(this.#setup, stored, signal, (operation) => {
        this.#running.set(name, { operation, stop });
        // A later request may have been noticed while the record was being read.
        const latest = this.#pending.peek({ namespace: this.#store.namespace, name })?.metadata.labels?.[
          OPERATION_LABEL
        ];
        if (latest) this.#notice(name, latest);
      });
    } finally {
      unlink();
      this.#running.delete(name);
    }
  }

  async #inLine<T>(instanceId: string, signal: AbortSignal, task: () => Promise<T>): Promise<T> {
    const line = this.#limiters.get(instanceId) ?? { limiter: new Limiter(BINDINGS_AT_ONCE), users: 0 };
    this.#limiters.set(instanceId, line);
    line.users++;
    try {
      return await line.limiter.run(signal, task);
    } finally {
      if (--line.users === 0) this.#limiters.delete(instanceId);
    }
  }
}
