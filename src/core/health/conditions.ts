import type { KubeObject } from "../k8s/object.js";
import { numberAt, objectsAt, stringAt } from "../primitives/json.js";
import { type Health, waiting } from "./health.js";

export interface Condition {
  type: string;
  status: string;
  reason: string;
  message: string;
  lastUpdateTime: string | undefined;
  observedGeneration: number | undefined;
}

export function conditionsOf(object: KubeObject): Condition[] {
  return objectsAt(object, "status", "conditions").map((condition) => ({
    type: stringAt(condition, "type") ?? "",
    status: stringAt(condition, "status") ?? "Unknown",
    reason: stringAt(condition, "reason") ?? "",
    message: stringAt(condition, "message") ?? "",
    lastUpdateTime: stringAt(condition, "lastUpdateTime"),
    observedGeneration: numberAt(condition, "observedGeneration"),
  }));
}

export function conditionOf(object: KubeObject, type: string, status?: "True" | "False"): Condition | undefined {
  return conditionsOf(object).find((condition) => condition.type === type && (!status || condition.status === status));
}

export function explain({ reason, message }: Pick<Condition, "reason" | "message">): string {
  return [reason, message].filter((part) => part !== "").join(": ");
}

/** `Ready is False (NoDatabase: connection refused)`. */
export function describeCondition(condition: Condition): string {
  const why = explain(condition);
  return `${condition.type} is ${condition.status}${why ? ` (${why})` : ""}`;
}

export function statusCount(object: KubeObject, field: string): number {
  return numberAt(object, "status", field) ?? 0;
}

/** A wait if the status describes an older spec, whatever else it says. */
export function staleStatus(
  object: KubeObject,
  observed = statusCount(object, "observedGeneration"),
): Health | undefined {
  const { generation = 0 } = object.metadata;
  return observed < generation ? waiting(`its controller has not yet seen generation ${generation}`) : undefined;
}
