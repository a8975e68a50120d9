import { type FieldPath, isJsonObject, isList, type JsonObject } from "../primitives/json.js";
import { isOmittedFromMetadata, METADATA } from "./object-meta.js";
import { rewriteFields, rewriteItems } from "./rewrite.js";
import type { SchemaNode } from "./schema-node.js";

export interface PrunedField {
  path: FieldPath;
  value: unknown;
}

class Pruner {
  readonly pruned: PrunedField[] = [];
  readonly #path: (string | number)[] = [];

  /** `keepsUnknown` passes from a list to its items, but not from an object to the fields that it declares. */
  object(object: JsonObject, node: SchemaNode | undefined, keepsUnknown: boolean, isResource: boolean): JsonObject {
    return rewriteFields(object, (value, key) => {
      if (isResource && (key === "apiVersion" || key === "kind")) return value;
      if (isResource && key === "metadata") return this.#metadata(value);
      const child = node?.field(key);
      // Under `additionalProperties: true` the keys stay, but objects below them are emptied.
      if (child || node?.source.additionalProperties != null) return this.#child(key, value, child, false);
      if (keepsUnknown) return value;
      this.pruned.push({ path: [...this.#path, key], value });
      return undefined;
    });
  }

  #metadata(metadata: unknown): unknown {
    const known = this.#child("metadata", metadata, METADATA, false) ?? {};
    if (!isJsonObject(known)) return known;
    return rewriteFields(known, (value, key) => (isOmittedFromMetadata(key, value) ? undefined : value));
  }

  #child(segment: string | number, value: unknown, node: SchemaNode | undefined, inherited: boolean): unknown {
    if (typeof value !== "object" || value === null || (inherited && node === undefined)) return value;
    const keepsUnknown = inherited || node?.preservesUnknown === true;
    this.#path.push(segment);
    const result = isList(value)
      ? rewriteItems(value, (item, index) => this.#child(index, item, node?.items, keepsUnknown))
      : this.object(value as JsonObject, node, keepsUnknown, node?.embedsResource === true);
    this.#path.pop();
    return result;
  }
}

export function pruneResource(resource: JsonObject, root: SchemaNode): { object: JsonObject; pruned: PrunedField[] } {
  const pruner = new Pruner();
  return { object: pruner.object(resource, root, root.preservesUnknown, true), pruned: pruner.pruned };
}
