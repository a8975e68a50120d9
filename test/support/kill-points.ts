import { Random } from "../core/schema/random.js";

const SAMPLED = 2;
const MAX_GAP_LENGTH = 6;

/**
 * The writes of a command that is rerun until it ends, and the choice of those at which it is killed: a seeded sample,
 * or with `PAWL_TEST_KILLS=all`, as `npm run soak` sets it, every one. A number there is the seed of another sample.
 */
export class KillPoints {
  /** Each write that any run has made, killed there or not. */
  readonly seen = new Set<string>();
  readonly #sample: number[] | undefined;

  constructor(setting = process.env.PAWL_TEST_KILLS ?? "1") {
    const random = new Random(Number(setting));
    let place = 1;
    this.#sample =
      setting === "all" ? undefined : random.times(SAMPLED, () => (place += 1 + random.below(MAX_GAP_LENGTH)));
  }

  /** `write` is alike for the attempts at one write, and only the first can be fatal. */
  isFatal(write: string): boolean {
    const isNew = this.seen.size < this.seen.add(write).size;
    return isNew && (this.#sample?.includes(this.seen.size) ?? true);
  }
}
