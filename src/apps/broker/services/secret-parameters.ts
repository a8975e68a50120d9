import { type JsonObject, listAt, objectAt, stringAt, valueAt } from "../../../core/primitives/json.js";

/** What a `$ref` names. One that is no plain pointer could name any part, so it stands for the whole. */
function targetOf(root: JsonObject, schema: unknown): unknown {
  const reference = stringAt(schema, "$ref");
  if (reference === undefined) return undefined;
  const [start, ...steps] = reference.split("/").map((step) => step.replaceAll("~1", "/").replaceAll("~0", "~"));
  return (start === "#" && valueAt(root, ...steps)) || root;
}

function reachable(starts: readonly unknown[], next: (schema: JsonObject) => unknown[]): unknown[] {
  const found = new Set(starts);
  for (const schema of found)
    if (typeof schema === "object" && schema !== null) for (const other of next(schema as JsonObject)) found.add(other);
  return [...found];
}

/** The schemas that describe the same value as this one does. */
function bundleObjectsOf(schema: JsonObject): unknown[] {
  return [
    ...["allOf", "anyOf", "oneOf"].flatMap((key) => listAt(schema, key)),
    ...["then", "else"].map((key) => valueAt(schema, key)),
    ...["dependencies", "dependentSchemas"].flatMap((key) => Object.values(objectAt(schema, key) ?? {})),
  ];
}

/** Whether any part of the schema that may describe this parameter, or something in it, marks a secret. */
export function marksSecret(
  root: JsonObject,
  name: string,
  patternOf: (source: string) => { test: (text: string) => boolean },
): boolean {
  const describing = reachable([root], (schema) => [targetOf(root, schema), ...bundleObjectsOf(schema)]).flatMap(
    (schema) => {
      const matching = Object.entries(objectAt(schema, "patternProperties") ?? {}).filter(([source]) =>
        patternOf(source).test(name),
      );
      const own = [valueAt(schema, "properties", name), ...matching.map(([, each]) => each)].filter(
        (each) => each !== undefined,
      );
      return own.length > 0 ? own : [valueAt(schema, "additionalProperties")];
    },
  );
  return reachable(describing, (schema) => [targetOf(root, schema), ...Object.values(schema)]).some(
    (schema) => valueAt(schema, "writeOnly") === true || valueAt(schema, "format") === "password",
  );
}
