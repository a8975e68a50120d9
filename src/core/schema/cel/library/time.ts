import { parseGoDuration, SECOND } from "../../../primitives/index.js";
import { parseTimestamp } from "../../time.js";
import { Boxed, fail, meter, type Timestamp, type Value } from "../values.js";
import { int } from "./numbers.js";
import { type Overload, overload } from "./overload.js";

const MILLISECOND = 1_000_000n;
const DAY_MS = 86_400_000;
const YEAR_1 = -62_135_596_800n * SECOND;
const YEAR_10000 = 253_402_300_800n * SECOND;

export function timestampOf(text: string): Value | undefined {
  const nanos = parseTimestamp(text);
  const zone = text.endsWith("Z") || text.endsWith("00:00") ? "Z" : text.slice(-6);
  return nanos === undefined ? undefined : new Boxed("timestamp", { nanos, zone });
}

function timestamp(nanos: bigint, zone: string): Value {
  return nanos >= YEAR_1 && nanos < YEAR_10000 ? new Boxed("timestamp", { nanos, zone }) : fail("timestamp overflow");
}

function duration(nanos: bigint): Value {
  return new Boxed("duration", int(nanos));
}

function floorDivide(value: bigint, unit: bigint): bigint {
  return value / unit - (value % unit < 0n ? 1n : 0n);
}

function offsetMs(zone: string, at: number): number {
  if (zone === "UTC" || zone === "") return 0;
  const [, sign, hours, minutes, seconds = 0] = /^(?:GMT)?([+-]?)(\d+):(\d+)(?::(\d+))?$/.exec(zone) ?? [];
  if (hours) return (sign === "-" ? -1000 : 1000) * (Number(hours) * 3600 + Number(minutes) * 60 + Number(seconds));
  // Looking up a zone takes as long as a thousand steps.
  meter.charge(1000);
  let offset: string | undefined;
  try {
    const format = new Intl.DateTimeFormat("en", { timeZone: zone, timeZoneName: "longOffset" });
    offset = format.formatToParts(at).find(({ type }) => type === "timeZoneName")?.value;
  } catch {
    fail(`unknown time zone ${zone}`);
  }
  return offset?.includes(":") ? offsetMs(offset, at) : 0;
}

/** A date whose UTC fields are those of the instant in the zone. */
function wallClock(nanos: bigint, zone: string): Date {
  const at = Number(floorDivide(nanos, MILLISECOND));
  return new Date(at + offsetMs(zone, at));
}

function formatTimestamp({ nanos, zone }: Timestamp): string {
  const fraction = String(nanos - floorDivide(nanos, SECOND) * SECOND).padStart(9, "0");
  const clock = wallClock(nanos, zone === "Z" ? "UTC" : zone);
  return `${clock.toISOString().slice(0, -5)}${`.${fraction}`.replace(/\.?0*$/, "")}${zone}`;
}

function formatDuration(nanos: bigint): string {
  const seconds = Number(nanos / SECOND) + Number(nanos % SECOND) / 1e9;
  return `${String(seconds).includes("e") ? seconds.toFixed(9).replace(/0+$/, "") : seconds}s`;
}

const CLOCK_FIELDS: Record<string, (date: Date) => number> = {
  ".getFullYear": (date) => date.getUTCFullYear(),
  ".getMonth": (date) => date.getUTCMonth(),
  ".getDate": (date) => date.getUTCDate(),
  ".getDayOfMonth": (date) => date.getUTCDate() - 1,
  ".getDayOfWeek": (date) => date.getUTCDay(),
  ".getDayOfYear": (date) => (date.getTime() - new Date(date).setUTCMonth(0, 1)) / DAY_MS,
  ".getHours": (date) => date.getUTCHours(),
  ".getMinutes": (date) => date.getUTCMinutes(),
  ".getSeconds": (date) => date.getUTCSeconds(),
  ".getMilliseconds": (date) => date.getUTCMilliseconds(),
};

export const TIME: Overload[] = [
  overload("timestamp", ["timestamp"], ({ nanos, zone }) => timestamp(nanos, zone)),
  overload("timestamp", ["int"], (seconds) => timestamp(seconds * SECOND, "Z")),
  overload("timestamp", ["string"], (text) => timestampOf(text) ?? fail("invalid timestamp")),
  overload("duration", ["duration"], duration),
  overload("duration", ["string"], (text) => duration(parseGoDuration(text) ?? fail("invalid duration"))),
  overload("int", ["timestamp"], ({ nanos }) => floorDivide(nanos, SECOND)),
  overload("int", ["duration"], int),
  overload("string", ["timestamp"], formatTimestamp),
  overload("string", ["duration"], formatDuration),
  overload("_+_", ["duration", "duration"], (a, b) => duration(a + b)),
  overload("_-_", ["duration", "duration"], (a, b) => duration(a - b)),
  overload("_+_", ["timestamp", "duration"], (a, b) => timestamp(a.nanos + b, a.zone)),
  overload("_+_", ["duration", "timestamp"], (a, b) => timestamp(a + b.nanos, b.zone)),
  overload("_-_", ["timestamp", "duration"], (a, b) => timestamp(a.nanos - b, a.zone)),
  overload("_-_", ["timestamp", "timestamp"], (a, b) => duration(a.nanos - b.nanos)),
  overload(".getHours", ["duration"], (nanos) => nanos / (3600n * SECOND)),
  overload(".getMinutes", ["duration"], (nanos) => nanos / (60n * SECOND)),
  overload(".getSeconds", ["duration"], (nanos) => nanos / SECOND),
  overload(".getMilliseconds", ["duration"], (nanos) => nanos / MILLISECOND),
  ...Object.entries(CLOCK_FIELDS).flatMap(([name, read]) => {
    const field = ({ nanos }: Timestamp, zone = "UTC"): bigint => {
      const value = read(wallClock(nanos, zone));
      return Number.isNaN(value) ? fail("timestamp overflow") : BigInt(value);
    };
    return [overload(name, ["timestamp"], field), overload(name, ["timestamp", "string"], field)];
  }),
];
