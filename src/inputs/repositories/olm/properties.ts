import { InputError, parseJson, parseSemver, stringifyJson } from "../../../core/primitives/index.js";
import { isList, type JsonObject } from "../../../core/primitives/json.js";
import { Field } from "../../sources/bundle/field.js";
import type { Api, Operator, Property, Requirement, Traits } from "./catalog.js";
import { parseRange } from "./range.js";

/** An installed operator for the resolver, where no catalog has its bundle any more. Throws an `InputError`. */
export function operatorOfCsv(csv: JsonObject, packageName: string): Operator {
  const field = fieldOf(csv, `the ClusterServiceVersion of ${packageName}`);
  const [name, version] = [field.at("metadata", "name").requiredText(), field.at("spec", "version").text()];
  return { name, packageName, version, ...traitsOfCsv(field) };
}

export const OBJECT_PROPERTY = "olm.bundle.object";
/** Those that the index holds in another form, or that hold manifests and descriptions. */
const NOT_KEPT = new Set([OBJECT_PROPERTY, "olm.csv.metadata", "olm.package"]);
/** OLM's own limit. */
const MAX_CONSTRAINT_BYTES = 64 * 1024;

/** For a value that came from no text of the user's, and so has no lines. */
export function fieldOf(value: unknown, file: string, line = 1): Field {
  return new Field({ value, file, line, lineOf: () => line });
}

export function versionIn(field: Field): string {
  if (parseSemver(field.requiredText())) return field.text();
  throw field.error(`is "${field.text()}", which is not a version such as 1.2.3`);
}

function rangeIn(field: Field): string {
  const text = field.requiredText();
  try {
    parseRange(text);
    return text;
  } catch (error) {
    throw error instanceof InputError ? field.error(error.message) : error;
  }
}

function apiIn(value: Field, group = value.at("group").text()): Api {
  return { group, version: value.at("version").requiredText(), kind: value.at("kind").requiredText() };
}

function packageIn(value: Field): Requirement {
  // Each spelling is in use: in properties, in dependencies.yaml, and in OLM's manual.
  const packageName = value.at("name").text() || value.at("packageName").requiredText();
  const range = rangeIn(value.at(value.at("version").text() ? "version" : "versionRange"));
  return { type: "package", packageName, range };
}

function constraintIn(value: Field): Requirement {
  const [key, other] = (["gvk", "package", "cel", "all", "any", "not"] as const).filter(
    (each) => value.at(each).value !== undefined,
  );
  if (!key || other) throw value.error("must have exactly one of gvk, package, cel, all, any and not");
  const [body, failureMessage] = [value.at(key), value.at("failureMessage").text()];
  const common = failureMessage ? { failureMessage } : {};
  if (key === "gvk") return { ...common, type: "api", api: apiIn(body) };
  if (key === "package") return { ...common, ...packageIn(body) };
  if (key === "cel") return { ...common, type: "cel", rule: body.at("rule").requiredText() };
  return { ...common, type: key, constraints: body.at("constraints").items().map(constraintIn) };
}

function requirementIn(type: string, value: Field): Requirement | undefined {
  if (type === "olm.gvk.required") return { type: "api", api: apiIn(value) };
  if (type === "olm.package.required") return packageIn(value);
  if (type === "olm.label.required") return { type: "label", label: value.at("label").requiredText() };
  if (type !== "olm.constraint") return undefined;
  if (stringifyJson(value.map()).length > MAX_CONSTRAINT_BYTES) throw value.error("is larger than 64 KiB");
  return constraintIn(value);
}

function distinct<T>(items: readonly T[]): T[] {
  return [...new Map(items.map((item) => [stringifyJson(item), item])).values()];
}

export function mergeTraits(...parts: readonly Traits[]): Required<Traits> {
  return {
    provides: distinct(parts.flatMap((part) => part.provides)),
    requires: distinct(parts.flatMap((part) => part.requires)),
    properties: distinct(parts.flatMap((part) => part.properties ?? [])),
  };
}

/** From lists of `{type, value}`. Among dependencies, a type means what it does with `.required` among properties. */
export function traitsIn(properties: readonly Field[], dependencies: readonly Field[] = []): Required<Traits> {
  const traits = { provides: [] as Api[], requires: [] as Requirement[], properties: [] as Property[] };
  for (const item of properties) {
    const [type, value] = [item.at("type").requiredText(), item.at("value")];
    const requirement = requirementIn(type, value);
    if (requirement) traits.requires.push(requirement);
    else if (type === "olm.gvk") traits.provides.push(apiIn(value));
    else if (!NOT_KEPT.has(type)) traits.properties.push({ type, value: value.value });
  }
  for (const item of dependencies) {
    const type = item.at("type").requiredText();
    const requirement = requirementIn(type.replace(/^olm\.(?:gvk|package|label)$/, "$&.required"), item.at("value"));
    if (!requirement) throw item.at("type").error("must be olm.gvk, olm.package, olm.label or olm.constraint");
    traits.requires.push(requirement);
  }
  return mergeTraits(traits);
}

function annotatedProperties(csv: Field): Field[] {
  const annotation = csv.at("metadata", "annotations", "olm.properties");
  if (annotation.text().trim() === "") return [];
  let list: unknown;
  try {
    list = parseJson(annotation.text());
  } catch {
    list = undefined;
  }
  if (!isList(list)) throw annotation.error("must be a JSON list of {type, value}");
  return fieldOf(list, csv.origin.file, annotation.origin.line).items();
}

/** What a ClusterServiceVersion itself says that it provides and requires. */
export function traitsOfCsv(csv: Field): Required<Traits> {
  const apis = (side: string): Api[] => [
    ...csv
      .at("spec", "customresourcedefinitions", side)
      .items()
      .map((item) => apiIn(item, item.at("name").requiredText().split(".").slice(1).join("."))),
    ...csv
      .at("spec", "apiservicedefinitions", side)
      .items()
      .map((item) => apiIn(item)),
  ];
  const requires = apis("required").map((api): Requirement => ({ type: "api", api }));
  return mergeTraits({ provides: apis("owned"), requires }, traitsIn(annotatedProperties(csv)));
}
