import { conditionOf, describeCondition } from "../k8s/conditions.js";
import type { KubeObject } from "../k8s/object.js";
import { HEALTHY, type Health, waiting } from "./health.js";

export function apiServiceHealth(apiService: KubeObject): Health {
  const available = conditionOf(apiService, "Available");
  if (!available) return waiting("not yet Available");
  return available.status === "True" ? HEALTHY : waiting(describeCondition(available));
}
