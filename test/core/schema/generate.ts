import { isJsonObject } from "../../../src/core/primitives/json.js";
import { stringifyJson } from "../../../src/core/primitives/json-text.js";
import { FORMAT_SAMPLES } from "./format-samples.js";
import type { Random } from "./random.js";
import {
  EMBEDDED,
  INT_OR_STRING,
  keyedBy,
  list,
  localSchema,
  map,
  object,
  PRESERVE,
  probe,
  rules,
  SET,
} from "./schemas.js";

// Schemas that the server accepts, and values that mostly fit them.

const NAMES = ["a", "b", "c", "x-y", "namespace"];
const CEL_NAMES: Record<string, string> = { "x-y": "x__dash__y", namespace: "__namespace__" };
const WORDS = ["", "a", "ab", "abc", "B7", "50%", "héé", "😀😀", "abcdefgh"];
const PATTERNS = ["^[a-z]+$", "b", "^(ab)*c?$", "^\\pL*$", "[[:digit:]]", "(?i)^b", "^.{2}$"];
const INTEGERS = [-3, 0, 1, 2, 3, 4, 6, 10, 2 ** 31, 2n ** 60n + 1n];
const NUMBERS = [-1.5, 0, 0.1, 0.3, 1, 2, 2.5, 6, 1e20];
const STRAYS = [null, null, true, 1, 1.5, "a", [], [1, { z: 1 }], {}, { z: { y: null } }];

interface Place {
  depth: number;
  /** Whether a value here can have a former self, which `oldSelf` needs. */
  correlates: boolean;
}

function keywords(random: Random, choices: Record<string, readonly unknown[]>, probability = 0.2) {
  return Object.fromEntries(random.some(Object.entries(choices), probability).map(([k, v]) => [k, random.pick(v)]));
}

/** The keywords that `anyOf` and its like may hold too. */
function constraints(random: Random, schema: any, probability?: number): object {
  const limits = { minimum: [0, 1, 2], maximum: [3, 6], exclusiveMinimum: [true], exclusiveMaximum: [true] };
  const choices: Record<string, Record<string, unknown[]>> = {
    string: { minLength: [1, 2], maxLength: [2, 3, 40], pattern: PATTERNS, enum: [["a", "ab", "B7"]] },
    integer: { ...limits, multipleOf: [2, 3], enum: [[1, 2, 6]] },
    number: { ...limits, minimum: [0.1, 1], maximum: [2.5, 6], multipleOf: [0.1, 0.5, 2], enum: [[1, 2.5]] },
    array: { minItems: [1, 2], maxItems: [1, 2] },
    object: { minProperties: [1, 2], maxProperties: [2, 3] },
  };
  const found = keywords(random, choices[schema.type] ?? {}, probability);
  const required = random.some(Object.keys(schema.properties ?? {}), probability ?? 0.15);
  return required.length > 0 ? { ...found, required } : found;
}

function rulesFor(schema: any): string[] {
  if (schema["x-kubernetes-int-or-string"]) return ["type(self) == int ? self < 4 : self.endsWith('%')", "self > 1"];
  if (schema.format === "duration") return ["self < duration('1h')"];
  if (schema.format?.startsWith("date")) return ["self.getFullYear() > 2000"];
  const typed = Object.entries<any>(schema.properties ?? {}).filter(
    ([, { type, items }]) => type && !items && type !== "object",
  );
  const fields = typed.map(([name]) => `self.${CEL_NAMES[name] ?? name}`);
  const byType: Record<string, string[]> = {
    string: ["self.size() != 2"],
    integer: ["self % 2 == 0", "6 / self > 1"],
    number: ["self * 2.0 < 5.0"],
    boolean: ["self"],
    array: ["self.size() != 1"],
    object: schema.additionalProperties
      ? ["!('a' in self)", "self.size() < 2"]
      : fields.flatMap((field) => [`has(${field})`, `${field} == ${field}`, `!${field.replace(".", ".?")}.hasValue()`]),
  };
  return byType[schema.type] ?? [];
}

/** Whether CEL has a type for it. A list or a map of untyped values has none. */
function isTyped(schema: any): boolean {
  const inner = schema.items ?? schema.additionalProperties;
  return isJsonObject(inner) ? isTyped(inner) : Boolean(schema.type ?? schema["x-kubernetes-int-or-string"]);
}

function withRules(random: Random, schema: any, { correlates }: Place): object {
  if (!isTyped(schema) || schema.additionalProperties === true || !random.chance(0.35)) return schema;
  const transitions = ["self == oldSelf", { rule: "oldSelf.hasValue()", optionalOldSelf: true }];
  const chosen = random.some([...rulesFor(schema), ...(correlates ? transitions : [])], 0.4);
  return chosen.length > 0 ? { ...schema, ...rules(...chosen) } : schema;
}

function scalar(random: Random): any {
  const type = random.pick(["string", "string", "integer", "number", "boolean"]);
  if (type !== "string" || random.chance(0.7)) return { type };
  return {
    type,
    format: random.pick(random.chance(0.5) ? ["date", "date-time", "duration", "byte"] : Object.keys(FORMAT_SAMPLES)),
  };
}

