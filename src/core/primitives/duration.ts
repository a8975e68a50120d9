/** As Kubernetes writes times: to the second. */
export function timestampOf(time: Date | number): string {
  return new Date(time).toISOString().replace(/\.\d+Z$/, "Z");
}

export const MINUTE_MS = 60_000;

const SPAN_UNITS = [
  ["d", 24 * 60 * MINUTE_MS],
  ["h", 60 * MINUTE_MS],
  ["min", MINUTE_MS],
] as const;

/** `45 s`, `12 min`, `3 d`. */
export function spanText(milliseconds: number): string {
  const [unit, size] = SPAN_UNITS.find(([, length]) => milliseconds >= 2 * length) ?? ["s", 1000];
  return `${Math.floor(milliseconds / size)} ${unit}`;
}

/** A `bigint` duration is in nanoseconds, as on the server. */
export const SECOND = 1_000_000_000n;
const HOUR = 3600n * SECOND;
const INT64_MAX = 2n ** 63n - 1n;

/** A unit's short names, the beginning of its long ones, and its length. */
const UNITS: [string[], string, bigint][] = [
  [["ns"], "nano", 1n],
  [["us", "µs", "μs"], "micro", 1000n],
  [["ms"], "milli", 1_000_000n],
  [["s"], "sec", SECOND],
  [["m"], "min", 60n * SECOND],
  [["h", "hr"], "hour", HOUR],
  [["d"], "day", 24n * HOUR],
  [["w", "wk"], "week", 168n * HOUR],
];

function lengthOf(unit: string): bigint | undefined {
  return UNITS.find(([short, long]) => short.includes(unit) || unit.startsWith(long))?.[2];
}

/** Go's syntax, such as `-1h2.5m`. */
export function parseGoDuration(text: string): bigint | undefined {
  const unsigned = text.replace(/^[+-]/, "");
  if (unsigned === "0") return 0n;
  let total = 0n;
  let read = 0;
  for (const [term, whole = "", fraction = "", unit = ""] of unsigned.matchAll(/(\d*)(?:\.(\d*))?([nuµμm]?s|m|h)/gy)) {
    if (whole + fraction === "") return undefined;
    total += (BigInt(whole + fraction) * (lengthOf(unit) ?? 0n)) / 10n ** BigInt(fraction.length);
    read += term.length;
  }
  const signed = text.startsWith("-") ? -total : total;
  return read > 0 && read === unsigned.length && BigInt.asIntN(64, signed) === signed ? signed : undefined;
}

/** The format `duration`: Go's syntax, or else any text with a term such as `3 days` somewhere in it. */
export function parseDurationFormat(text: string): bigint | undefined {
  const exact = parseGoDuration(text);
  if (exact !== undefined) return exact;
  let total: bigint | undefined;
  for (const [, count = "", unit = ""] of text.matchAll(/(?<!\d)(\d+)[ \t\n\f\r]*([A-Za-zµ]+)/g)) {
    if (BigInt(count) > INT64_MAX) return undefined;
    const length = lengthOf(unit.toLowerCase());
    if (length !== undefined) total = BigInt.asIntN(64, (total ?? 0n) + BigInt(count) * length);
  }
  return total;
}

/** The milliseconds of a duration as Go writes it, such as `1h30m`. Undefined if it is none, or is negative. */
export function durationOf(text: string): number | undefined {
  const nanos = parseGoDuration(text);
  return nanos === undefined || nanos < 0n ? undefined : Number(`${nanos}e-6`);
}
