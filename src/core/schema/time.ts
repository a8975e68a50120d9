import { SECOND } from "../primitives/index.js";

// Instants are nanoseconds, as on the server.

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
