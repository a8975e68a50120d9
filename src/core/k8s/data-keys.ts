import { stringMapAt } from "../primitives/json.js";
import { CONFIG_MAP, isKind, SECRET } from "./kinds.js";
import type { KubeObject } from "./object.js";

const DATA_FIELDS = ["data", "binaryData", "stringData"];

/** The values of a Secret or ConfigMap by key, as they are written. Empty for any other object. */
export function dataOf(object: KubeObject | undefined): Map<string, string> {
  if (!object || !isKind(object, SECRET, CONFIG_MAP)) return new Map();
  return new Map(DATA_FIELDS.flatMap((field) => Object.entries(stringMapAt(object, field))));
}

/** Gives new values to keys that the object has. */
export function withData(object: KubeObject, values: ReadonlyMap<string, string>): KubeObject {
  const changed = { ...object };
  for (const field of DATA_FIELDS) {
    const entries = Object.entries(stringMapAt(object, field));
    if (entries.some(([key]) => values.has(key)))
      changed[field] = Object.fromEntries(entries.map(([key, value]) => [key, values.get(key) ?? value]));
  }
  return changed;
}
