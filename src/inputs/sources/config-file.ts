import * as v from "valibot";
import { decodeText, InputError } from "../../core/primitives/index.js";
import { type FieldPath, isJsonObject, type JsonObject, valueAt } from "../../core/primitives/json.js";
import type { InputFile } from "./input/files.js";
import { errorAt, type Located, partOf, typeNameOf } from "./manifests.js";
import { parseYamlDocuments } from "./yaml/documents.js";

const TYPE_NAMES: Record<string, string> = {
  array: "a list",
  boolean: "true or false",
  custom: "a map",
  number: "a number",
  string: "a string",
};

/** Valibot takes a list for an object, and drops keys such as `constructor` from one. */
export const anyMap = v.custom<JsonObject>(isJsonObject);
export const requiredText = v.pipe(v.string(), v.nonEmpty("is missing"));
export const optionalText = optional(
  v.pipe(
    v.string(),
    v.transform((text) => text || undefined),
  ),
);

/** A null counts as absent, since that is what a key with no value holds. */
export function optional<S extends v.GenericSchema>(schema: S): v.GenericSchema<unknown, v.InferOutput<S> | undefined> {
  return v.nullish(schema, () => undefined);
}

/** A map that may have no other keys, since a misspelt one would be silently ignored. */
export function strictMap<E extends v.ObjectEntries>(
  entries: E,
): v.GenericSchema<unknown, v.InferOutput<v.StrictObjectSchema<E, undefined>>> {
  const known = Object.keys(entries).join(", ");
  const explain = ({ expected }: v.StrictObjectIssue): string =>
    expected === "never" ? `has no meaning here; the keys are ${known}` : "is missing";
  return v.pipe(anyMap, v.strictObject(entries, explain));
}

/** A list of at least one map, in which no two have the same value for any of these keys. */
export function listOf<T extends object>(
  item: v.GenericSchema<unknown, T>,
  ...keys: (keyof T & string)[]
): v.GenericSchema<unknown, T[]> {
  const repeatIn = (items: T[]): string | undefined =>
    keys
      .flatMap((key) => items.map((each) => `the ${key} ${String(each[key])}`))
      .find((text, index, all) => all.indexOf(text) < index);
  return v.pipe(
    v.array(item),
    v.nonEmpty("must be a list with at least one item"),
    v.check(
      (items) => !repeatIn(items),
      ({ input }) => `has two items with ${repeatIn(input)}`,
    ),
  );
}

/** It gives a value's type and never the value, which may be secret. */
function explainType({ type, input }: v.BaseIssue<unknown>): string {
  if (input === undefined || input === null) return "is missing";
  const hint = type === "string" && typeof input !== "object" ? "; put it in quotes" : "";
  return `must be ${TYPE_NAMES[type] ?? "a map"}, not ${typeNameOf(input)}${hint}`;
}

function pathOf({ path }: v.BaseIssue<unknown>): FieldPath {
  return path?.map(({ key }) => (typeof key === "number" ? key : String(key))) ?? [];
}

export function partAt(whole: Located, ...path: FieldPath): Located {
  return partOf(whole, path, valueAt(whole.value, ...path) ?? undefined);
}

/** Throws the first problem, with its line. A schema's messages follow the name of the field. */
export function validated<T>(at: Located, schema: v.GenericSchema<unknown, T>): T {
  const { success, output, issues } = v.safeParse(schema, at.value, { message: explainType });
  if (success) return output;
  // A misspelt key also makes the right one missing.
  const unknownKey = issues.find(({ expected }) => expected === "never");
  const path = pathOf(unknownKey ?? issues[0]);
  const [parent, key = "this"] = [path.at(-2), path.at(-1)];
  const name = typeof key === "number" ? `item ${key + 1} of ${parent ?? "the list"}` : key;
  throw errorAt(at, path, unknownKey ? `"${name}" ${unknownKey.message}` : `${name} ${issues[0].message}`);
}

/** The one map that a file holds. `what` names the sort of file. */
export function parseConfig(text: string, file: string, what: string): Located {
  const [document, extra] = parseYamlDocuments(text, file);
  if (!document) throw new InputError(`${file} is empty`);
  if (extra) throw new InputError(`${what} holds one document`, { file, line: extra.line });
  const at = { ...document, file };
  if (!isJsonObject(at.value)) throw errorAt(at, [], `expected a map, but found ${typeNameOf(at.value)}`);
  return at;
}

export function configIn({ file, bytes }: InputFile, what: string): Located {
  return parseConfig(decodeText(bytes, file), file, what);
}

/** It comes before the schema, since a later format may have other keys. */
export function checkFormat(at: Located, what: string, known: number): void {
  const format = valueAt(at.value, "format");
  if (format === known) return;
  if (format === String(known)) throw errorAt(at, ["format"], "format must be a number; take its quotes away");
  if (Number(format) > known) throw errorAt(at, ["format"], `this pawl reads format ${known}; use a newer pawl`);
  throw errorAt(at, ["format"], `${what} starts with "format: ${known}"`);
}
