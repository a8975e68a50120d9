import { once } from "node:events";
import { PawlError } from "../../core/primitives/index.js";
import { linkSignals, unlessAborted } from "../http/abort.js";
import type { Cluster } from "../kube/cluster.js";
import { type Context, contextOf, type Task } from "./context.js";
import { fenced } from "./fence.js";
import type { AbandonableLease } from "./lease-lock.js";

export interface Term extends Omit<Context, "informer" | "cluster" | "lingering"> {
  tasks: readonly Task[];
  fieldManager: string;
  /** Undefined for all. */
  served: readonly string[] | undefined;
  /** Undefined without an election. */
  lease: AbandonableLease | undefined;
  stopGraceMs: number;
}

async function endsWithin(work: Promise<unknown>, milliseconds: number): Promise<boolean> {
  const late = new AbortController();
  const timer = setTimeout(() => late.abort(), milliseconds);
  await unlessAborted(work, late.signal).catch(() => {});
  clearTimeout(timer);
  return !late.signal.aborted;
}

/**
 * Runs the tasks until the signal aborts, the Lease is lost or a task fails. The Lease is released only when all work
 * has ended. Work that does not end is a rejection, after which the process must exit.
 */
export async function serveTerm(connection: Cluster, term: Term): Promise<void> {
  const { tasks, lease, namespace, log, metrics, stopGraceMs } = term;
  const [failing, over] = [new AbortController(), new AbortController()];
  const ending = linkSignals(term.signal, lease?.lost, failing.signal);
  const cutOff = linkSignals(lease?.lost, over.signal);
  const { signal } = ending;
  const fence = { signal, cutOff: cutOff.signal, assertMayWrite: () => lease?.assertHeld() };
  const { cluster, drained } = fenced(connection, fence, term.fieldManager);
  const late = fenced(connection, { ...fence, signal: cutOff.signal }, term.fieldManager);
  const context = contextOf({ cluster, lingering: late.cluster, signal, namespace, log, metrics }, term.served);

  const run = async (task: Task): Promise<void> => {
    try {
      await task(context);
    } catch (error) {
      if (!signal.aborted) failing.abort(error);
    }
  };
  const work = Promise.all(tasks.map(run));
  if (!signal.aborted) await once(signal, "abort");

  const hasEnded = await endsWithin(work.then(drained).then(late.drained), stopGraceMs);
  over.abort(signal.reason);
  ending.unlink();
  cutOff.unlink();
  if (!hasEnded) {
    lease?.abandon();
    throw new PawlError(`work went on for ${stopGraceMs} ms after it was told to stop; it must heed context.signal`, {
      cause: signal.reason,
    });
  }
  await lease?.release();
  failing.signal.throwIfAborted();
}
