import type { KubeObject } from "../../core/k8s/object.js";
import { messageOf, PawlError } from "../../core/primitives/index.js";
import { pause } from "../http/abort.js";
import { type Claim, claimed, holderOf, type LeaseName } from "./lease-record.js";
import type { LeaseStore } from "./lease-store.js";

export interface HeldLease {
  /** Aborts with a `LeaseLostError` once the holder cannot be sure that it still holds. A release does not abort it. */
  readonly lost: AbortSignal;
  /** Throws if lost or released. It reads the clock, so a process that was paused notices before any timer fires. */
  assertHeld(): void;
  /** Stops renewing, and clears the holder or deletes the Lease. It never throws, and takes at most 3 s. */
  release(options?: { remove?: boolean }): Promise<void>;
}

export interface AbandonableLease extends HeldLease {
  /** Stops renewing and leaves the Lease to expire, for a holder that cannot vouch that its work has ended. */
  abandon(): void;
}

export class LeaseLostError extends PawlError {
  override readonly name = "LeaseLostError";

  constructor({ namespace, name }: LeaseName, why: string) {
    super(`lost the lock lease/${name} in ${namespace}: ${why}`);
  }
}

/** Shares of the duration. The holder stops short of the whole, to be done writing before another can take over. */
const RENEW_EVERY = 1 / 6;
const ATTEMPT_LIMIT = 1 / 3;
const RENEW_DEADLINE = 5 / 6;
const RETRY_EVERY = 1 / 24;

/** Tells the time since now. The monotonic clock stands still while a machine sleeps, and the wall clock can go back. */
export function startStopwatch(): () => number {
  const [monotonic, wall] = [performance.now(), Date.now()];
  return () => Math.max(performance.now() - monotonic, Date.now() - wall);
}

/** A write that the server accepted. Its age counts from before it was sent, so never less than others count. */
export interface Confirmation {
  lease: KubeObject;
  ageMs: () => number;
}

export class RenewingLease implements AbandonableLease {
  readonly #store: LeaseStore;
  readonly #claim: Claim;
  readonly #losing = new AbortController();
  /** Aborts at a loss or a release. */
  readonly #ending = new AbortController();
  readonly #renewing: Promise<void>;
  #confirmed: Confirmation;
  #deadline: NodeJS.Timeout | undefined;
  #lastFailure: string | undefined;
  #released: Promise<void> | undefined;

  constructor(store: LeaseStore, claim: Claim, confirmed: Confirmation) {
    this.#store = store;
    this.#claim = claim;
    this.#confirmed = confirmed;
    this.#watchDeadline();
    this.#renewing = this.#keepRenewing();
  }

  get lost(): AbortSignal {
    return this.#losing.signal;
  }

  assertHeld(): void {
    if (this.#msUntil(RENEW_DEADLINE) <= 0) this.#expire();
    this.#ending.signal.throwIfAborted();
  }

  release({ remove }: { remove?: boolean } = {}): Promise<void> {
    this.#end(new LeaseLostError(this.#claim, "it was released"));
    return (this.#released ??= this.#renewing.then(() =>
      this.#store.vacate(this.#claim.identity, { known: this.#confirmed.lease, remove }),
    ));
  }

  abandon(): void {
    this.#end(new LeaseLostError(this.#claim, "it was abandoned"));
  }

  #ms(share: number): number {
    return Math.round(this.#claim.durationSeconds * 1000 * share);
  }

  #msUntil(share: number): number {
    return this.#ms(share) - this.#confirmed.ageMs();
  }

  #watchDeadline(): void {
    clearTimeout(this.#deadline);
    this.#deadline = setTimeout(() => this.#expire(), Math.max(0, this.#msUntil(RENEW_DEADLINE)));
  }

  #end(error: LeaseLostError): void {
    clearTimeout(this.#deadline);
    this.#ending.abort(error);
  }

  #lose(why: string): void {
    if (this.#ending.signal.aborted) return;
    const error = new LeaseLostError(this.#claim, why);
    this.#end(error);
    this.#losing.abort(error);
  }

  #expire(): void {
    const seconds = Math.round(this.#confirmed.ageMs() / 1000);
    this.#lose(`it could not be renewed for ${seconds} s${this.#lastFailure ? ` (${this.#lastFailure})` : ""}`);
  }

  async #keepRenewing(): Promise<void> {
    const { signal } = this.#ending;
    while (!signal.aborted) {
      try {
        await pause(this.#lastFailure === undefined ? this.#msUntil(RENEW_EVERY) : this.#ms(RETRY_EVERY), signal);
        await this.#renew();
        this.#lastFailure = undefined;
      } catch (error) {
        this.#lastFailure = messageOf(error);
      }
    }
  }

  async #renew(): Promise<void> {
    const limits = { signal: this.#ending.signal, timeoutMs: this.#ms(ATTEMPT_LIMIT) };
    let current = this.#confirmed.lease;
    for (;;) {
      this.assertHeld();
      const ageMs = startStopwatch();
      const lease = await this.#store.write(claimed(current, this.#claim, new Date()), limits);
      if (lease) {
        this.assertHeld();
        this.#confirmed = { lease, ageMs };
        return this.#watchDeadline();
      }
      // A conflict may come from an own write whose answer was lost, so only the record tells who holds it.
      const { lease: seen } = await this.#store.read(limits);
      if (!seen || seen.metadata.uid !== current.metadata.uid) return this.#lose("it was deleted");
      const holder = holderOf(seen);
      if (holder !== this.#claim.identity)
        return this.#lose(holder ? `${holder} holds it now` : "its holder was cleared");
      current = seen;
    }
  }
}
