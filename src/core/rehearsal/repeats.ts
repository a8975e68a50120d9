/** How often one failure has occurred. Times are in milliseconds. */
export interface Repeats {
  count: number;
  lastAt: number;
  longestGap: number;
}

const LEAST_COUNT = 3;
/** A controller doubles its delay after each failure, with some jitter. */
const BACKOFF_FACTOR = 2.5;
const SLACK_MS = 2000;

export function repeated(earlier: Repeats | undefined, at: number): Repeats {
  const { count = 0, lastAt = at, longestGap = 0 } = earlier ?? {};
  return { count: count + 1, lastAt: at, longestGap: Math.max(longestGap, at - lastAt) };
}

/** Whether it is still being retried. One that has missed its next turn is over. */
export function persists({ count, lastAt, longestGap }: Repeats, now: number): boolean {
  return count >= LEAST_COUNT && now - lastAt <= longestGap * BACKOFF_FACTOR + SLACK_MS;
}
