import { type Condition, type NewCondition, storedConditions } from "../../core/k8s/conditions.js";
import type { KubeObject } from "../../core/k8s/object.js";
import { shortened, timestampOf } from "../../core/primitives/index.js";
import { type JsonObject, objectAt } from "../../core/primitives/json.js";
import type { Cluster } from "../kube/cluster.js";
import { updateStatus } from "./update.js";

const MAX_MESSAGE_LENGTH = 32_768;

/** The schema of `status.conditions`, for a CRD. */
export const CONDITIONS_SCHEMA: JsonObject = {
  type: "array",
  "x-kubernetes-list-type": "map",
  "x-kubernetes-list-map-keys": ["type"],
  items: {
    type: "object",
    required: ["type", "status", "reason", "lastTransitionTime"],
    properties: {
      type: { type: "string" },
      status: { type: "string", enum: ["True", "False", "Unknown"] },
      reason: { type: "string" },
      message: { type: "string", maxLength: MAX_MESSAGE_LENGTH },
      lastTransitionTime: { type: "string", format: "date-time" },
      observedGeneration: { type: "integer", format: "int64" },
    },
  },
};

/** The list with this condition in it. Its place stays, and so does its time unless its status changes. */
export function withCondition(
  conditions: readonly Condition[],
  condition: NewCondition & Pick<Condition, "observedGeneration">,
  now = new Date(),
): Condition[] {
  const old = conditions.find(({ type }) => type === condition.type);
  const entry: Condition = {
    ...condition,
    message: shortened(condition.message ?? "", MAX_MESSAGE_LENGTH),
    lastTransitionTime: old?.status === condition.status ? old.lastTransitionTime : timestampOf(now),
  };
  return old ? conditions.map((other) => (other === old ? entry : other)) : [...conditions, entry];
}

/**
 * Sets conditions, and any other fields of the status, in one write. The conditions speak of the generation of
 * `object`, which is the one that was worked on, even if the spec has changed since.
 */
export function setConditions<T extends KubeObject>(
  cluster: Cluster,
  object: T,
  conditions: readonly NewCondition[],
  fields: JsonObject = {},
): Promise<T | undefined> {
  const observedGeneration = object.metadata.generation;
  return updateStatus<KubeObject>(cluster, object, (current) => ({
    ...objectAt(current, "status"),
    ...fields,
    conditions: conditions.reduce(
      (list, condition) => withCondition(list, { ...condition, observedGeneration }),
      storedConditions(current),
    ),
  })) as Promise<T | undefined>;
}
