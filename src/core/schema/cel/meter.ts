import { Unevaluable } from "./failure.js";

// The server's limits, in units that are close to its own: a step, an item, or ten characters.
const RULE_LIMIT = 1_000_000;
const OBJECT_LIMIT = 10_000_000;

/** Watches the evaluation in progress. There is only ever one, since evaluation is synchronous. */
class Meter {
  /** Whether the expression has met a value whose type is not known until it runs. */
  sawDynamic = false;
  #spent = 0;
  #limit = 0;

  startObject(): void {
    this.#spent = 0;
  }

  startExpression(): void {
    this.sawDynamic = false;
    this.#limit = Math.min(this.#spent + RULE_LIMIT, OBJECT_LIMIT);
  }

  /** Call it before the work, so that nothing large is built. */
  charge(units: number): void {
    this.#spent += units;
    if (this.#spent <= this.#limit) return;
    this.#spent = this.#limit;
    throw new Unevaluable("it takes too many steps on this object, and may exceed the server's cost limit too");
  }

  chargeText(length: number): void {
    this.charge(length / 10);
  }
}

export const meter = new Meter();
