export interface Backoff {
  firstMs: number;
  longestMs: number;
  /** 2 unless given. */
  factor?: number;
  /** The largest share of a delay that chance takes off, so that calls that failed together do not return together. */
  jitter?: number;
}

/** The delay after so many failures in a row. `random` is from 0 to 1. */
export function backoffMs(
  failures: number,
  { firstMs, longestMs, factor = 2, jitter = 0 }: Backoff,
  random = 0,
): number {
  return Math.min(longestMs, firstMs * factor ** (failures - 1)) * (1 - jitter * random);
}
