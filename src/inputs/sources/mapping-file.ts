import { InputError } from "../../core/primitives/errors.js";
import { type FieldPath, isJsonObject, isList, type JsonObject } from "../../core/primitives/json.js";
import { decodeText } from "../../core/primitives/text.js";
import type { Edit, Mapping, PathPattern } from "../../core/release/mapping.js";
import { readInputFile } from "./input/files.js";
import { errorAt, type Located, mapAt, textAt, typeNameOf } from "./manifests.js";
import { parseYamlDocuments } from "./yaml/documents.js";

const FORMAT = 1;
const OPERATIONS = { set: ["value", "keepExisting"], move: ["to"], remove: [] } as const;
const SEGMENT = /(?:^|\.)([^.[\]\s"*/$][^.[\]\s"*]*|\$[\w$-]+)|\[(\d+)\]|\[(\*)\]|\[("(?:[^"\\]|\\.)*")\]/y;

/** `spec.ports[*].name`, `metadata.labels["a.b/c"]`. Undefined if it is no such path. */
export function parsePathPattern(written: string): PathPattern | undefined {
  const text = written.replace(/^\./, "");
  const path: PathPattern[number][] = [];
  for (SEGMENT.lastIndex = 0; SEGMENT.lastIndex < text.length; ) {
    const match = SEGMENT.exec(text);
    if (!match) return undefined;
    const [, key, index, , quoted] = match;
    path.push(key ?? quoted?.slice(1, -1).replace(/\\(.)/g, "$1") ?? (index === undefined ? null : Number(index)));
  }
  return typeof path[0] === "string" ? path : undefined;
}

function refuseOtherKeys(at: Located, path: FieldPath, map: JsonObject, known: readonly string[]): void {
  const other = Object.keys(map).find((key) => !known.includes(key));
  if (other !== undefined)
    throw errorAt(at, [...path, other], `"${other}" has no meaning here; the keys are ${known.join(", ")}`);
}

function patternAt(at: Located, path: FieldPath, value: unknown): PathPattern {
  const text = textAt(at, path, value);
  const pattern = parsePathPattern(text);
  if (!pattern)
    throw errorAt(at, path, `${path.at(-1)} needs a field's path, such as spec.image or spec.ports[*].name`);
  const [root, field] = pattern;
  const isIdentity =
    root === "metadata"
      ? pattern.length < 3 || (field !== "labels" && field !== "annotations")
      : root === "apiVersion" || root === "kind";
  if (isIdentity)
    throw errorAt(at, path, `${text} cannot be mapped; of an object's metadata, only a label or an annotation can`);
  if (root === "metadata" && pattern.length > 3)
    throw errorAt(
      at,
      path,
      `write a key that has dots in brackets: metadata.${field}["${pattern.slice(2).join(".")}"]`,
    );
  return pattern;
}

function wildcardsIn(pattern: PathPattern): number {
  return pattern.filter((segment) => segment === null).length;
}

function editAt(at: Located, where: FieldPath, value: unknown): Edit {
  const step = mapAt(at, where, value);
  const [op, ...more] = (["set", "move", "remove"] as const).filter((name) => name in step);
  if (!op || more.length > 0) throw errorAt(at, where, "a step has exactly one of set, move and remove");
  refuseOtherKeys(at, where, step, [op, ...OPERATIONS[op]]);
  const path = patternAt(at, [...where, op], step[op]);
  if (op === "remove") return { op, path };
  if (op === "move") {
    const to = patternAt(at, [...where, "to"], step.to);
    if (wildcardsIn(to) !== wildcardsIn(path))
      throw errorAt(at, [...where, "to"], "move and to need the same number of [*]");
    return { op, path, to };
  }
  const { keepExisting = false } = step;
  if (step.value === undefined || step.value === null) throw errorAt(at, where, "set needs a value");
  if (typeof keepExisting !== "boolean") throw errorAt(at, [...where, "keepExisting"], "keepExisting is true or false");
  return { op, path, value: step.value, keepExisting };
}

function listIn(at: Located, path: FieldPath, value: unknown): unknown[] {
  if (isList(value) && value.length > 0) return value;
  throw errorAt(at, path, `${path.at(-1)} must be a list with at least one item`);
}

function mappingIn(at: Located): Mapping {
  const { value } = at;
  if (!isJsonObject(value))
    throw errorAt(at, [], `expected a map with format and conversions, but found ${typeNameOf(value)}`);
  if (value.format !== FORMAT) {
    const isNewer = typeof value.format === "number" && value.format > FORMAT;
    throw errorAt(
      at,
      ["format"],
      isNewer ? `this pawl reads format ${FORMAT}; use a newer pawl` : `a mapping starts with "format: ${FORMAT}"`,
    );
  }
  refuseOtherKeys(at, [], value, ["format", "conversions"]);
  const mapping = new Map<string, Edit[]>();
  for (const [index, item] of listIn(at, ["conversions"], value.conversions).entries()) {
    const where = ["conversions", index];
    const conversion = mapAt(at, where, item);
    refuseOtherKeys(at, where, conversion, ["crd", "steps"]);
    const crd = textAt(at, [...where, "crd"], conversion.crd);
    if (crd === "") throw errorAt(at, where, "a conversion needs crd, the name of a CRD");
    if (mapping.has(crd)) throw errorAt(at, [...where, "crd"], `${crd} has two conversions; put its steps in one`);
    const steps = listIn(at, [...where, "steps"], conversion.steps);
    mapping.set(
      crd,
      steps.map((step, position) => editAt(at, [...where, "steps", position], step)),
    );
  }
  return mapping;
}

/** Reads a `--convert` file. */
export async function readMapping(file: string): Promise<Mapping> {
  return parseMapping(decodeText((await readInputFile(file)).bytes, file), file);
}

/** `file` is what messages call the text. */
export function parseMapping(text: string, file: string): Mapping {
  const [document, extra] = parseYamlDocuments(text, file);
  if (!document) throw new InputError(`${file} is empty; a mapping has format and conversions`);
  if (extra)
    throw new InputError("a mapping is one document; list every CRD under conversions", { file, line: extra.line });
  return mappingIn({ ...document, file });
}
