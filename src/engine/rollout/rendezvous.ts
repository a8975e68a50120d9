import { unlessAborted } from "../../io/http/abort.js";

/** Lets steps that run side by side go on together, so that they can share a request. */
export class Rendezvous {
  readonly #thresholdMs: number;
  readonly #expected = new Set<string>();
  #meeting: { held: Promise<void>; hold: () => void } | undefined;

  /** Nobody waits longer than `thresholdMs` for those that are late. */
  constructor(thresholdMs: number) {
    this.#thresholdMs = thresholdMs;
  }

  /** Gives the way to withdraw, for a member that turns out not to come. */
  expect(member: string): () => void {
    this.#expected.add(member);
    return () => this.#strikeOff(member);
  }

  awaitOthers(member: string, signal: AbortSignal): Promise<void> {
    const { held } = (this.#meeting ??= this.#call());
    this.#strikeOff(member);
    return unlessAborted(held, signal);
  }

  #call(): { held: Promise<void>; hold: () => void } {
    let hold = (): void => {};
    const held = new Promise<void>((resolve) => {
      const timer = setTimeout(() => hold(), this.#thresholdMs);
      hold = (): void => {
        clearTimeout(timer);
        this.#meeting = undefined;
        resolve();
      };
    });
    return { held, hold };
  }

  #strikeOff(member: string): void {
    this.#expected.delete(member);
    if (this.#expected.size === 0) this.#meeting?.hold();
  }
}
