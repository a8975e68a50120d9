/** Some hundred times what a large operator takes. It ends includes and variables that multiply or never end. */
const MAX_STEPS = 5_000_000;
const DEEPEST = 150;
const CHARACTERS_A_STEP = 32;

/** A part of an operator that cannot be followed. The message completes "...cannot be decided:". */
export class Unreadable extends Error {}

/** Bounds the work that one watch may cause. */
export class Budget {
  #steps = 0;
  #depth = 0;

  get spent(): boolean {
    return this.#steps > MAX_STEPS;
  }

  spend(steps: number): void {
    this.#steps += steps;
    if (this.spent) throw new Unreadable("it takes too many steps to follow, so what comes after it is not read");
  }

  /** Charges for a value's size. */
  holding<T>(value: T): T {
    if (typeof value === "string") this.spend(value.length / CHARACTERS_A_STEP);
    else if (Array.isArray(value)) this.spend(value.length);
    return value;
  }

  nested<T>(action: () => T): T {
    this.spend(1);
    if (this.#depth >= DEEPEST) throw new Unreadable("it nests too deeply, or refers to itself");
    this.#depth++;
    try {
      return this.holding(action());
    } finally {
      this.#depth--;
    }
  }
}
