import { createHash } from "node:crypto";

/** `PAWL_SCHEMA_SEEDS=1,2,3` runs the generated tests wider. */
export const SEEDS = (process.env.PAWL_SCHEMA_SEEDS ?? "1").split(",").map(Number);

export class Random {
  #state: number;

  constructor(seed: number) {
    this.#state = createHash("sha256").update(String(seed)).digest().readUInt32BE();
  }

  next(): number {
    this.#state ^= this.#state << 13;
    this.#state ^= this.#state >>> 17;
    this.#state ^= this.#state << 5;
    return (this.#state >>> 0) / 2 ** 32;
  }

  below = (limit: number) => Math.floor(this.next() * limit);
  chance = (probability: number) => this.next() < probability;
  pick = <T>(choices: readonly T[]): T => choices[this.below(choices.length)]!;
  some = <T>(choices: readonly T[], probability: number) => choices.filter(() => this.chance(probability));
  times = <T>(count: number, make: (index: number) => T) => Array.from({ length: count }, (_, index) => make(index));

  /** A few characters dropped, doubled or put in. */
  misspell(text: string): string {
    const runes = Array.from(text);
    for (let edits = 1 + this.below(2); edits > 0; edits--) {
      const at = this.below(runes.length + 1);
      const added = this.chance(0.5)
        ? (runes[this.below(runes.length)] ?? "")
        : this.pick(Array.from("019azAZeT.-+_:/%#?@[] é"));
      runes.splice(at, this.below(2), ...(this.chance(0.7) ? [added] : []));
    }
    return runes.join("");
  }
}
