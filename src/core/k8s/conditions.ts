import { numberAt, objectsAt, stringAt } from "../primitives/json.js";
import type { KubeObject } from "./object.js";

export interface NewCondition {
  type: string;
  status: "True" | "False" | "Unknown";
  /** One word in CamelCase, for programs. */
  reason: string;
  message?: string;
}

/** Kubernetes' `metav1.Condition`. */
export interface Condition extends NewCondition {
  lastTransitionTime: string;
  observedGeneration?: number;
}

/** A condition of any controller, which may leave out a field or give it the wrong type. */
export interface ObservedCondition {
  type: string;
  status: string;
  reason: string;
  message: string;
  lastTransitionTime: string | undefined;
  lastUpdateTime: string | undefined;
  observedGeneration: number | undefined;
}

/** Unchecked and with all their fields, for a controller that writes them back. */
export function storedConditions(object: KubeObject): Condition[] {
  return objectsAt(object, "status", "conditions") as unknown as Condition[];
}

export function storedCondition(object: KubeObject, type: string): Condition | undefined {
  return conditionIn({ conditions: storedConditions(object) }, type);
}

export function conditionIn({ conditions }: { conditions: Condition[] }, type: string): Condition | undefined {
  return conditions.find((condition) => condition.type === type);
}

export function conditionsOf(object: KubeObject): ObservedCondition[] {
  return storedConditions(object).map((condition) => ({
    type: stringAt(condition, "type") ?? "",
    status: stringAt(condition, "status") ?? "Unknown",
    reason: stringAt(condition, "reason") ?? "",
    message: stringAt(condition, "message") ?? "",
    lastTransitionTime: stringAt(condition, "lastTransitionTime"),
    lastUpdateTime: stringAt(condition, "lastUpdateTime"),
    observedGeneration: numberAt(condition, "observedGeneration"),
  }));
}

export function conditionOf(
  object: KubeObject,
  type: string,
  status?: "True" | "False",
): ObservedCondition | undefined {
  return conditionsOf(object).find((condition) => condition.type === type && (!status || condition.status === status));
}

export function explain({ reason, message }: Pick<ObservedCondition, "reason" | "message">): string {
  return [reason, message].filter((part) => part !== "").join(": ");
}

/** `Ready is False (NoDatabase: connection refused)`. */
export function describeCondition(condition: ObservedCondition): string {
  const why = explain(condition);
  return `${condition.type} is ${condition.status}${why ? ` (${why})` : ""}`;
}
