/**
 * Objects stay plain JSON from file to server, so that no field is lost to a typed model.
 * These readers give typed access and treat a value of another type as absent.
 */

export type JsonObject = { [key: string]: unknown };

/** Map keys and list indexes, from the root of an object. */
export type FieldPath = readonly (string | number)[];

export function isJsonObject(value: unknown): value is JsonObject {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

export function isList(value: unknown): value is unknown[] {
  return Array.isArray(value);
}

export function valueAt(root: unknown, ...path: FieldPath): unknown {
  let value = root;
  for (const segment of path) {
    if (typeof value !== "object" || value === null || !Object.hasOwn(value, segment)) return undefined;
    value = (value as JsonObject)[segment];
  }
  return value;
}

export function stringAt(root: unknown, ...path: FieldPath): string | undefined {
  const value = valueAt(root, ...path);
  return typeof value === "string" ? value : undefined;
}

export function numberAt(root: unknown, ...path: FieldPath): number | undefined {
  const value = valueAt(root, ...path);
  return typeof value === "number" ? value : undefined;
}

export function booleanAt(root: unknown, ...path: FieldPath): boolean | undefined {
  const value = valueAt(root, ...path);
  return typeof value === "boolean" ? value : undefined;
}

export function objectAt(root: unknown, ...path: FieldPath): JsonObject | undefined {
  const value = valueAt(root, ...path);
  return isJsonObject(value) ? value : undefined;
}

export function listAt(root: unknown, ...path: FieldPath): unknown[] {
  const value = valueAt(root, ...path);
  return isList(value) ? value : [];
}

export function objectsAt(root: unknown, ...path: FieldPath): JsonObject[] {
  return listAt(root, ...path).filter(isJsonObject);
}

export function stringsAt(root: unknown, ...path: FieldPath): string[] {
  return listAt(root, ...path).filter((item) => typeof item === "string");
}

export function stringMapAt(root: unknown, ...path: FieldPath): Record<string, string> {
  const entries = Object.entries(objectAt(root, ...path) ?? {});
  return Object.fromEntries(entries.filter((entry): entry is [string, string] => typeof entry[1] === "string"));
}

export function jsonEqual(left: unknown, right: unknown): boolean {
  if (left === right) return true;
  if (isList(left)) {
    return isList(right) && left.length === right.length && left.every((item, i) => jsonEqual(item, right[i]));
  }
  if (!isJsonObject(left) || !isJsonObject(right)) return false;
  let unmatched = 0;
  for (const key in right) if (right[key] !== undefined) unmatched++;
  for (const key in left) {
    if (!jsonEqual(left[key], Object.hasOwn(right, key) ? right[key] : undefined)) return false;
    if (left[key] !== undefined) unmatched--;
  }
  return unmatched === 0;
}

/** Every string in a value, at any depth. */
export function stringsIn(value: unknown): string[] {
  if (typeof value === "string") return [value];
  return typeof value === "object" && value !== null ? Object.values(value).flatMap(stringsIn) : [];
}
