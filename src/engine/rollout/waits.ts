import type { KubeObject, Ref } from "../../core/k8s/object.js";
import type { Wait } from "../../core/release/events.js";
import { pause } from "../../io/http/abort.js";
import type { CachedState, Watcher } from "./watcher.js";

/** A probe's answer that the wait goes on. */
export class Pending {
  readonly reason: string;
  /** What holds the wait up, where that is another object than the awaited one. */
  readonly culprit: Ref | undefined;
  /** The awaited object, where the wait can end only with a change of it. */
  readonly untilChangeOf: KubeObject | undefined;
  /** The awaited object, where the wait may also end while it stays as it is. */
  readonly orChangeOf: KubeObject | undefined;

  constructor(reason: string, { culprit, untilChangeOf, orChangeOf }: Partial<Omit<Pending, "reason">> = {}) {
    this.orChangeOf = orChangeOf;
    this.reason = reason;
    this.culprit = culprit;
    this.untilChangeOf = untilChangeOf;
  }
}

const POLLED = { firstMs: 50, longestMs: 1000 };
/** A watched object is still probed now and then, since the cause of its wait may change while it does not. */
const WATCHED = { firstMs: 1000, longestMs: 4000 };
/** Keeps all the probes together at about twenty a second. */
const MS_PER_WAITER = 50;
const SHORTEST_GAP_MS = 20;
/** A watch may lag or die in silence, so after this long the server is asked directly. */
const TRUST_IN_WATCH_MS = 10_000;

/** What a rollout is waiting on, and the one way to wait. */
export class Waits {
  readonly #watcher: Watcher;
  readonly #signal: AbortSignal;
  readonly #onChange: () => void;
  readonly #current = new Map<object, Wait>();

  constructor(watcher: Watcher, signal: AbortSignal, onChange: () => void) {
    this.#watcher = watcher;
    this.#signal = signal;
    this.#onChange = onChange;
  }

  /** The longest-standing first. After an abort, those that it cut short. */
  list(): Wait[] {
    return [...this.#current.values()];
  }

  /** Lengthens the time between one wait's requests where there are so many waits that it would crowd the server. */
  spread(milliseconds: number): number {
    return Math.max(milliseconds, this.#current.size * MS_PER_WAITER);
  }

  /** Runs `work`, which may say at any time what it is waiting on. */
  async showing<T>(work: (show: (wait: Wait) => void) => Promise<T>): Promise<T> {
    const token = {};
    try {
      return await work((wait) => {
        this.#current.set(token, wait);
        this.#onChange();
      });
    } finally {
      if (!this.#signal.aborted && this.#current.delete(token)) this.#onChange();
    }
  }

  /** Probes until the answer is no longer pending. `received` is a watch's word on the awaited object. */
  until<T>(subject: Ref, probe: (waitedMs: number, received?: CachedState) => Promise<T | Pending>): Promise<T> {
    return this.showing(async (show) => {
      const startedAt = performance.now();
      let [received, askedAt]: [CachedState | undefined, number] = [undefined, startedAt];
      for (let round = 0; ; round++) {
        const answer: T | Pending = await probe(round === 0 ? 0 : performance.now() - startedAt, received);
        if (!(answer instanceof Pending)) return answer;
        show({ object: answer.culprit ?? subject, reason: answer.reason });
        const awaited: KubeObject | undefined = answer.untilChangeOf ?? answer.orChangeOf;
        await this.#rest(answer.untilChangeOf, round);
        const trustMs = this.spread(TRUST_IN_WATCH_MS);
        received = awaited && performance.now() - askedAt < trustMs ? this.#watcher.cachedStateOf(awaited) : undefined;
        if (!received) askedAt = performance.now();
      }
    });
  }

  async #rest(awaited: KubeObject | undefined, round: number): Promise<void> {
    const isWatched = awaited !== undefined && this.#watcher.covers(awaited);
    const { firstMs, longestMs } = isWatched ? WATCHED : POLLED;
    const limitMs = Math.min(firstMs * 1.5 ** round, this.spread(longestMs));
    if (!isWatched) return pause(limitMs, this.#signal);
    await pause(SHORTEST_GAP_MS, this.#signal);
    await this.#watcher.changed(awaited, limitMs, this.#signal);
  }
}
