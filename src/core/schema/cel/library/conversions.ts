import { Boxed, fail, kindOf, meter, type Value } from "../values.js";
import { formatDouble, int, uint } from "./numbers.js";
import { type Overload, overload } from "./overload.js";

const TYPE_NAMES = new Map([
  ...["bool", "bytes", "double", "int", "list", "map", "string", "type", "uint"].map((name) => [name, name] as const),
  ["null_type", "null"],
  ["optional_type", "optional"],
  ["google.protobuf.Duration", "duration"],
  ["google.protobuf.Timestamp", "timestamp"],
]);

export function typeNamed(name: string): Value | undefined {
  const kind = TYPE_NAMES.get(name);
  return kind === undefined ? undefined : new Boxed("type", kind);
}

function unconvertible(type: string): never {
  return fail(`type conversion error from 'string' to '${type}'`);
}

function integerIn(text: string, syntax: RegExp): bigint {
  return syntax.test(text) ? BigInt(text) : unconvertible("int");
}

function truncated(value: number, above: number): bigint {
  return Number.isFinite(value) && value > above ? BigInt(Math.trunc(value)) : fail("integer overflow");
}

function doubleIn(written: string): number {
  const text = written.replace(/(?<=\d)_(?=\d)/g, "");
  if (/^nan$/i.test(text)) return NaN;
  if (/^[+-]?inf(inity)?$/i.test(text)) return text.startsWith("-") ? -Infinity : Infinity;
  const isNumber = /^[+-]?(\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?$/i.test(text) && Number.isFinite(Number(text));
  return isNumber ? Number(text) : unconvertible("double");
}

function boolIn(text: string): boolean {
  if (/^(1|t|T|true|True|TRUE)$/.test(text)) return true;
  return /^(0|f|F|false|False|FALSE)$/.test(text) ? false : unconvertible("bool");
}

function textIn(bytes: Uint8Array): string {
  const text = Buffer.from(bytes).toString();
  return Buffer.from(text).equals(bytes) ? text : fail("invalid UTF-8 in bytes, cannot convert to string");
}

export const CONVERSIONS: Overload[] = [
  overload("type", ["any"], (value) => new Boxed("type", kindOf(value))),
  overload("dyn", ["any"], (value) => {
    meter.sawDynamic = true;
    return value;
  }),
  overload("int", ["int"], int),
  overload("int", ["uint"], int),
  overload("int", ["double"], (value) => int(truncated(value, -(2 ** 63)))),
  overload("int", ["string"], (text) => int(integerIn(text, /^[+-]?\d+$/))),
  overload("uint", ["int"], uint),
  overload("uint", ["uint"], uint),
  overload("uint", ["double"], (value) => uint(truncated(value, -Number.MIN_VALUE))),
  overload("uint", ["string"], (text) => uint(integerIn(text, /^\d+$/))),
  ...(["int", "uint", "double"] as const).map((kind) => overload("double", [kind], Number)),
  overload("double", ["string"], doubleIn),
  overload("bool", ["bool"], Boolean),
  overload("bool", ["string"], boolIn),
  overload("bytes", ["bytes"], (bytes) => bytes),
  overload("bytes", ["string"], (text) => Buffer.from(text)),
  ...(["string", "bool", "int", "uint"] as const).map((kind) => overload("string", [kind], String)),
  overload("string", ["double"], formatDouble),
  overload("string", ["bytes"], textIn),
];
