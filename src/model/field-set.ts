import { withoutValueAt, withValueAt } from "./field-path.js";
import { isJsonObject, isList, type JsonObject, jsonEqual, objectAt, valueAt } from "./json.js";

// A field set is a `fieldsV1`: `f:name` is a map's key, `k:{…}` and `v:…` pick a list's item, and `.` is the parent.

function membersOf(fields: JsonObject): [string, JsonObject][] {
  return Object.keys(fields)
    .filter((key) => key !== ".")
    .map((key) => [key, objectAt(fields, key) ?? {}]);
}

function segmentOf(value: unknown, member: string): string | number | undefined {
  const text = member.slice("f:".length);
  if (member.startsWith("f:")) return valueAt(value, text) === undefined ? undefined : text;
  const picked: unknown = JSON.parse(text);
  const matches = (item: unknown): boolean =>
    member.startsWith("k:") && isJsonObject(picked)
      ? Object.entries(picked).every(([key, inner]) => jsonEqual(valueAt(item, key), inner))
      : jsonEqual(item, picked);
  const index = isList(value) ? value.findIndex(matches) : -1;
  return index < 0 ? undefined : index;
}

/** `value` without the fields in `dropped`, other than those that one of the sets in `held` has too. */
export function withoutFields<T>(value: T, dropped: JsonObject, held: readonly JsonObject[]): T {
  return membersOf(dropped).reduce((rest, [member, inner]) => {
    const segment = segmentOf(rest, member);
    if (segment === undefined) return rest;
    const holders = held.map((fields) => objectAt(fields, member)).filter((fields) => fields !== undefined);
    // As on the server, a field in which nobody holds anything goes whole, with the defaults that were put in it.
    if (holders.length === 0) return withoutValueAt(rest, [segment]);
    const [before, after] = [valueAt(rest, segment), withoutFields(valueAt(rest, segment), inner, holders)];
    return after === before ? rest : withValueAt(rest, [segment], after);
  }, value);
}

/** `base` with these fields as `source` has them. */
export function withFields<T>(base: T, source: unknown, fields: JsonObject): T {
  return membersOf(fields).reduce((merged, [member, inner]) => {
    const [from, to] = [segmentOf(source, member), segmentOf(merged, member)];
    if (from === undefined) return merged;
    const value = valueAt(source, from);
    if (to === undefined) return isList(merged) ? ([...merged, value] as T) : withValueAt(merged, [from], value);
    return withValueAt(
      merged,
      [to],
      Object.keys(inner).length === 0 ? value : withFields(valueAt(merged, to), value, inner),
    );
  }, base);
}
