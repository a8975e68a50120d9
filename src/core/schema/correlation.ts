import { canonicalJson } from "../primitives/index.js";
import { isJsonObject, isList, jsonEqual, valueAt } from "../primitives/json.js";
import type { SchemaNode } from "./schema-node.js";

/** The same text for values that are the same member of a set. */
export function identityOf(value: unknown): string {
  if (typeof value === "string") return `"${value}`;
  return typeof value === "object" ? canonicalJson(value) : String(value as number | bigint | boolean | undefined);
}

/** The same text for items that have the same keys in a list of type `map`. */
export function itemKeyOf(item: unknown, keys: readonly string[]): string {
  return JSON.stringify(keys.map((key) => identityOf(valueAt(item, key))));
}

/** Finds an item's former self. Only in a list of type `map` does an item have one. */
export function formerItems(oldList: unknown, node: SchemaNode): (item: unknown) => unknown {
  if (node.listType !== "map" || !isList(oldList)) return () => undefined;
  const isScalar = (value: unknown): boolean => value !== undefined && typeof value !== "object";
  const isKeyed = (item: unknown): boolean => node.listKeys.every((key) => isScalar(valueAt(item, key)));
  const byKey = new Map<string, unknown>();
  for (const item of oldList.filter(isKeyed).reverse()) byKey.set(itemKeyOf(item, node.listKeys), item);
  return (item) => byKey.get(itemKeyOf(item, node.listKeys));
}

/**
 * Whether ratcheting takes a value for unchanged. The order of a `map` list does not count. An object that holds a
 * field without a schema always counts as changed, and so does the root, whose `metadata` has such fields.
 */
export function isUnchanged(value: unknown, old: unknown, node: SchemaNode | undefined): boolean {
  if (node === undefined || old === undefined) return false;
  if (isList(value)) {
    if (node.listType !== "map" || !isList(old)) return jsonEqual(value, old);
    const former = formerItems(old, node);
    return value.length === old.length && value.every((item) => isUnchanged(item, former(item), node.items));
  }
  if (!isJsonObject(value) || !isJsonObject(old)) return value === old;
  const keys = Object.keys(value);
  return (
    keys.length === Object.keys(old).length &&
    keys.every((key) => isUnchanged(value[key], valueAt(old, key), node.field(key)))
  );
}
