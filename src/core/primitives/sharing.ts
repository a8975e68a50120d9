import { isJsonObject, isList } from "./json.js";
import { stringifyJson } from "./json-text.js";

/** Gives one and the same copy for all equal values. */
export function newPool<T>(): (value: T) => T {
  const known = new Map<string, T>();
  return (value) => {
    const key = stringifyJson(value);
    const kept = known.get(key) ?? structuredClone(value);
    known.set(key, kept);
    return kept;
  };
}

/**
 * A copy of `value` for keeping, which shares with `earlier` every part that is the same in both, in the same order.
 * Neither may be changed afterwards.
 */
export function sharedWith(earlier: unknown, value: unknown): unknown {
  // A string that was cut from a file's text would keep the whole text in memory.
  if (typeof value === "string") return value === earlier ? earlier : structuredClone(value);
  if (earlier === undefined) return structuredClone(value);
  if (isList(value)) {
    const old = isList(earlier) ? earlier : undefined;
    const items = value.map((item, index) => sharedWith(old?.[index], item));
    return old?.length === items.length && items.every((item, index) => Object.is(item, old[index])) ? old : items;
  }
  if (!isJsonObject(value)) return value;
  const old = isJsonObject(earlier) ? earlier : undefined;
  const [keys, oldKeys] = [Object.keys(value), Object.keys(old ?? {})];
  const items = keys.map((key) => sharedWith(old && Object.hasOwn(old, key) ? old[key] : undefined, value[key]));
  const isSame =
    old !== undefined &&
    keys.length === oldKeys.length &&
    keys.every((key, index) => key === oldKeys[index] && Object.is(items[index], old[key]));
  return isSame ? old : Object.fromEntries(keys.map((key, index) => [key, items[index]]));
}
