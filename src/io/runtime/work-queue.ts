import { type Backoff, backoffMs } from "../../core/primitives/index.js";

export interface RateLimit extends Pick<Backoff, "firstMs" | "longestMs"> {
  /** Retries of all keys together, once `burst` of them are spent. */
  perSecond: number;
  burst: number;
}

const DEFAULT_LIMIT: RateLimit = { firstMs: 100, longestMs: 60_000, perSecond: 10, burst: 100 };
/** Node fires a longer timer at once. */
const MAX_TIMER_MS = 2 ** 31 - 1;

/**
 * Keys to work on, in order of arrival. A key waits once however often it is added, and is never with two workers:
 * added during its work, it comes again after `done`.
 */
export class WorkQueue {
  readonly #limit: RateLimit;
  readonly #waiting = new Set<string>();
  readonly #working = new Set<string>();
  readonly #again = new Set<string>();
  readonly #delayed = new Map<string, { at: number; timer: NodeJS.Timeout }>();
  readonly #failures = new Map<string, number>();
  readonly #idleWorkers: ((key: string | undefined) => void)[] = [];
  /** The token bucket, as the time at which it would be full again. */
  #fullAt = 0;
  #isClosed = false;

  constructor(limit: Partial<RateLimit> = {}) {
    this.#limit = { ...DEFAULT_LIMIT, ...limit };
  }

  /** Keys that are due, and wait for a worker. */
  get depth(): number {
    return this.#waiting.size;
  }

  add(key: string): void {
    if (this.#isClosed) return;
    if (this.#working.has(key)) return void this.#again.add(key);
    const worker = this.#idleWorkers.shift();
    if (worker) worker(this.#start(key));
    else this.#waiting.add(key);
  }

  /** Of two delays for one key, the one that ends first counts. */
  addAfter(key: string, milliseconds: number): void {
    if (milliseconds <= 0) return this.add(key);
    const at = performance.now() + milliseconds;
    const earlier = this.#delayed.get(key);
    if (this.#isClosed || (earlier && earlier.at <= at)) return;
    clearTimeout(earlier?.timer);
    const fire = (): void => {
      this.#delayed.delete(key);
      this.add(key);
    };
    this.#delayed.set(key, { at, timer: setTimeout(fire, Math.min(milliseconds, MAX_TIMER_MS)) });
  }

  /** Adds the key after a delay that doubles with each of its failures, and returns the delay. */
  retry(key: string): number {
    const failures = (this.#failures.get(key) ?? 0) + 1;
    this.#failures.set(key, failures);
    const delay = Math.max(backoffMs(failures, this.#limit), this.#takeToken());
    this.addAfter(key, delay);
    return delay;
  }

  /** Forgets the key's failures, and drops its delayed requeue. */
  forget(key: string): void {
    this.#failures.delete(key);
    clearTimeout(this.#delayed.get(key)?.timer);
    this.#delayed.delete(key);
  }

  /** The next key, which the caller gives back with `done`. Undefined once the queue is closed. */
  take(): Promise<string | undefined> {
    const [key] = this.#waiting;
    if (key !== undefined) return Promise.resolve(this.#start(key));
    return this.#isClosed ? Promise.resolve(undefined) : new Promise((resolve) => this.#idleWorkers.push(resolve));
  }

  done(key: string): void {
    this.#working.delete(key);
    if (this.#again.delete(key)) this.add(key);
  }

  /** Drops what waits: whoever leads next starts from a full list. */
  close(): void {
    this.#isClosed = true;
    this.#waiting.clear();
    for (const key of this.#delayed.keys()) this.forget(key);
    for (const worker of this.#idleWorkers.splice(0)) worker(undefined);
  }

  #start(key: string): string {
    this.#waiting.delete(key);
    this.#working.add(key);
    return key;
  }

  /** How long until the token may be used. */
  #takeToken(): number {
    const [now, intervalMs] = [performance.now(), 1000 / this.#limit.perSecond];
    this.#fullAt = Math.max(this.#fullAt, now) + intervalMs;
    return Math.max(0, this.#fullAt - now - this.#limit.burst * intervalMs);
  }
}
