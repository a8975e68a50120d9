// Instants and durations are nanoseconds, as on the server.

export const SECOND = 1_000_000_000n;
const HOUR = 3600n * SECOND;
const INT64_MAX = 2n ** 63n - 1n;

/** Midnight UTC of `2024-02-29`. */
export function parseDate(text: string): bigint | undefined {
  if (!/^\d{4}-\d\d-\d\d$/.test(text)) return undefined;
  const date = new Date(`${text}T00:00:00Z`);
  return date.getUTCDate() === Number(text.slice(8)) ? BigInt(date.getTime()) * 1_000_000n : undefined;
}

const RFC_3339 = /^(.{10})T([01]?\d|2[0-3]):([0-5]\d):([0-5]\d)(?:[.,](\d+))?(?:Z|([+-])([01]\d|2[0-4]):([0-5]\d|60))$/;

export function parseTimestamp(text: string): bigint | undefined {
  const [, date = "", hours, minutes, seconds, fraction = "", sign, zoneHours, zoneMinutes] = RFC_3339.exec(text) ?? [];
  const midnight = parseDate(date);
  if (midnight === undefined) return undefined;
  const offset = (Number(zoneHours ?? 0) * 3600 + Number(zoneMinutes ?? 0) * 60) * (sign === "-" ? -1 : 1);
  const whole = Number(hours) * 3600 + Number(minutes) * 60 + Number(seconds) - offset;
  return midnight + BigInt(whole) * SECOND + BigInt(fraction.padEnd(9, "0").slice(0, 9));
}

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
