import { DEFAULT_SCHEMA, dump, Type } from "js-yaml";
import { HIDDEN } from "../../../core/k8s/secrets.js";
import { decodeText, stringifyJson } from "../../../core/primitives/index.js";
import { isJsonObject, isList, type JsonObject, valueAt } from "../../../core/primitives/json.js";
import { type ChartValues, mergeValues } from "../../../core/release/values/chart-values.js";
import { readInputFile } from "../input/files.js";
import { readUnlessFolder } from "../input/location.js";
import { errorAt, typeNameOf } from "../manifests.js";
import type { SourceOptions } from "../source.js";
import { parseYamlDocuments } from "../yaml/documents.js";
import { assignmentsIn, integerFlag, withAssignment, withJsonFlag } from "./assignments.js";

const LONG_INTEGER = new Type("tag:pawl.dev:long", {
  kind: "scalar",
  resolve: () => false,
  predicate: (value) => typeof value === "bigint",
  represent: String,
});

/** A values file that Helm reads back as these values. */
export function valuesYaml(values: JsonObject): string {
  const schema = DEFAULT_SCHEMA.extend({ implicit: [LONG_INTEGER] });
  return dump(values, { schema, noRefs: true, sortKeys: true, lineWidth: -1 }).trimEnd();
}

/** What the user gives a chart. Files are read once, since one may be a pipe or a URL. */
export interface Values {
  files: { file?: string; text: string; documents: unknown[] }[];
  set: readonly string[];
  setString: readonly string[];
}

const SENSITIVE_KEY = /pass|secret|token|key|credential|auth/i;
/** Hiding every `true` and `web` would garble a message, so a short value is hidden only under a telling key. */
const SHORTEST_HIDDEN = { anywhere: 6, underSensitiveKey: 3 };

export function mapsInValuesFile(text: string, file: string): JsonObject[] {
  return parseYamlDocuments(text, file).map((document) => {
    if (isJsonObject(document.value)) return document.value;
    throw errorAt({ ...document, file }, [], `a values file must hold a map, not ${typeNameOf(document.value)}`);
  });
}

async function readValuesFile(location: string, options: SourceOptions): Promise<Values["files"][number]> {
  const { file, bytes } = (await readUnlessFolder(location, options)) ?? (await readInputFile(location));
  const text = decodeText(bytes, file);
  return { file, text, documents: mapsInValuesFile(text, file) };
}

export async function readValues(options: SourceOptions): Promise<Values> {
  const files: Values["files"] = [];
  for (const location of options.valuesFiles ?? []) files.push(await readValuesFile(location, options));
  if (options.values) files.push({ text: stringifyJson(options.values), documents: [options.values] });
  const asFlags = { files, set: options.setValues ?? [], setString: options.setStringValues ?? [] };
  const { setJsonValues = [], setFileValues = [] } = options;
  if (setJsonValues.length + setFileValues.length === 0) return asFlags;
  // Helm's order is the files, --set-json, --set, --set-string and --set-file.
  const json = setJsonValues.reduce(withJsonFlag, mergedValues({ files, set: [], setString: [] }).supplied);
  const merged = mergedValues({ ...asFlags, files: [{ text: "", documents: [json] }] });
  let { supplied } = merged;
  for (const { path, value } of setFileValues.flatMap((flag) => assignmentsIn(flag, "text"))) {
    const texts = await Promise.all([value].flat().map((location) => readText(String(location), options)));
    supplied = withAssignment(supplied, { path, value: isList(value) ? texts : texts[0] }) as JsonObject;
  }
  return flagsFor({ ...merged, supplied });
}

async function readText(location: string, options: SourceOptions): Promise<string> {
  const { bytes } = (await readUnlessFolder(location, options)) ?? (await readInputFile(location));
  return Buffer.from(bytes).toString();
}

const isInteger = (value: unknown): boolean => Number.isInteger(value) || typeof value === "bigint";

/** As Helm merges them: the files in order, then every `--set`, then every `--set-string`. */
export function mergedValues({ files, set, setString }: Values): Pick<ChartValues, "supplied" | "integers"> {
  const assignments = [
    ...set.flatMap((flag) => assignmentsIn(flag, "typed")),
    ...setString.flatMap((flag) => assignmentsIn(flag, "text")),
  ];
  const fromFiles = files.flatMap(({ documents }) => documents.filter(isJsonObject)).reduce(mergeValues, {});
  const supplied = assignments.reduce<unknown>(withAssignment, fromFiles) as JsonObject;
  const integers = assignments
    .flatMap(({ path, value }) => (isList(value) ? value.map((_, index) => [...path, index]) : [path]))
    .filter((path) => isInteger(valueAt(supplied, ...path)));
  return { supplied, integers };
}

/** What gives a chart these values again. */
export function flagsFor({ supplied, integers }: Pick<ChartValues, "supplied" | "integers">): Values {
  const set = integers.flatMap((path) => {
    const value = valueAt(supplied, ...path);
    return isInteger(value) ? integerFlag(path, value) : [];
  });
  return { files: [{ text: stringifyJson(supplied), documents: [supplied] }], set, setString: [] };
}

function textsIn(value: unknown, path: string): string[] {
  if (isList(value)) return value.flatMap((item) => textsIn(item, path));
  if (isJsonObject(value)) return Object.entries(value).flatMap(([key, item]) => textsIn(item, `${path}.${key}`));
  if (typeof value !== "string" && typeof value !== "number" && typeof value !== "bigint") return [];
  const shortest = SENSITIVE_KEY.test(path) ? SHORTEST_HIDDEN.underSensitiveKey : SHORTEST_HIDDEN.anywhere;
  const text = String(value);
  const forms = [...text.split("\n"), JSON.stringify(text).slice(1, -1), Buffer.from(text).toString("base64")];
  return text.length < shortest ? [] : forms.map((form) => form.trim()).filter((form) => form.length >= shortest);
}

/** Hides the user's values in what helm says, since any of them may be bound for a Secret. */
export function withValuesHidden(text: string, { files, set, setString }: Values, chartName = ""): string {
  const assignments = [...set, ...setString].flatMap((flag) => flag.split(/(?<!\\),(?![^{]*\})/));
  const assigned = assignments.flatMap((assignment) => {
    const [key = "", ...rest] = assignment.replace(/\\(.)/g, "$1").split("=");
    const value = rest.join("=");
    return textsIn([value, ...(/^\{(.*)\}$/.exec(value)?.[1]?.split(",") ?? [])], key);
  });
  return [...assigned, ...files.flatMap(({ documents }) => textsIn(documents, ""))]
    .filter((value) => !chartName.includes(value))
    .sort((a, b) => b.length - a.length)
    .reduce((result, value) => result.replaceAll(value, HIDDEN), text);
}
