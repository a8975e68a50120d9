import { randomUUID } from "node:crypto";
import { FAILSAFE_SCHEMA, Type } from "js-yaml";

// kubectl reads YAML 1.1 with Go's number syntax, and leaves timestamps, `12:30:45` and `=` as strings.

const TRUE = new Set(["y", "Y", "yes", "Yes", "YES", "on", "On", "ON", "true", "True", "TRUE"]);
const FALSE = new Set(["n", "N", "no", "No", "NO", "off", "Off", "OFF", "false", "False", "FALSE"]);
const NULL = new Set([null, "", "~", "null", "Null", "NULL"]);
const INTEGER = /^([-+]?)(0[xX][\da-fA-F]+|0[bB][01]+|0[oO]?[0-7]+|0|[1-9]\d*)$/;
const FLOAT = /^[-+]?(?:\.\d+|\d+(?:\.\d*)?)(?:[eE][-+]?\d+)?$/;
const NOT_FINITE = /^(?:[-+]?\.(?:inf|Inf|INF)|\.(?:nan|NaN|NAN))$/;

function integerOf(digits: string): number | bigint | undefined {
  const [, sign, magnitude] = INTEGER.exec(digits) ?? [];
  if (magnitude === undefined || magnitude.length > 100) return undefined;
  const value = BigInt(magnitude.replace(/^0(?=\d)/, "0o")) * (sign === "-" ? -1n : 1n);
  if (BigInt.asIntN(64, value) === value) return Number.isSafeInteger(Number(value)) ? Number(value) : value;
  return BigInt.asUintN(64, value) === value ? Number(value) : undefined;
}

function numberOf(text: string | null): number | bigint | undefined {
  if (text === null || !/^(?:[-+\d]|\.[^_])/.test(text)) return undefined;
  if (NOT_FINITE.test(text)) return Number.NaN;
  const digits = text.replaceAll("_", "");
  const integer = integerOf(digits);
  if (integer !== undefined) return integer;
  // Adding zero turns -0 into 0, as the trip through JSON does.
  return FLOAT.test(digits) && Number.isFinite(Number(digits)) ? Number(digits) + 0 : undefined;
}

function scalar(name: string, resolve: (text: string) => boolean, construct: (text: string) => unknown): Type {
  return new Type(`tag:yaml.org,2002:${name}`, { kind: "scalar", resolve, construct });
}

// js-yaml lets a map's own keys win over a later `<<`; kubectl does not. So each `<<` is read as a key of its own,
// which `expand` merges in order.
const MERGE_PREFIX = `<<${randomUUID()}`;
let merges = 0;

export function isMergeKey(key: string): boolean {
  return key.startsWith(MERGE_PREFIX);
}

const isNumber = (text: string): boolean => numberOf(text) !== undefined;

/** Any other tag, such as Ansible's `!vault`, is ignored. */
const otherTags = (["scalar", "sequence", "mapping"] as const).map(
  (kind) => new Type("", { kind, multi: true, construct: (value: unknown) => value ?? "" }),
);

export const KUBECTL_SCHEMA = FAILSAFE_SCHEMA.extend({
  implicit: [
    scalar(
      "null",
      (text) => NULL.has(text),
      () => null,
    ),
    scalar(
      "bool",
      (text) => TRUE.has(text) || FALSE.has(text),
      (text) => TRUE.has(text),
    ),
    scalar("float", isNumber, numberOf),
    scalar(
      "ordered-merge",
      (text) => text === "<<",
      () => `${MERGE_PREFIX}${merges++}`,
    ),
  ],
  explicit: [
    scalar("int", isNumber, numberOf),
    scalar(
      "binary",
      (text) => /^[\w+/=\s]*$/.test(text),
      (text) => Buffer.from(text ?? "", "base64").toString(),
    ),
    ...otherTags,
  ],
});
