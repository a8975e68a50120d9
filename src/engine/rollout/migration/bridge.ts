import type { CrdShape } from "../../../core/k8s/crd.js";
import type { KubeObject } from "../../../core/k8s/object.js";
import { digestOf } from "../../../core/primitives/digest.js";
import {
  booleanAt,
  type JsonObject,
  jsonEqual,
  objectAt,
  objectsAt,
  stringAt,
  stringsAt,
} from "../../../core/primitives/json.js";

const KEEPS_UNKNOWN = "x-kubernetes-preserve-unknown-fields";
const MAP_KEYS = "x-kubernetes-list-map-keys";
const ANYTHING = { [KEEPS_UNKNOWN]: true, nullable: true };
/** The server keeps these whatever the schema says, and allows few words about them. */
const IMPLICIT = ["apiVersion", "kind", "metadata"];
const NOTICE = "pawl is moving the objects to this version, whose final schema has the digest";

/** An `old` version goes on filling in its defaults. The `new` one fills in none that could stand in a move's way. */
type Role = "old" | "new";

/** Descriptions are most of a large CRD, and one with several versions has to fit in a request. */
function withoutDescriptions(described: JsonObject): JsonObject {
  const { description: _, ...schema } = described;
  for (const key of ["items", "additionalProperties"]) {
    const inner = objectAt(schema, key);
    if (inner) schema[key] = withoutDescriptions(inner);
  }
  const properties = Object.entries(objectAt(schema, "properties") ?? {}).map(([name, inner]) => [
    name,
    withoutDescriptions(objectAt(inner) ?? {}),
  ]);
  return properties.length > 0 ? { ...schema, properties: Object.fromEntries(properties) } : schema;
}

function widenedMap(own: JsonObject, other: JsonObject, role: Role, skipped: readonly string[] = []): JsonObject {
  const names = Object.keys({ ...objectAt(own, "properties"), ...objectAt(other, "properties") });
  const properties = names
    .filter((name) => !skipped.includes(name))
    .map((name) => [name, widened(objectAt(own, "properties", name), objectAt(other, "properties", name), role)]);
  const keepsUnknown = [own, other].some((schema) => booleanAt(schema, KEEPS_UNKNOWN) || schema.additionalProperties);
  return { type: "object", properties: Object.fromEntries(properties), ...(keepsUnknown && { [KEEPS_UNKNOWN]: true }) };
}

function widenedList(own: JsonObject, other: JsonObject, role: Role): JsonObject {
  const items = widened(objectAt(own, "items"), objectAt(other, "items"), role);
  const keys = stringsAt(own, MAP_KEYS);
  const staysKeyed =
    keys.length > 0 &&
    jsonEqual(keys, other[MAP_KEYS]) &&
    keys.every((key) => objectAt(items, "properties", key)?.type !== undefined);
  if (!staysKeyed) return { type: "array", items };
  // As an atomic list, it would make the server forget who manages which item.
  const required = keys.filter((key) => objectAt(items, "properties", key)?.default === undefined);
  const keyed = { "x-kubernetes-list-type": "map", [MAP_KEYS]: keys };
  return { type: "array", ...keyed, items: { ...items, nullable: undefined, required } };
}

function shapeOfBoth(own: JsonObject, other: JsonObject, role: Role): JsonObject {
  const isOpen = [own, other].some(
    (schema) => schema.additionalProperties || schema[KEEPS_UNKNOWN] || schema["x-kubernetes-embedded-resource"],
  );
  if (own.type !== other.type || own.type === undefined || isOpen) return ANYTHING;
  const nullable = booleanAt(own, "nullable") || booleanAt(other, "nullable") || undefined;
  if (own.type === "object") return { ...widenedMap(own, other, role), nullable };
  return { ...(own.type === "array" ? widenedList(own, other, role) : { type: own.type }), nullable };
}

/** `own`, but pruning nothing that `other` keeps, and refusing nothing where the two differ. */
function widened(own: JsonObject | undefined, other: JsonObject | undefined, role: Role): JsonObject {
  if (!own) return ANYTHING;
  if (!other) return role === "old" ? own : ANYTHING;
  if (jsonEqual(own, other)) return own;
  return { ...shapeOfBoth(own, other, role), default: role === "old" ? own.default : undefined };
}

function schemaOf(version: JsonObject | undefined): JsonObject {
  return withoutDescriptions(objectAt(version, "schema", "openAPIV3Schema") ?? {});
}

/** Whether the CRD is between versions, so that its schemas are not those of any release. */
export function isBridged({ versions }: CrdShape): boolean {
  return versions.some(({ schema }) => stringAt(schema, "description")?.startsWith(NOTICE));
}

/**
 * The spec of a CRD while its objects are rewritten; undefined if it has that already. It stores `storage`, and serves
 * every old version too.
 *
 * Each version holds the fields of all. Otherwise the server would prune, and answer 200, whenever anyone wrote
 * through another version than the stored one. The new one has no status subresource for now, so that one write moves
 * an object's spec and status together.
 */
export function bridgingSpec(live: KubeObject, wanted: KubeObject, storage: string): JsonObject | undefined {
  const isTarget = ({ name }: JsonObject): boolean => name === storage;
  const present = objectsAt(live, "spec", "versions");
  const final = schemaOf(objectsAt(wanted, "spec", "versions").find(isTarget));
  const description = `${NOTICE} ${digestOf(final).slice(0, 16)}`;
  const stored = present.find((version) => version.storage === true && isTarget(version));
  if (stringAt(stored, "schema", "openAPIV3Schema", "description") === description) return undefined;
  const all = [final, ...present.map(schemaOf)];
  const holdingAll = (own: JsonObject, role: Role): JsonObject =>
    all
      .filter((other) => !jsonEqual(other, own))
      .reduce((merged, other) => widenedMap(merged, other, role, IMPLICIT), own);
  const others = present
    .filter((version) => !isTarget(version))
    .map((version) => ({
      ...version,
      selectableFields: undefined,
      served: true,
      storage: false,
      schema: { openAPIV3Schema: holdingAll(schemaOf(version), "old") },
    }));
  const schema = { openAPIV3Schema: { ...holdingAll(final, "new"), description } };
  return {
    versions: [...others, { name: storage, served: true, storage: true, schema }],
    conversion: { strategy: "None", webhook: null },
  };
}
