export interface BackOff {
  firstMs: number;
  longestMs: number;
}

/** For what only another party can mend, such as a missing permission or an unreachable server. */
export const PATIENT: BackOff = { firstMs: 500, longestMs: 30_000 };

export function delayAfter(failures: number, { firstMs, longestMs }: BackOff): number {
  return Math.min(longestMs, firstMs * 2 ** (failures - 1));
}
