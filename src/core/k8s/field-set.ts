import { withoutValueAt, withValueAt } from "../primitives/index.js";
import { isJsonObject, isList, type JsonObject, jsonEqual, objectAt, valueAt } from "../primitives/json.js";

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

/** A manifest may leave a part of an item's key to its default, such as a port's protocol. */
function memberIn(value: unknown, member: string): unknown {
  const picked: unknown = member.startsWith("k:") ? JSON.parse(member.slice("k:".length)) : undefined;
  const fits = (item: unknown): boolean =>
    Object.entries(objectAt(picked) ?? {}).every(([key, inner]) => jsonEqual(valueAt(item, key) ?? inner, inner));
  const segment = segmentOf(value, member);
  if (segment !== undefined) return valueAt(value, segment);
  return picked && isList(value) ? value.find(fits) : undefined;
}

/** The part of a field set that `manifest` sets: with `live`, only where that has the same value. */
export function fieldsSetBy(fields: JsonObject, manifest: unknown, live?: unknown): JsonObject {
  const members = membersOf(fields).flatMap(([member, inner]): [string, JsonObject][] => {
    const [wanted, actual] = [memberIn(manifest, member), memberIn(live, member)];
    if (wanted === undefined || wanted === null) return [];
    if (membersOf(inner).length === 0) return live === undefined || jsonEqual(wanted, actual) ? [[member, {}]] : [];
    const set = fieldsSetBy(inner, wanted, actual);
    // An apply holds a list's item itself, and of a map only the keys.
    if (member.startsWith("k:")) return [[member, { ".": {}, ...set }]];
    return Object.keys(set).length > 0 ? [[member, set]] : [];
  });
  return Object.fromEntries(members);
}

/** A field set without the members of another. A list's item goes whole, since a default left in it would keep it. */
export function withoutMembers(fields: JsonObject, dropped: JsonObject): JsonObject {
  const members = membersOf(fields).flatMap(([member, inner]): [string, JsonObject][] => {
    const below = objectAt(dropped, member);
    if (!below) return [[member, inner]];
    const rest = member.startsWith("f:") ? withoutMembers(inner, below) : {};
    return Object.keys(rest).length > 0 ? [[member, rest]] : [];
  });
  return Object.fromEntries(members);
}
