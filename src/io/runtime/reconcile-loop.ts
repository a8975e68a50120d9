import type { KubeObject } from "../../core/k8s/object.js";
import { messageOf } from "../../core/primitives/index.js";
import { onAbort } from "../http/abort.js";
import type { Context, Task } from "./context.js";
import { type Again, type ControllerSpec, TerminalError } from "./controller.js";
import { addFinalizer, hasFinalizer, removeFinalizer } from "./finalizers.js";
import { nameFromKey } from "./informer.js";
import { connectTriggers } from "./triggers.js";
import { WorkQueue } from "./work-queue.js";

const RESYNC_MS = 600_000;

type Reconcile = { result: "success" | "gone" | "waiting" | "terminal" | "error" } | ({ result: "again" } & Again);

async function finalize<T extends KubeObject>(
  { finalizer }: ControllerSpec<T>,
  resource: T,
  context: Context,
): Promise<Reconcile> {
  if (!finalizer || !hasFinalizer(resource, finalizer.name)) return { result: "gone" };
  const again = await finalizer.cleanUp(resource, context);
  if (again) return { result: "again", againInMs: again.againInMs };
  await removeFinalizer(context.cluster, resource, finalizer.name);
  return { result: "gone" };
}

async function converge<T extends KubeObject>(spec: ControllerSpec<T>, found: T, context: Context): Promise<Reconcile> {
  const { finalizer } = spec;
  const lacksFinalizer = finalizer && !hasFinalizer(found, finalizer.name);
  const resource = lacksFinalizer ? await addFinalizer(context.cluster, found, finalizer.name) : found;
  if (!resource) return { result: "gone" };
  if (resource.metadata.deletionTimestamp) return finalize(spec, resource, context);
  const again = await spec.reconcile(resource, context);
  return again ? { result: "again", againInMs: again.againInMs } : { result: "success" };
}

async function reconcileRecord<T extends KubeObject>(
  spec: ControllerSpec<T>,
  key: string,
  context: Context,
): Promise<Reconcile> {
  const { cluster, signal, log } = context;
  const { apiVersion, kind } = spec.resource;
  const name = nameFromKey(key);
  let resource: T | undefined;
  try {
    // The informer tells whether it is selected, but its copy may not yet show what the last reconcile wrote.
    if (context.informer(spec.resource).peek(name)) {
      resource = (await cluster.get({ apiVersion, kind, ...name })) as T | undefined;
    }
    return resource ? await converge(spec, resource, context) : { result: "gone" };
  } catch (error) {
    if (signal.aborted) return { result: "error" };
    const isWaiting = spec.isWaiting?.(error);
    if (isWaiting) log.info("Waiting", { reason: messageOf(error) });
    else log.error("Reconciler error", { error: messageOf(error) });
    try {
      if (resource) await spec.onFailure?.(resource, error, context);
    } catch (failure) {
      if (!signal.aborted) log.error("Could not report the error", { error: messageOf(failure) });
      return { result: "error" };
    }
    if (isWaiting) return { result: "waiting" };
    return { result: error instanceof TerminalError ? "terminal" : "error" };
  }
}

function schedule(queue: WorkQueue, key: string, turn: Reconcile, resyncMs: number): void {
  if (turn.result === "error" || turn.result === "waiting") return void queue.retry(key);
  queue.forget(key);
  if (turn.result !== "gone") queue.addAfter(key, turn.result === "again" ? turn.againInMs : resyncMs);
}

/** The task that keeps one kind of resource reconciled. A kind that cannot be watched holds up no other. */
export function controller<T extends KubeObject>(spec: ControllerSpec<T>): Task {
  const { name = spec.resource.kind.toLowerCase(), concurrency = 4, resyncMs = RESYNC_MS } = spec;
  if (!Number.isInteger(concurrency) || concurrency < 1 || !(resyncMs > 0)) {
    throw new RangeError(`controller ${name}: concurrency must be a whole number from 1, and resyncMs above 0`);
  }
  return async (context) => {
    const { metrics, signal } = context;
    if (signal.aborted) return;
    const queue = new WorkQueue(spec.rateLimit);
    const labels = { controller: name };
    const turns = metrics.counter("operator_reconcile_total", "Reconciles, by result.");
    const seconds = metrics.histogram("operator_reconcile_duration_seconds", "How long reconciles took.");
    metrics.gauge("operator_queue_depth", "Resources that wait for a worker.").set(() => queue.depth, labels);
    onAbort(signal, () => queue.close());
    connectTriggers(spec, context, (key) => queue.add(key));

    const work = async (): Promise<void> => {
      for (let key = await queue.take(); key !== undefined; key = await queue.take()) {
        const startedAt = performance.now();
        const log = context.log.with({ ...labels, ...nameFromKey(key) });
        const turn = await reconcileRecord(spec, key, { ...context, log });
        if (signal.aborted) return;
        turns.add({ ...labels, result: turn.result });
        seconds.observe((performance.now() - startedAt) / 1000, labels);
        schedule(queue, key, turn, resyncMs);
        queue.done(key);
      }
    };
    await Promise.all(Array.from({ length: concurrency }, work));
  };
}
