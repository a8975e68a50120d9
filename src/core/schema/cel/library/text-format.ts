import { fail, kindOf, Mapping, meter, numberIn, sound, Unevaluable, type Value } from "../values.js";
import { formatDouble } from "./numbers.js";

const ESCAPED = '\x07\b\f\n\r\t\v\\"';
const ESCAPES = 'abfnrtv\\"';
const RADIXES: Record<string, number> = { d: 10, b: 2, o: 8, x: 16, X: 16 };

export function quoted(text: string): string {
  const escape = (rune: string): string => (ESCAPED.includes(rune) ? `\\${ESCAPES[ESCAPED.indexOf(rune)]}` : rune);
  return `"${Array.from(text, escape).join("")}"`;
}

function unsupported(verb: string, value: Value): never {
  throw new Unevaluable(`it formats a ${kindOf(value)} with %${verb}, which is not supported`);
}

/** Inside a list or a map, values are written as literals. */
function literal(value: Value): string {
  if (typeof value === "number") return value.toFixed(6);
  const text = typeof value === "string" ? quoted(value) : plain(value);
  meter.chargeText(text.length + 10);
  return text;
}

function plain(value: Value): string {
  if (typeof value === "number") return formatDouble(value);
  if (typeof value !== "object" || value === null) return String(value);
  if (Array.isArray(value)) return `[${value.map(literal).join(", ")}]`;
  if (!(value instanceof Mapping)) return String(numberIn(sound(value)) ?? unsupported("s", value));
  const entries = value.entries().map((entry) => entry.map(literal).join(":"));
  return `{${entries.sort().join(", ")}}`;
}

function clause(verb: string, precision: number, value: Value): string {
  if (verb === "s") return plain(value);
  const number = verb === "b" && typeof value === "boolean" ? BigInt(value) : numberIn(value);
  if (verb === "f" && typeof number === "number" && Number.isFinite(number) && precision <= 20) {
    const digits = { minimumFractionDigits: precision, maximumFractionDigits: precision };
    return number.toLocaleString("en-US", { ...digits, roundingMode: "halfEven" });
  }
  const radix = RADIXES[verb];
  if (radix && typeof number === "bigint") return number.toString(radix);
  const isText = typeof value === "string" || value instanceof Uint8Array;
  return radix === 16 && isText ? Buffer.from(value).toString("hex") : unsupported(verb, value);
}

/** `"%s of %d".format([a, b])` */
export function formatText(template: string, values: Value[]): string {
  let next = 0;
  return template.replace(/%(?:\.(\d+))?([^]?)/g, (_, precision: string | undefined, verb: string) => {
    if (verb === "%") return "%";
    if (next >= values.length) fail(`index ${next} out of range`);
    const text = clause(verb, Number(precision ?? 6), values[next++] ?? null);
    meter.chargeText(text.length);
    return verb === "X" ? text.toUpperCase() : text;
  });
}
