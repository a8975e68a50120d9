import { conditionOf, describeCondition } from "../k8s/conditions.js";
import type { KubeObject } from "../k8s/object.js";
import { HEALTHY, type Health, unknown } from "./health.js";

/** An autoscaler lacks its target and metrics for a while after an install, and the workload runs regardless. */
export function autoscalerHealth(autoscaler: KubeObject): Health {
  const problem = conditionOf(autoscaler, "AbleToScale", "False") ?? conditionOf(autoscaler, "ScalingActive", "False");
  if (problem) return unknown(describeCondition(problem));
  return conditionOf(autoscaler, "ScalingActive", "True") ? HEALTHY : unknown("it has not yet read its metrics");
}
