import { stringifyJson } from "../../primitives/index.js";
import { isJsonObject, type JsonObject, jsonEqual, valueAt } from "../../primitives/json.js";
import { mergeValues } from "./chart-values.js";

/** One value of a values file. A list counts as one. */
export interface Leaf {
  path: string[];
  value: unknown;
}

/** A chart's defaults, and the text of its templates where that is known. */
export interface ChartOutline {
  defaults: JsonObject;
  appVersion?: string;
  text?: string;
}

function leavesIn(values: JsonObject, above: string[] = []): Leaf[] {
  return Object.entries(values).flatMap(([key, value]) =>
    isJsonObject(value) && Object.keys(value).length > 0
      ? leavesIn(value, [...above, key])
      : { path: [...above, key], value },
  );
}

/** An empty map or a null in the defaults stands for any keys. */
function declares({ defaults }: ChartOutline, path: readonly string[]): boolean {
  let level: unknown = defaults;
  for (const [depth, key] of path.entries()) {
    if (depth > 0 && (level === null || jsonEqual(level, {}))) return true;
    level = valueAt(level, key);
  }
  return level !== undefined;
}

function mentions({ text = "" }: ChartOutline, path: readonly string[]): boolean {
  return text
    .split(`Values.${path.join(".")}`)
    .slice(1)
    .some((rest) => !/^\w/.test(rest));
}

const FEWEST_COPIED = 10;

/** Whether the user's values began as a copy of the chart's `values.yaml`, so that most of them were never chosen. */
function isCopy(leaves: readonly Leaf[], { defaults }: ChartOutline): boolean {
  const copied = leaves.filter(({ path, value }) => jsonEqual(value, valueAt(defaults, ...path))).length;
  return copied >= FEWEST_COPIED && copied * 2 >= leavesIn(defaults).length;
}

/** The new chart's key with the same last name that the old one lacked, the likest first. */
export function successorKeyOf(path: readonly string[], old: ChartOutline, next: ChartOutline): string[] | undefined {
  const candidates = leavesIn(next.defaults).flatMap(({ path: other }) =>
    // A key may have moved together with the map that holds it.
    path.flatMap((_, depth) => {
      const isOpen = depth === path.length - 1 || jsonEqual(valueAt(next.defaults, ...other) ?? {}, {});
      return isOpen && other.at(-1) === path[depth] && !declares(old, other)
        ? [[...other, ...path.slice(depth + 1)]]
        : [];
    }),
  );
  const likeness = (other: string[]): number => other.filter((key) => path.includes(key)).length - other.length / 100;
  return candidates.sort((a, b) => likeness(b) - likeness(a))[0];
}

/** The values that the old chart knew and the new one seems not to. Only a rendering can tell for sure. */
export function suspectedValues(supplied: JsonObject, old: ChartOutline, next: ChartOutline): Leaf[] {
  const leaves = leavesIn(supplied);
  const isCopied = isCopy(leaves, old);
  return leaves.filter(({ path, value }) => {
    const isLost = (declares(old, path) && !declares(next, path)) || (mentions(old, path) && !mentions(next, path));
    if (!isLost || value === null) return false;
    const successor = successorKeyOf(path, old, next);
    const replacement = successor && valueAt(mergeValues(next.defaults, supplied), ...successor);
    if (successor && jsonEqual(replacement, value)) return false;
    return !jsonEqual(value, valueAt(old.defaults, ...path)) || (!isCopied && successor !== undefined);
  });
}

/** The values that name the old chart's own image or tag, where the new chart has another. */
export function pinnedImageValues(supplied: JsonObject, old: ChartOutline, next: ChartOutline): Leaf[] {
  const bare = (value: unknown): string => stringifyJson(value ?? "").replace(/^"v?|"$/g, "");
  return leavesIn(supplied).filter(({ path, value }) => {
    const isImage =
      /image$|^(?:tag|digest|sha)|tag$/i.test(path.at(-1) ?? "") ||
      (path.at(-1) === "version" && /image/i.test(path.at(-2) ?? ""));
    if (!isImage || !["string", "number"].includes(typeof value) || value === "") return false;
    const [before, after] = [old, next].map(({ defaults, appVersion }) => valueAt(defaults, ...path) || appVersion);
    return bare(value) === bare(before) && bare(value) !== bare(after);
  });
}
