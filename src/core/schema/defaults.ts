import { isJsonObject, isList, type JsonObject, valueAt } from "../primitives/json.js";
import { rewriteFields, rewriteItems } from "./rewrite.js";
import type { SchemaNode } from "./schema-node.js";

function withMissingFields(object: JsonObject, node: SchemaNode): JsonObject {
  const missing = node.defaulted.filter((name) => valueAt(object, name) === undefined);
  if (missing.length === 0) return object;
  return { ...object, ...Object.fromEntries(missing.map((name) => [name, node.property(name)?.default])) };
}

/** A null that the schema does not allow takes the default. With no default a field goes, and a list item stays. */
export function applyDefaults(given: unknown, node: SchemaNode | undefined): unknown {
  if (node === undefined) return given;
  const value = given === null && !node.nullable ? node.default : given;
  if (isList(value)) return rewriteItems(value, (item) => applyDefaults(item, node.items) ?? null);
  if (!isJsonObject(value)) return value;
  return rewriteFields(withMissingFields(value, node), (field, key) => applyDefaults(field, node.field(key)));
}
