interface Subscribers {
  callbacks: Set<() => void>;
  notify: () => void;
}

const subscribersOf = new WeakMap<AbortSignal, Subscribers>();

function subscribe(signal: AbortSignal): Subscribers {
  const callbacks = new Set<() => void>();
  const subscribers = { callbacks, notify: () => callbacks.forEach((callback) => callback()) };
  signal.addEventListener("abort", subscribers.notify, { once: true });
  subscribersOf.set(signal, subscribers);
  return subscribers;
}

/**
 * Calls back on a later abort, and returns the way to unsubscribe. Hundreds of calls share a signal, and Node warns
 * at the eleventh listener, so they share one listener too.
 */
export function onAbort(signal: AbortSignal | undefined, callback: () => void): () => void {
  if (!signal) return () => {};
  const { callbacks, notify } = subscribersOf.get(signal) ?? subscribe(signal);
  callbacks.add(callback);
  return () => {
    if (!callbacks.delete(callback) || callbacks.size > 0) return;
    signal.removeEventListener("abort", notify);
    subscribersOf.delete(signal);
  };
}

/** `AbortSignal.any`, which on Node 20 leaks for as long as its longest-lived source, with a way to let go. */
export function linkSignals(...sources: (AbortSignal | undefined)[]): { signal: AbortSignal; unlink: () => void } {
  const controller = new AbortController();
  const subscriptions = sources.map((source) => {
    if (source?.aborted) controller.abort(source.reason);
    return onAbort(source, () => controller.abort(source?.reason));
  });
  return { signal: controller.signal, unlink: () => subscriptions.forEach((unsubscribe) => unsubscribe()) };
}

/** Links signals to one that is always the same. Calls that overlap share a link, since making one is slow. */
export function sharedLinks(
  constant: AbortSignal,
): (source: AbortSignal | undefined) => ReturnType<typeof linkSignals> {
  const links = new Map<AbortSignal, ReturnType<typeof linkSignals> & { users: number }>();
  return (source) => {
    if (!source) return { signal: constant, unlink: () => {} };
    const link = links.get(source) ?? { ...linkSignals(source, constant), users: 0 };
    links.set(source, link);
    link.users++;
    const unlink = (): void => {
      if (--link.users > 0) return;
      links.delete(source);
      link.unlink();
    };
    return { signal: link.signal, unlink };
  };
}

/** Stops waiting on an abort, and leaves the work running for whoever else shares it. */
export function unlessAborted<T>(work: Promise<T>, signal: AbortSignal | undefined): Promise<T> {
  if (!signal) return work;
  return new Promise((resolve, reject) => {
    if (signal.aborted) reject(signal.reason);
    const unsubscribe = onAbort(signal, () => reject(signal.reason));
    work.finally(unsubscribe).then(resolve, reject);
  });
}

/** Rejects with the signal's own reason, unlike the timers of Node. */
export function pause(milliseconds: number, signal?: AbortSignal): Promise<void> {
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    const timer = setTimeout(
      () => {
        unsubscribe();
        resolve();
      },
      Math.max(0, milliseconds),
    );
    const unsubscribe = onAbort(signal, () => {
      clearTimeout(timer);
      reject(signal?.reason);
    });
  });
}
