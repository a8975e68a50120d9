import { type FieldPath, isJsonObject, isList, type JsonObject } from "./json.js";

/** `spec.containers[0].image`; a key that is not a plain word is quoted: `metadata.labels["app.kubernetes.io/name"]`. */
export function formatPath(path: FieldPath): string {
  return path
    .map((segment, position) => {
      if (typeof segment === "number") return `[${segment}]`;
      if (!/^[\w$-]+$/.test(segment)) return `[${JSON.stringify(segment)}]`;
      return position === 0 ? segment : `.${segment}`;
    })
    .join("");
}

/** The parts of a formatted path: `spec`, `ports`, `[*]`, `["a.b"]`. */
export function segmentsOf(path: string): string[] {
  return path.match(/\["(?:[^"\\]|\\.)*"\]|\[[^\]]*\]|[^.[]+/g) ?? [];
}

/** A copy with `value` at `path`, sharing all that is off the path. Missing maps are made. */
export function withValueAt<T>(root: T, path: FieldPath, value: unknown): T {
  const [segment, ...rest] = path;
  if (segment === undefined) return value as T;
  if (isList(root) && typeof segment === "number") {
    return root.map((item, index) => (index === segment ? withValueAt(item, rest, value) : item)) as T;
  }
  const map: JsonObject = isJsonObject(root) ? root : {};
  return { ...map, [segment]: withValueAt(Object.hasOwn(map, segment) ? map[segment] : undefined, rest, value) } as T;
}

/** A copy without the key or list item at `path`, sharing all that is off the path. */
export function withoutValueAt<T>(root: T, path: FieldPath): T {
  const [segment, ...rest] = path;
  if (segment === undefined) return root;
  if (isList(root)) {
    if (rest.length === 0) return root.filter((_, index) => index !== segment) as T;
    return root.map((item, index) => (index === segment ? withoutValueAt(item, rest) : item)) as T;
  }
  if (!isJsonObject(root) || !Object.hasOwn(root, segment)) return root;
  if (rest.length > 0) return { ...root, [segment]: withoutValueAt(root[segment], rest) };
  return Object.fromEntries(Object.entries(root).filter(([key]) => key !== segment)) as T;
}
