import { formatPath, segmentsOf } from "../primitives/index.js";
import { isJsonObject, type JsonObject, jsonEqual, objectAt, stringsAt, valueAt } from "../primitives/json.js";
import { type KeywordChange, keywordChanges } from "./keyword-changes.js";

export interface SchemaChange extends KeywordChange {
  /** Such as `spec.items[*].name`, where `[*]` is any item of a list or value of a map. Empty for the root. */
  path: string;
}

const PRESERVE = "x-kubernetes-preserve-unknown-fields";
const ANYTHING: JsonObject = { [PRESERVE]: true };
const RESOURCE_FIELDS = new Set(["apiVersion", "kind", "metadata"]);

function fieldPath(parent: string, name: string): string {
  const segment = formatPath([name]);
  return parent === "" || segment.startsWith("[") ? `${parent}${segment}` : `${parent}.${segment}`;
}

/** What governs a field that `schema` does not declare; undefined if it is pruned. */
function undeclared(schema: JsonObject): JsonObject | undefined {
  if (schema.additionalProperties === true) return {};
  return objectAt(schema, "additionalProperties") ?? (schema[PRESERVE] === true ? ANYTHING : undefined);
}

class Comparison {
  readonly changes: SchemaChange[] = [];

  schemas(before: JsonObject, after: JsonObject, path: string): void {
    if (before === after) return;
    const changes = keywordChanges(before, after, segmentsOf(path).findLast((segment) => segment !== "[*]") ?? "");
    for (const change of changes) this.changes.push({ path, ...change });
    // What lay below a value of another type is beside the point.
    if (before.type && after.type && changes.some(({ change }) => change === "type-changed")) return;
    this.#required(before, after, path);
    this.#fields(before, after, path);
    this.#values(before, after, path);
    if (isJsonObject(before.items) || isJsonObject(after.items)) {
      this.schemas(objectAt(before, "items") ?? ANYTHING, objectAt(after, "items") ?? ANYTHING, `${path}[*]`);
    }
  }

  #required(before: JsonObject, after: JsonObject, path: string): void {
    if (before.required === undefined && after.required === undefined) return;
    const was = new Set(stringsAt(before, "required"));
    const is = new Set(stringsAt(after, "required"));
    for (const name of new Set([...was, ...is])) {
      if (was.has(name) === is.has(name)) continue;
      const defaulted = valueAt(after, "properties", name, "default") != null;
      const at = fieldPath(path, name);
      if (was.has(name)) this.#add(at, "required-removed", false, "is no longer required");
      else this.#add(at, "required-added", !defaulted, `is now required${defaulted ? ", and has a default" : ""}`);
    }
  }

  #fields(before: JsonObject, after: JsonObject, path: string): void {
    if (before.properties === undefined && after.properties === undefined) return;
    const isResource = path === "" || after["x-kubernetes-embedded-resource"] === true;
    const [old, next] = [objectAt(before, "properties") ?? {}, objectAt(after, "properties") ?? {}];
    for (const name of new Set(Object.keys(old).concat(Object.keys(next)))) {
      const was = objectAt(old, name);
      const is = objectAt(next, name);
      // Most fields do not change, and an unequal pair is mostly told at once.
      if (jsonEqual(was, is)) continue;
      const at = fieldPath(path, name);
      if (isResource && RESOURCE_FIELDS.has(name)) this.#resourceField(name, was, is, at);
      else if (was && is) this.schemas(was, is, at);
      else if (was) this.#removed(was, undeclared(after), at);
      else if (is) this.#added(undeclared(before), is, at);
    }
  }

  /** These exist and have their types whether or not they are declared. */
  #resourceField(name: string, was: JsonObject | undefined, is: JsonObject | undefined, path: string): void {
    const complete = (schema: JsonObject | undefined): JsonObject => {
      if (name !== "metadata") return { type: "string", ...schema };
      const properties = {
        name: { type: "string" },
        generateName: { type: "string" },
        ...objectAt(schema, "properties"),
      };
      return { type: "object", ...schema, ...ANYTHING, properties };
    };
    this.schemas(complete(was), complete(is), path);
  }

  #removed(was: JsonObject, successor: JsonObject | undefined, path: string): void {
    const tightens = successor === undefined || isTighter(was, successor, path);
    this.#add(path, "field-removed", tightens, successor ? "is no longer declared" : "is removed, and will be pruned");
  }

  #added(predecessor: JsonObject | undefined, is: JsonObject, path: string): void {
    const tightens = predecessor !== undefined && isTighter(predecessor, is, path);
    this.#add(path, "field-added", tightens, tightens ? "is now declared, where more was allowed" : "is new");
  }

  #values(before: JsonObject, after: JsonObject, path: string): void {
    if (!before.additionalProperties && !after.additionalProperties) return;
    const was = undeclared(before);
    const is = undeclared(after);
    if (was && is) this.schemas(was, is, `${path}[*]`);
    else if (was) this.#add(`${path}[*]`, "field-removed", true, "undeclared keys will be pruned");
    else this.#add(`${path}[*]`, "field-added", false, "any key is now kept");
  }

  #add(path: string, change: SchemaChange["change"], tightens: boolean, description: string): void {
    this.changes.push({ path, change, tightens, description });
  }
}

function isTighter(before: JsonObject, after: JsonObject, path: string): boolean {
  const comparison = new Comparison();
  comparison.schemas(before, after, path);
  return comparison.changes.some(({ tightens }) => tightens);
}

/** How two `openAPIV3Schema`s differ in effect. A missing schema takes and keeps anything. */
export function compareSchemas(before: JsonObject | undefined, after: JsonObject | undefined): SchemaChange[] {
  const comparison = new Comparison();
  comparison.schemas({ type: "object", ...(before ?? ANYTHING) }, { type: "object", ...(after ?? ANYTHING) }, "");
  return comparison.changes;
}
