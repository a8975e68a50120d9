import { backoffMs } from "../../../core/primitives/backoff.js";

/** Resolves with the milliseconds after which it wants to run again, if it does. */
export type Reconcile<Key> = (key: Key) => Promise<number | void>;

const WORKERS = 12;
const BACKOFF = { firstMs: 50, longestMs: 5000 };
const LONGEST_TIMER_MS = 2 ** 31 - 1;

/** Runs each key once however often it is added, never twice at a time, and again after a failure. */
export class WorkQueue<Key> {
  readonly #reconcile: Reconcile<Key>;
  readonly #onError: (key: Key, error: unknown) => void;
  readonly #waiting = new Set<Key>();
  readonly #active = new Map<Key, Promise<void>>();
  readonly #timers = new Map<Key, NodeJS.Timeout>();
  readonly #failures = new Map<Key, number>();
  #closed = false;

  /** `onError` hears only the first of a key's failures in a row. */
  constructor(reconcile: Reconcile<Key>, onError: (key: Key, error: unknown) => void) {
    this.#reconcile = reconcile;
    this.#onError = onError;
  }

  add(key: Key): void {
    this.#waiting.add(key);
    this.#dispatch();
  }

  async close(): Promise<void> {
    this.#closed = true;
    await Promise.all(this.#active.values());
    for (const timer of this.#timers.values()) clearTimeout(timer);
  }

  #dispatch(): void {
    for (const key of this.#waiting) {
      if (this.#closed || this.#active.size >= WORKERS) return;
      if (this.#active.has(key)) continue;
      this.#waiting.delete(key);
      // Deferred, so that the key counts as active before its work can add to the queue.
      this.#active.set(
        key,
        Promise.resolve(key).then((next) => this.#run(next)),
      );
    }
  }

  async #run(key: Key): Promise<void> {
    clearTimeout(this.#timers.get(key));
    this.#timers.delete(key);
    let delay: number | void;
    try {
      delay = await this.#reconcile(key);
      this.#failures.delete(key);
    } catch (error) {
      const failures = this.#failures.get(key) ?? 0;
      if (failures === 0) this.#onError(key, error);
      this.#failures.set(key, failures + 1);
      delay = backoffMs(failures + 1, BACKOFF);
    }
    if (delay !== undefined)
      this.#timers.set(
        key,
        setTimeout(() => this.add(key), Math.min(delay, LONGEST_TIMER_MS)),
      );
    this.#active.delete(key);
    this.#dispatch();
  }
}
