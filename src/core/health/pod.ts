import { conditionOf } from "../k8s/conditions.js";
import type { KubeObject } from "../k8s/object.js";
import { numberAt, objectsAt, stringAt } from "../primitives/json.js";
import { failed, HEALTHY, type Health, staleStatus, waiting } from "./health.js";

const MAX_NAME_LENGTH = 253;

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

const CANNOT_START = /BackOff|Err|Invalid/;

/** It keeps crashing, or a container of it cannot start. */
export function isBroken(pod: KubeObject): boolean {
  const statuses = [
    ...objectsAt(pod, "status", "initContainerStatuses"),
    ...objectsAt(pod, "status", "containerStatuses"),
  ];
  return statuses.some(
    (status) =>
      (numberAt(status, "restartCount") ?? 0) > 1 ||
      CANNOT_START.test(stringAt(status, "state", "waiting", "reason") ?? ""),
  );
}

/** Selectors overlap: two operators in one namespace often both pick `control-plane: controller-manager`. */
export function mayBelongTo(workload: KubeObject, pod: KubeObject): boolean {
  const owner = pod.metadata.ownerReferences?.find(({ controller }) => controller);
  if (!owner) return true;
  const { name } = workload.metadata;
  if (workload.kind !== "Deployment") return owner.kind === workload.kind && owner.name === name;
  // A ReplicaSet is named after its Deployment, cut short if need be, and then a hash.
  const stem = owner.name.replace(/-[^-]*$/, "");
  const wasCut = owner.name.length === MAX_NAME_LENGTH && name?.startsWith(stem);
  return owner.kind === "ReplicaSet" && (stem === name || wasCut === true);
}

export function podHealth(pod: KubeObject): Health {
  if (phaseOf(pod) === "Succeeded") return HEALTHY;
  if (phaseOf(pod) === "Failed") return failed("it failed");
  // Older nodes report no generation.
  const observed = numberAt(pod, "status", "observedGeneration");
  const stale = observed !== undefined && staleStatus(pod, observed);
  if (stale) return stale;
  const runsToAnEnd = (stringAt(pod, "spec", "restartPolicy") ?? "Always") !== "Always";
  if (runsToAnEnd) return waiting("not yet complete");
  return isReady(pod) ? HEALTHY : waiting("not ready");
}
