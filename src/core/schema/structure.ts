import { type FieldPath, isJsonObject, isList, type JsonObject, valueAt } from "../primitives/json.js";
import { formerItems, identityOf, itemKeyOf } from "./correlation.js";
import type { SchemaNode } from "./schema-node.js";
import type { Violation } from "./validation.js";

/** A value that has a schema, with its former self if it has one. */
export interface Site<Value = unknown> {
  value: Value;
  old: unknown;
  node: SchemaNode;
  parent: Site | undefined;
  segment: string | number;
}

/** The places where the `x-kubernetes-*` extensions have a say. */
export interface Structure {
  /** The root first. */
  resources: Site<JsonObject>[];
  keyedLists: Site<unknown[]>[];
  ruled: Site[];
}

export function pathOf(site: Site): FieldPath {
  return site.parent ? [...pathOf(site.parent), site.segment] : [];
}

function survey(site: Site, found: Structure): void {
  const { value, old, node } = site;
  if (value === null || value === undefined) return;
  if (node.rules.length > 0) found.ruled.push(site);
  if (isJsonObject(value)) {
    if (node.embedsResource || !site.parent) found.resources.push({ ...site, value });
    for (const segment of Object.keys(value)) {
      const child = node.field(segment);
      const former = old === undefined ? undefined : valueAt(old, segment);
      if (child) survey({ value: value[segment], old: former, node: child, parent: site, segment }, found);
    }
  } else if (isList(value) && node.items) {
    if (node.listType === "set" || node.listType === "map") found.keyedLists.push({ ...site, value });
    const former = formerItems(old, node);
    for (const [segment, item] of value.entries()) {
      survey({ value: item, old: former(item), node: node.items, parent: site, segment }, found);
    }
  }
}

export function structureOf(value: JsonObject, old: JsonObject | undefined, node: SchemaNode): Structure {
  const found: Structure = { resources: [], keyedLists: [], ruled: [] };
  survey({ value, old, node, parent: undefined, segment: "" }, found);
  return found;
}

/** Like the server, names only the first repeat of each item. */
export function duplicatesIn(site: Site<unknown[]>): Violation[] {
  const { listType, listKeys } = site.node;
  const isMap = listType === "map";
  const at = (index: number, message: string): Violation => ({
    path: [...pathOf(site), index],
    message,
    value: site.value[index],
    keyword: "x-kubernetes-list-type",
  });
  const stray = isMap ? site.value.findIndex((item) => item !== null && !isJsonObject(item)) : -1;
  if (stray >= 0) return [at(stray, "must be an object in a list of type map")];
  const counts = new Map<string, number>();
  return site.value.flatMap((item, index) => {
    const identity = isMap ? itemKeyOf(item, listKeys) : identityOf(item);
    const earlier = counts.get(identity) ?? 0;
    counts.set(identity, earlier + 1);
    if (earlier !== 1) return [];
    return [at(index, isMap ? `has the same ${listKeys.join(" and ")} as an earlier item` : "is a duplicate in a set")];
  });
}
