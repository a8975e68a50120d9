import { type FieldPath, isJsonObject, type JsonObject, jsonEqual, valueAt } from "../../primitives/json.js";
import type { ReleaseId } from "../release.js";

/** What a chart was rendered with. */
export interface ChartValues {
  /** The chart's name. */
  chart: string;
  /** The chart's. */
  appVersion?: string;
  /** What the user supplied, merged, as `helm get values` prints it. */
  supplied: JsonObject;
  /** The numbers that `--set` gave. A template sees those as integers, and a file's as floats. */
  integers: FieldPath[];
  /** The chart's own values, which `--reuse-values` carries over too. */
  defaults?: JsonObject;
  /** The digest of the source with these values. */
  digest?: string;
}

/** The revision whose values a chart was rendered with. */
export interface ValuesOrigin extends ReleaseId {
  installer: "pawl" | "helm";
  revision: number;
}

export function describeRevision({ installer, name, namespace, revision }: ValuesOrigin): string {
  return `revision ${revision} of ${installer === "helm" ? "the Helm release " : ""}${name} in ${namespace}`;
}

export function valuesLine(origin: ValuesOrigin): string {
  return `Using the values of ${describeRevision(origin)}.`;
}

/** As Helm merges two values files: maps key by key, and anything else is replaced. */
export function mergeValues(base: JsonObject, over: JsonObject): JsonObject {
  const merged = Object.entries(over).map(([key, value]): [string, unknown] => {
    const earlier = valueAt(base, key);
    return [key, isJsonObject(earlier) && isJsonObject(value) ? mergeValues(earlier, value) : value];
  });
  return { ...base, ...Object.fromEntries(merged) };
}

/** The keys of `stored` that `next` says nothing about, and that the chart's defaults would not leave as they are. */
export function droppedKeys(stored: JsonObject, next: JsonObject, defaults: unknown): FieldPath[] {
  return Object.entries(stored).flatMap(([key, value]): FieldPath[] => {
    const [given, fallback] = [valueAt(next, key), valueAt(defaults, key)];
    if (given !== undefined && !isJsonObject(given)) return [];
    if (isJsonObject(value)) return droppedKeys(value, given ?? {}, fallback).map((path) => [key, ...path]);
    return given !== undefined || jsonEqual(value, fallback ?? null) ? [] : [[key]];
  });
}
