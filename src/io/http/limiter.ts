import { onAbort } from "./abort.js";

interface Waiter {
  admit: () => void;
  refuse: (error: unknown) => void;
}

/** Runs so many tasks at once, and the rest in the order in which they came. */
export class Limiter {
  #free: number;
  readonly #waiters = new Set<Waiter>();

  constructor(slots: number) {
    this.#free = slots;
  }

  async run<T>(signal: AbortSignal, task: () => Promise<T>): Promise<T> {
    signal.throwIfAborted();
    if (this.#free > 0) this.#free--;
    else await this.#turn(signal);
    try {
      signal.throwIfAborted();
      return await task();
    } finally {
      const [next] = this.#waiters;
      if (next) next.admit();
      else this.#free++;
    }
  }

  /** Fails the tasks that have not begun. */
  refuseWaiting(error: unknown): void {
    for (const waiter of this.#waiters) waiter.refuse(error);
  }

  #turn(signal: AbortSignal): Promise<void> {
    return new Promise((resolve, reject) => {
      const leave = (): void => {
        this.#waiters.delete(waiter);
        unsubscribe();
      };
      const waiter: Waiter = {
        admit: () => {
          leave();
          resolve();
        },
        refuse: (error) => {
          leave();
          reject(error);
        },
      };
      const unsubscribe = onAbort(signal, () => waiter.refuse(signal.reason));
      this.#waiters.add(waiter);
    });
  }
}
