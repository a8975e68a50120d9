export const MINUTE_MS = 60_000;

const UNITS = [
  ["d", 24 * 60 * MINUTE_MS],
  ["h", 60 * MINUTE_MS],
  ["min", MINUTE_MS],
] as const;

/** `45 s`, `12 min`, `3 d`. */
export function spanText(milliseconds: number): string {
  const [unit, size] = UNITS.find(([, length]) => milliseconds >= 2 * length) ?? ["s", 1000];
  return `${Math.floor(milliseconds / size)} ${unit}`;
}
