import { linkSignals } from "../http/abort.js";
import type { CallOptions, Cluster } from "../kube/cluster.js";

export interface Fence {
  /** Aborts when the work must stop. It ends reads, and no call starts after it. */
  signal: AbortSignal;
  /** Ends the writes that are under way too. Until then they may finish, so that their outcome is known. */
  cutOff: AbortSignal;
  /** Runs before each write, and throws to forbid it. */
  assertMayWrite(): void;
}

export interface Fenced {
  cluster: Cluster;
  /** Resolves when the writes that are under way have ended. */
  drained: () => Promise<unknown>;
}

async function within<O extends CallOptions, R>(
  limit: AbortSignal,
  options: O | undefined,
  call: (options: O) => Promise<R>,
): Promise<R> {
  const { signal, unlink } = linkSignals(limit, options?.signal);
  try {
    return await call({ ...options, signal } as O);
  } finally {
    unlink();
  }
}

/** A connection that is good for one term of leadership, so a reconciler needs to pass no signal around. */
export function fenced(inner: Cluster, fence: Fence, fieldManager: string): Fenced {
  const writes = new Set<Promise<unknown>>();

  function read<O extends CallOptions, R>(options: O | undefined, call: (options: O) => Promise<R>): Promise<R> {
    return within(fence.signal, options, call);
  }

  async function write<O extends CallOptions, R>(options: O | undefined, call: (options: O) => Promise<R>): Promise<R> {
    fence.signal.throwIfAborted();
    fence.assertMayWrite();
    const work = within(fence.cutOff, options, call);
    writes.add(work);
    return work.finally(() => writes.delete(work));
  }

  async function* stream<O extends CallOptions, R>(
    options: O | undefined,
    call: (options: O) => AsyncIterable<R>,
  ): AsyncGenerator<R> {
    const { signal, unlink } = linkSignals(fence.signal, options?.signal);
    try {
      yield* call({ ...options, signal } as O);
    } finally {
      unlink();
    }
  }

  const cluster: Cluster = {
    server: inner.server,
    namespace: inner.namespace,
    access: inner.access,
    unfenced: inner.unfenced ?? inner,
    request: (request) => (request.method === "GET" ? read : write)(request, (bound) => inner.request(bound)),
    version: (options) => read(options, (bound) => inner.version(bound)),
    discover: (options) => read(options, (bound) => inner.discover(bound)),
    get: (ref, options) => read(options, (bound) => inner.get(ref, bound)),
    list: (collection, options) => stream(options, (bound) => inner.list(collection, bound)),
    watch: (collection, options) => stream(options, (bound) => inner.watch(collection, bound)),
    apply: (object, options) => write(options, (bound) => inner.apply(object, { fieldManager, ...bound })),
    create: (object, options) => write(options, (bound) => inner.create(object, { fieldManager, ...bound })),
    replace: (object, options) => write(options, (bound) => inner.replace(object, { fieldManager, ...bound })),
    patch: (ref, patch, options) => write(options, (bound) => inner.patch(ref, patch, { fieldManager, ...bound })),
    delete: (ref, options) => write(options, (bound) => inner.delete(ref, bound)),
    // The connection outlasts the term.
    close: () => {},
  };
  return { cluster, drained: () => Promise.allSettled(writes) };
}
