import { equals } from "./comparison.js";
import { kindOf, Mapping, NoOverload, numberIn, type Value } from "./values.js";

/** Numbers that are equal are the same key. */
function slotOf(key: Value): unknown {
  const number = numberIn(key);
  if (number !== undefined) return Number.isInteger(number) ? BigInt(number) : number;
  if (typeof key === "object") throw new NoOverload(`${kindOf(key)} as a key`);
  return key;
}

/** A map that an expression makes. */
export class BuiltMap extends Mapping {
  readonly #entries: Map<unknown, [Value, Value]>;

  constructor(entries: readonly [Value, Value][]) {
    super();
    this.#entries = new Map(entries.map((entry) => [slotOf(entry[0]), entry]));
  }

  get size(): number {
    return this.#entries.size;
  }

  keys(): Value[] {
    return [...this.#entries.values()].map(([key]) => key);
  }

  get(key: Value): Value | undefined {
    return this.#entries.get(slotOf(key))?.[1];
  }

  equals(other: Mapping): boolean {
    return this.entries().every(([key, value]) => {
      const theirs = other.get(key);
      return theirs !== undefined && equals(value, theirs);
    });
  }
}
