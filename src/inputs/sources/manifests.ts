import { hookOf } from "../../core/k8s/hooks.js";
import type { KubeObject } from "../../core/k8s/object.js";
import { decodeText, formatPath, InputError } from "../../core/primitives/index.js";
import { type FieldPath, isJsonObject, isList, type JsonObject, stringAt } from "../../core/primitives/json.js";
import type { Manifest } from "../../core/release/release.js";
import type { InputFile } from "./input/files.js";
import { parseYamlDocuments, type YamlDocument } from "./yaml/documents.js";
import { newAliasBudget } from "./yaml/expand.js";

/** A document, or a part of one, in its file. */
export interface Located extends YamlDocument {
  file: string;
}

export function partOf(whole: Located, path: FieldPath, value: unknown): Located {
  const { file, lineOf, repeatAt } = whole;
  return {
    file,
    value,
    line: lineOf(path),
    lineOf: (rest) => lineOf([...path, ...rest]),
    repeatAt: repeatAt && ((rest) => repeatAt([...path, ...rest])),
  };
}

export function errorAt({ file, lineOf }: Located, path: FieldPath, message: string): InputError {
  return new InputError(message, { file, line: lineOf(path) });
}

/** Messages give a value's type and never the value, which may be secret. */
export function typeNameOf(value: unknown): string {
  if (value === null) return "null";
  if (typeof value === "object") return isList(value) ? "a list" : "a map";
  return typeof value === "bigint" ? "a number" : `a ${typeof value}`;
}

export function textAt(at: Located, path: FieldPath, value: unknown): string {
  if (value === null || value === undefined) return "";
  if (typeof value === "string") return value;
  const hint = typeof value === "object" ? "" : "; put it in quotes";
  throw errorAt(at, path, `${formatPath(path)} must be a string, not ${typeNameOf(value)}${hint}`);
}

export function mapAt(at: Located, path: FieldPath, value: unknown): JsonObject {
  if (value === null || value === undefined) return {};
  if (isJsonObject(value)) return value;
  throw errorAt(at, path, `${formatPath(path)} must be a map, not ${typeNameOf(value)}`);
}

function metadataOf(at: Located, written: unknown): KubeObject["metadata"] {
  const { name, namespace, labels, annotations, ...rest } = mapAt(at, ["metadata"], written);
  // A null label or annotation is the empty string, as Go decodes it.
  const strings = (field: string, map: unknown): JsonObject => {
    const entries = Object.entries(mapAt(at, ["metadata", field], map));
    const texts = entries.map(([key, value]) => [key, textAt(at, ["metadata", field, key], value)] as const);
    return texts.length === 0 ? {} : { [field]: Object.fromEntries(texts) };
  };
  return {
    name: textAt(at, ["metadata", "name"], name),
    ...(textAt(at, ["metadata", "namespace"], namespace) === "" ? {} : { namespace: String(namespace) }),
    ...strings("labels", labels),
    ...strings("annotations", annotations),
    ...rest,
  };
}

function checkName(at: Located, object: KubeObject): void {
  const { name, generateName } = object.metadata;
  if (name === "" && !(stringAt(object.metadata, "generateName") && hookOf(object))) {
    const hint = generateName ? "; only a hook may use generateName, since an upgrade must find the object again" : "";
    throw errorAt(at, [], `this ${object.kind} has no metadata.name${hint}`);
  }
  for (const field of ["name", "namespace"] as const) {
    if (/^\.\.?$|[/%]/.test(object.metadata[field] ?? "")) {
      throw errorAt(at, ["metadata", field], `metadata.${field} may not be . or .., nor contain / or %`);
    }
  }
}

/** Checks what identifies an object. A hook that has only `generateName` keeps an empty name until `finishRelease`. */
export function manifestOf(at: Located): Manifest {
  const { value, file, line, lineOf } = at;
  if (!isJsonObject(value)) throw errorAt(at, [], `expected a Kubernetes object, but found ${typeNameOf(value)}`);
  const [apiVersion, kind] = [textAt(at, ["apiVersion"], value.apiVersion), textAt(at, ["kind"], value.kind)];
  if (kind === "") throw errorAt(at, [], `this document has no ${apiVersion === "" ? "apiVersion and no " : ""}kind`);
  if (!/^[a-z][a-z\d-]*$/i.test(kind))
    throw errorAt(at, ["kind"], "kind must be one word in ASCII, such as Deployment");
  if (apiVersion === "") throw errorAt(at, [], `this ${kind} has no apiVersion`);
  if (!/^(?:[\w.-]+\/)?\w[\w.-]*$/.test(apiVersion)) {
    throw errorAt(at, ["apiVersion"], "apiVersion must be VERSION or GROUP/VERSION, such as v1 or apps/v1");
  }
  const object = { ...value, apiVersion, kind, metadata: metadataOf(at, value.metadata) };
  checkName(at, object);
  return { object, origin: { file, line }, lineOf };
}

/** The last of two equal keys wins, so the first object would vanish from the release, and be pruned. */
function refuseRunTogether({ file, repeatAt }: Located): void {
  const repeat = repeatAt?.([]);
  if (!repeat) return;
  throw new InputError(
    `this object has a second ${repeat.key}; if another object starts here, put --- before it (in a List, make it an item of its own), or else remove one of the two`,
    { file, line: repeat.line },
  );
}

/** The items of a `List` or a typed list, at any depth; any other document as it is. `onNullItems` is told of a bare `items:`. */
export function unlisted(at: Located, onNullItems?: (file: string) => void): Located[] {
  refuseRunTogether(at);
  const { value } = at;
  const kind = stringAt(value, "kind") ?? "";
  if (!isJsonObject(value) || !kind.endsWith("List")) return [at];
  if (!Object.hasOwn(value, "items")) {
    // A custom kind may end in "List" too, and its objects have names.
    if (kind !== "List" && (stringAt(value, "metadata", "name") || stringAt(value, "metadata", "generateName")))
      return [at];
    throw errorAt(at, [], `this ${kind} has no items; if it is meant to be empty, write items: []`);
  }
  if (value.items === null) onNullItems?.(at.file);
  const items = value.items ?? [];
  if (!isList(items)) throw errorAt(at, ["items"], `items must be a list, not ${typeNameOf(items)}`);
  // The API server leaves the type out of a typed list's items.
  const type = kind === "List" ? {} : { apiVersion: value.apiVersion, kind: kind.slice(0, -"List".length) };
  return items.flatMap((item, index) =>
    unlisted(partOf(at, ["items", index], isJsonObject(item) ? { ...type, ...item } : item), onNullItems),
  );
}

export function documentsIn(
  files: readonly InputFile[],
  budget = newAliasBudget(),
  onNullItems?: (file: string) => void,
): Located[] {
  return files.flatMap(({ file, bytes }) =>
    parseYamlDocuments(decodeText(bytes, file), file, budget).flatMap((document) =>
      unlisted({ ...document, file }, onNullItems),
    ),
  );
}
