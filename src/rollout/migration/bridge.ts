import { booleanAt, type JsonObject, jsonEqual, objectAt, objectsAt, stringsAt } from "../../model/json.js";
import type { KubeObject } from "../../model/object.js";

const KEEPS_UNKNOWN = "x-kubernetes-preserve-unknown-fields";
const MAP_KEYS = "x-kubernetes-list-map-keys";
const ANYTHING = { [KEEPS_UNKNOWN]: true, nullable: true };
/** The server keeps these whatever the schema says, and allows few words about them. */
const IMPLICIT = ["apiVersion", "kind", "metadata"];

function mapHoldingBoth(one: JsonObject, other: JsonObject, skipped: readonly string[] = []): JsonObject {
  const names = Object.keys({ ...objectAt(one, "properties"), ...objectAt(other, "properties") });
  const properties = names
    .filter((name) => !skipped.includes(name))
    .map((name) => [name, holdingBoth(objectAt(one, "properties", name), objectAt(other, "properties", name))]);
  const keepsUnknown = [one, other].some((schema) => booleanAt(schema, KEEPS_UNKNOWN));
  return { type: "object", properties: Object.fromEntries(properties), ...(keepsUnknown && { [KEEPS_UNKNOWN]: true }) };
}

function listHoldingBoth(one: JsonObject, other: JsonObject): JsonObject {
  const items = holdingBoth(objectAt(one, "items"), objectAt(other, "items"));
  const keys = stringsAt(one, MAP_KEYS);
  const staysKeyed =
    keys.length > 0 &&
    jsonEqual(keys, other[MAP_KEYS]) &&
    keys.every((key) => objectAt(items, "properties", key)?.type !== undefined);
  if (!staysKeyed) return { type: "array", nullable: true, items };
  // As an atomic list, it would make the server forget who manages which item.
  const keyed = { "x-kubernetes-list-type": "map", [MAP_KEYS]: keys };
  return { type: "array", nullable: true, ...keyed, items: { ...items, nullable: false, required: keys } };
}

/** A schema that prunes nothing which either keeps, and that neither refuses nor fills in anything where they differ. */
function holdingBoth(one: JsonObject | undefined, other: JsonObject | undefined): JsonObject {
  if (!one || !other) return ANYTHING;
  if (jsonEqual(one, other)) return one;
  const isOpen = [one, other].some((schema) => schema.additionalProperties || schema["x-kubernetes-embedded-resource"]);
  if (one.type !== other.type || one.type === undefined || isOpen) return ANYTHING;
  if (one.type === "object") return { ...mapHoldingBoth(one, other), nullable: true };
  return one.type === "array" ? listHoldingBoth(one, other) : { type: one.type };
}

/**
 * The spec of a CRD while its objects are rewritten: it serves every old version, and stores `storage`.
 *
 * That version has no status subresource for now, so that one write moves an object's spec and status together. If
 * objects may be stored in it already, its new schema would prune their old fields before anything could map them.
 */
export function bridgingSpec(live: KubeObject, wanted: KubeObject, storage: string): JsonObject {
  const versionIn = (crd: KubeObject): JsonObject | undefined =>
    objectsAt(crd, "spec", "versions").find(({ name }) => name === storage);
  const [before, after = {}] = [live, wanted].map((crd) => objectAt(versionIn(crd), "schema", "openAPIV3Schema"));
  const openAPIV3Schema = !before || jsonEqual(before, after) ? after : mapHoldingBoth(before, after, IMPLICIT);
  const others = objectsAt(live, "spec", "versions").filter(({ name }) => name !== storage);
  return {
    versions: [
      ...others.map((version) => ({ ...version, served: true, storage: false })),
      { name: storage, served: true, storage: true, schema: { openAPIV3Schema } },
    ],
    conversion: { strategy: "None", webhook: null },
  };
}
