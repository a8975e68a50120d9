import { counted, listed, stringifyJson } from "../primitives/index.js";
import { isList, jsonEqual } from "../primitives/json.js";
import { formatTest } from "./formats.js";
import { Pattern } from "./pattern.js";
import type { SchemaNode } from "./schema-node.js";
import type { Fault } from "./validation.js";

// The keywords that check one value alone. Where these look odd, the server is odd in the same way.

/** Whether the server reads the number as a 64-bit integer rather than as a float. */
export function isInteger(value: unknown): value is number | bigint {
  return typeof value === "bigint" || (Number.isInteger(value) && Math.abs(value as number) < 2 ** 63);
}

/** The server forgives a float that lies just above a positive integer. */
function isNearlyInteger(value: number): boolean {
  const whole = Math.trunc(value);
  return Number.isSafeInteger(whole) && (value === whole || (whole > 0 && (value - whole) / (value + whole) < 1e-9));
}

function typeOf(value: unknown): string {
  if (value === null) return "null";
  if (isList(value)) return "array";
  return isInteger(value) ? "integer" : typeof value;
}

function hasType(value: unknown, type: string): boolean {
  const actual = typeOf(value);
  if (actual === "number" && type === "integer") return isNearlyInteger(value as number);
  return actual === type || (actual === "integer" && type === "number");
}

export function typeFault(value: unknown, node: SchemaNode): Fault | undefined {
  const { type, intOrString } = node;
  if (value === null && node.nullable) return undefined;
  const fits = intOrString ? typeof value === "string" || hasType(value, "integer") : !type || hasType(value, type);
  // A string's format makes the server take any list for it.
  if (fits || (isList(value) && type === "string" && formatTest(node.format))) return undefined;
  return {
    keyword: "type",
    message: `must be of type ${intOrString ? "integer or string" : type}, not ${typeOf(value)}`,
  };
}

/** The server converts the value to each member's type first: 1.5 passes for 1, and 65 for "A". */
function isMember(value: unknown, member: unknown): boolean {
  if (typeof value !== "number") return jsonEqual(value, member);
  if (typeof member === "string") return isInteger(value) && member.codePointAt(0) === value && /^.$/su.test(member);
  return member === (isInteger(member) ? Math.trunc(value) : value);
}

export function enumFault(value: unknown, node: SchemaNode): Fault | undefined {
  if (node.enum.length === 0) return undefined;
  if (value !== null && node.enum.some((member) => isMember(value, member))) return undefined;
  const members = node.enum.map((member) => stringifyJson(member));
  return { keyword: "enum", message: `is not supported: the supported values are ${listed(members, 12)}` };
}

export function runeCount(text: string): number {
  return text.length - (text.match(/[\u{10000}-\u{10ffff}]/gu)?.length ?? 0);
}

const SIZE_KEYWORDS = {
  character: ["minLength", "maxLength"],
  item: ["minItems", "maxItems"],
  field: ["minProperties", "maxProperties"],
} as const;

export function sizeFault(size: number, unit: keyof typeof SIZE_KEYWORDS, { bounds }: SchemaNode): Fault | undefined {
  const [lower, upper] = SIZE_KEYWORDS[unit];
  const least = bounds[lower] ?? 0;
  const most = bounds[upper] ?? Infinity;
  if (size > most) return { keyword: upper, message: `must have at most ${counted(most, unit)}` };
  return size < least ? { keyword: lower, message: `must have at least ${counted(least, unit)}` } : undefined;
}

/** Only the first of length and pattern. Throws a `PatternError`. */
export function stringFault(text: string, node: SchemaNode): Fault | undefined {
  const { minLength, maxLength } = node.bounds;
  const fault = (minLength ?? maxLength) === undefined ? undefined : sizeFault(runeCount(text), "character", node);
  if (fault || node.pattern === undefined || Pattern.of(node.pattern).test(text)) return fault;
  return { keyword: "pattern", message: `must match '${node.pattern}'` };
}

export function formatFault(text: string, { format }: SchemaNode): Fault | undefined {
  return formatTest(format)?.(text) === false ? { keyword: "format", message: `must be a valid ${format}` } : undefined;
}

function isMultiple(value: number | bigint, factor: number): boolean {
  if (factor <= 0) return false;
  if (isInteger(value)) return factor >= 1 && BigInt(value) % BigInt(Math.trunc(factor)) === 0n;
  return isNearlyInteger(factor < 1 ? (1 / factor) * value : value / factor);
}

export function numberFaults(value: number | bigint, node: SchemaNode): Fault[] {
  const { minimum, maximum, multipleOf } = node.bounds;
  // For an integer, the server cuts the bound to an integer too.
  const cut = (bound: number): number => (isInteger(value) ? Math.trunc(bound) : bound);
  const faults: Fault[] = [];
  if (multipleOf !== undefined && !isMultiple(value, multipleOf)) {
    faults.push({ keyword: "multipleOf", message: `must be a multiple of ${multipleOf}` });
  }
  const above = node.source.exclusiveMinimum === true;
  if (minimum !== undefined && (above ? value <= cut(minimum) : value < cut(minimum))) {
    faults.push({ keyword: "minimum", message: `must be greater than ${above ? "" : "or equal to "}${minimum}` });
  }
  const below = node.source.exclusiveMaximum === true;
  if (maximum !== undefined && (below ? value >= cut(maximum) : value > cut(maximum))) {
    faults.push({ keyword: "maximum", message: `must be less than ${below ? "" : "or equal to "}${maximum}` });
  }
  return faults;
}
