const COUNTER = /^[1-9]\d*$/;

/**
 * Orders two `resourceVersion`s of one kind: positive if the first is the later. The API server's own are counters.
 * An aggregated server's may be any text, and then the answer is NaN, unless the two are the same.
 */
export function compareResourceVersions(a: string | undefined, b: string | undefined): number {
  if (a === undefined || b === undefined) return NaN;
  if (a === b) return 0;
  return COUNTER.test(a) && COUNTER.test(b) ? a.length - b.length || (a < b ? -1 : 1) : NaN;
}