function shape(random: Random, place: Place): any {
  const below = { ...place, depth: place.depth - 1 };
  const fields = (at: Place) =>
    Object.fromEntries(random.some(NAMES, 0.5).map((name) => [name, schemaFor(random, at)]));
  const leaves = [scalar, scalar, scalar, scalar, scalar, () => INT_OR_STRING, () => PRESERVE];
  // The server wants lists and maps bounded, to estimate what their rules cost.
  const branches = [
    () => object(fields(below)),
    () => object(fields(below)),
    () => object(fields(below), PRESERVE),
    () => {
      const declared = fields(below);
      const preserves = random.chance(0.5) || Object.keys(declared).length === 0;
      return object(declared, { ...EMBEDDED, ...(preserves && PRESERVE) });
    },
    () => map(schemaFor(random, below), { maxProperties: 4 }),
    () => ({ type: "object", additionalProperties: true }),
    () =>
      list(schemaFor(random, { ...below, correlates: false }), { maxItems: 4, ...(random.chance(0.1) && PRESERVE) }),
    () => list(scalar(random), { maxItems: 4, ...SET }),
    () => {
      const item = object(
        { ...fields(below), k: { type: "string" }, n: { type: "integer", default: 1 } },
        { required: ["k"] },
      );
      return list(withRules(random, item, below), { maxItems: 4, ...random.pick([keyedBy("k"), keyedBy("k", "n")]) });
    },
  ];
  return random.pick<(random: Random) => any>(place.depth > 0 && random.chance(0.75) ? branches : leaves)(random);
}

function schemaFor(random: Random, place: Place): any {
  const bare = shape(random, place);
  const schema = { ...bare, ...(!bare.format && constraints(random, bare)), ...keywords(random, { nullable: [true] }) };
  if (bare.type && random.chance(0.15)) {
    const members = random.times(2, () => constraints(random, bare, 0.4));
    Object.assign(
      schema,
      random.pick([{ allOf: members }, { anyOf: members }, { oneOf: members }, { not: members[0] }]),
    );
  }
  return withRules(random, schema, place);
}

export function valueFor(random: Random, schema: any, strays = 0.06): any {
  if (random.chance(strays) || !isJsonObject(schema)) return random.pick(STRAYS);
  return fitting(random, schema, (inner) => valueFor(random, inner, strays));
}

function fitting(random: Random, schema: any, below: (schema: any) => any): any {
  if (schema.enum && random.chance(0.7)) return random.pick(schema.enum);
  if (schema["x-kubernetes-int-or-string"]) return random.pick([1, 5, "50%", "a"]);
  if (schema.format) {
    const sample = random.pick(FORMAT_SAMPLES[schema.format]!);
    return random.chance(0.2) ? random.misspell(sample) : sample;
  }
  if (schema.type === "array") return random.times(random.below(4), () => below(schema.items));
  if (schema.type !== "object") {
    const pools: Record<string, unknown[]> = {
      string: WORDS,
      integer: INTEGERS,
      number: NUMBERS,
      boolean: [true, false],
    };
    return random.pick(pools[schema.type] ?? STRAYS);
  }
  const declared = Object.keys(schema.properties ?? {}).filter((name) =>
    random.chance(schema.required?.includes(name) ? 0.95 : 0.65),
  );
  const names = [...declared, ...random.some(["a", "b", "z"], schema.properties ? 0.1 : 0.5)];
  const value = Object.fromEntries(
    names.map((name) => [name, below(schema.properties?.[name] ?? schema.additionalProperties)]),
  );
  if (!schema["x-kubernetes-embedded-resource"]) return value;
  const metadata = keywords(random, { name: ["a", "B", "a/b"], labels: [{ a: "b" }, { a: "-" }, {}], z: [1] }, 0.4);
  return { ...value, ...keywords(random, { apiVersion: ["v1", "a/v1"], kind: ["Pod"], metadata: [metadata] }, 0.93) };
}

/** The server takes only a default that is valid and has nothing to prune, as a create and as an update. */
async function addDefaults(random: Random, schema: any): Promise<any> {
  const result = { ...schema };
  for (const key of ["items", "additionalProperties"]) {
    const keepsItems = schema["x-kubernetes-list-type"] === "map";
    if (isJsonObject(schema[key]) && !keepsItems) result[key] = await addDefaults(random, schema[key]);
  }
  for (const [name, field] of Object.entries(schema.properties ?? {})) {
    result.properties = { ...result.properties, [name]: await addDefaults(random, field) };
  }
  if (!random.chance(0.3)) return result;
  const candidate = probe({ value: valueFor(random, result, 0) });
  const local = localSchema(object({ value: result }));
  const verdicts = [
    await local.validate(candidate),
    await local.validate(candidate, { old: candidate, ratcheting: false }),
  ];
  const isValid =
    verdicts.every(({ violations }) => violations.length === 0) && local.prune(candidate).object === candidate;
  // The server holds a default to the `k8s-` formats, which it ignores in objects.
  const hasNameFormat = stringifyJson(result).includes('"format":"k8s-');
  return isValid && !hasNameFormat && candidate.value !== null ? { ...result, default: candidate.value } : result;
}

/** Each is wrapped in an object, so that its default and its rules stay out of the other cases. */
export async function generateSchemas(random: Random, count: number): Promise<Record<string, any>> {
  const schemas: Record<string, any> = {};
  for (let index = 0; index < count; index++) {
    const v = await addDefaults(random, schemaFor(random, { depth: 1 + random.below(3), correlates: true }));
    schemas[`s${index}`] = object({ v });
  }
  return schemas;
}

/** An edit as a user might make it: most of the value stays. */
export function edited(random: Random, value: any, schema: any): any {
  if (random.chance(0.12)) return valueFor(random, schema);
  if (random.chance(0.25) || typeof value !== "object" || value === null) return value;
  if (Array.isArray(value)) {
    const items = value.map((item) => edited(random, item, schema?.items));
    if (random.chance(0.15)) items.push(valueFor(random, schema?.items));
    return random.chance(0.3) ? items.reverse() : items;
  }
  const kept = Object.entries(value).filter(() => random.chance(0.95));
  const inner = (name: string) => schema?.properties?.[name] ?? schema?.additionalProperties;
  return Object.fromEntries(
    kept.map(([name, field]) => [name, inner(name) ? edited(random, field, inner(name)) : field]),
  );
}
