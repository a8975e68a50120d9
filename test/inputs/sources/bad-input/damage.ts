import fc from "fast-check";

/** `PAWL_FUZZ=100` makes a hundred times the runs. */
const SCALE = Number(process.env.PAWL_FUZZ ?? 1);

export const runs = (count: number) => ({ seed: 1, numRuns: count * SCALE });
export const FUZZ_TIMEOUT = { timeout: 60_000 * SCALE };

/** One of the samples, with a few stretches replaced by scraps of its syntax or by any characters. */
export function damaged(samples: string[], scraps: string[]): fc.Arbitrary<string> {
  const scrap = fc.oneof(
    { arbitrary: fc.constantFrom("", ...scraps), weight: 4 },
    fc.string({ unit: "binary", maxLength: 3 }),
  );
  const edits = fc.array(fc.tuple(fc.noBias(fc.nat()), fc.nat(12), scrap), { minLength: 1, maxLength: 4 });
  return fc.tuple(fc.constantFrom(...samples), edits).map(([sample, all]) =>
    all.reduce((text, [position, cut, insert]) => {
      const at = position % (text.length + 1);
      return text.slice(0, at) + insert + text.slice(at + cut);
    }, sample),
  );
}

/** Undefined if the work is refused in the way that it may be. Any other error is a crash, and is passed on. */
export async function unlessRefused<T>(refusal: new (...args: any[]) => Error, work: () => T | Promise<T>) {
  try {
    return await work();
  } catch (error) {
    if (error instanceof refusal) return undefined;
    throw error;
  }
}
