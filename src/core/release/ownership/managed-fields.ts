import { DEPLOYMENT, isKind, STATEFUL_SET } from "../../k8s/kinds.js";
import { FIELD_MANAGER, type KubeObject, type ManagedFieldsEntry } from "../../k8s/object.js";
import { withoutValueAt } from "../../primitives/index.js";
import { type FieldPath, isJsonObject, type JsonObject, stringAt, valueAt } from "../../primitives/json.js";

function union(left: JsonObject, right: JsonObject): JsonObject {
  const merged = { ...left };
  for (const [key, value] of Object.entries(right)) {
    const held = merged[key];
    merged[key] = isJsonObject(held) && isJsonObject(value) ? union(held, value) : value;
  }
  return merged;
}

function isPawls(entry: ManagedFieldsEntry): boolean {
  return entry.manager === FIELD_MANAGER && entry.operation === "Apply";
}

/** Managed fields in which pawl also holds `fields`. Its next apply then removes those that it does not set. */
export function withFieldsHeld(
  entries: readonly ManagedFieldsEntry[],
  apiVersion: string,
  fields: readonly JsonObject[],
): ManagedFieldsEntry[] {
  const own = entries.find(isPawls) ?? {
    manager: FIELD_MANAGER,
    operation: "Apply",
    apiVersion,
    fieldsType: "FieldsV1",
  };
  const fieldsV1 = fields.reduce(union, own.fieldsV1 ?? {});
  return [{ ...own, fieldsV1 }, ...entries.filter((entry) => !isPawls(entry))];
}

function fieldSetOf(value: unknown): JsonObject {
  if (!isJsonObject(value)) return {};
  return {
    ".": {},
    ...Object.fromEntries(Object.entries(value).map(([key, inner]) => [`f:${key}`, fieldSetOf(inner)])),
  };
}

/**
 * The server's default for `rollingUpdate` belongs to no manager, so no apply removes it, and the server then refuses
 * every other strategy. This finds that case: where the strategy is, and the fields that pawl must hold first.
 */
export function strandedStrategy(
  wanted: KubeObject,
  live: KubeObject | undefined,
): { path: FieldPath; fields: JsonObject } | undefined {
  if (!isKind(wanted, DEPLOYMENT, STATEFUL_SET)) return undefined;
  const field = isKind(wanted, DEPLOYMENT) ? "strategy" : "updateStrategy";
  const leftover = valueAt(live, "spec", field, "rollingUpdate");
  const staysRolling = (stringAt(wanted, "spec", field, "type") ?? "RollingUpdate") === "RollingUpdate";
  if (staysRolling || leftover === undefined || valueAt(wanted, "spec", field, "rollingUpdate") != null)
    return undefined;
  return {
    path: ["spec", field],
    fields: { "f:spec": { [`f:${field}`]: { "f:rollingUpdate": fieldSetOf(leftover) } } },
  };
}

/** Managed fields in which pawl no longer holds a field, so that its next apply leaves that as it is. */
export function withoutFieldHeld(
  entries: readonly ManagedFieldsEntry[],
  path: readonly string[],
): ManagedFieldsEntry[] {
  const held = ["fieldsV1", ...path.map((field) => `f:${field}`)];
  return entries.map((entry) => (isPawls(entry) ? withoutValueAt(entry, held) : entry));
}
