import { stringAt } from "../model/json.js";
import type { KubeObject } from "../model/object.js";
import { conditionOf } from "./conditions.js";
import { failed, HEALTHY, type Health, waiting } from "./health.js";

export function phaseOf(object: KubeObject): string {
  return stringAt(object, "status", "phase") ?? "Pending";
}

export function isReady(pod: KubeObject): boolean {
  return conditionOf(pod, "Ready", "True") !== undefined;
}

/** Deleted, with containers that may still run. */
export function isStopping(pod: KubeObject): boolean {
  return pod.metadata.deletionTimestamp !== undefined && !["Succeeded", "Failed"].includes(phaseOf(pod));
}

export function podHealth(pod: KubeObject): Health {
  if (phaseOf(pod) === "Succeeded") return HEALTHY;
  if (phaseOf(pod) === "Failed") return failed("it failed");
  const runsToAnEnd = (stringAt(pod, "spec", "restartPolicy") ?? "Always") !== "Always";
  if (runsToAnEnd) return waiting("not yet complete");
  return isReady(pod) ? HEALTHY : waiting("not ready");
}
