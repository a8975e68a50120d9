import { conditionOf, explain } from "../k8s/conditions.js";
import { hookOf } from "../k8s/hooks.js";
import { isMigration } from "../k8s/jobs.js";
import type { KubeObject } from "../k8s/object.js";
import { counted } from "../primitives/index.js";
import { booleanAt, numberAt, stringAt } from "../primitives/json.js";
import { type Evidence, failed, HEALTHY, type Health, staleStatus, statusCount, unknown, waiting } from "./health.js";
import { isStopping } from "./pod.js";

function shortfall(deployment: KubeObject): string | undefined {
  const wanted = numberAt(deployment, "spec", "replicas") ?? 1;
  const updated = statusCount(deployment, "updatedReplicas");
  const old = statusCount(deployment, "replicas") - updated;
  const available = statusCount(deployment, "availableReplicas");
  if ((old > 0 || updated < wanted) && booleanAt(deployment, "spec", "paused")) return "its rollout is paused";
  // Old pods count as available too, so that figure says nothing about the new version until they are gone.
  if (old > 0) return `${updated} of ${wanted} updated, ${counted(old, "old pod")} left`;
  if (available < wanted || updated < wanted) return `${available} of ${wanted} ready`;
  return updated > wanted ? `scaling down to ${wanted}` : undefined;
}

function deadlineMissedAt(deployment: KubeObject | undefined): string | undefined {
  const progressing = deployment && conditionOf(deployment, "Progressing", "False");
  return progressing?.reason === "ProgressDeadlineExceeded" ? (progressing.lastUpdateTime ?? "") : undefined;
}

export function deploymentHealth(deployment: KubeObject, { pods = [], baseline }: Evidence): Health {
  const stale = staleStatus(deployment);
  if (stale) return stale;
  const lacking = shortfall(deployment);
  if (lacking === undefined) {
    // The status leaves out pods that are terminating, though they still run and may still hold a lock.
    const stopping = Math.max(pods.filter(isStopping).length, statusCount(deployment, "terminatingReplicas"));
    return stopping > 0 ? waiting(`${counted(stopping, "old pod")} still stopping`) : HEALTHY;
  }
  const refusal = conditionOf(deployment, "ReplicaFailure", "True");
  const reason = refusal ? `${lacking}: ${refusal.message}` : lacking;
  // A deadline that was missed before this wait began is an earlier attempt's, and its cause may be fixed.
  const missedAt = deadlineMissedAt(deployment);
  const missedNow = missedAt !== undefined && missedAt !== deadlineMissedAt(baseline);
  return missedNow ? failed(`past its progress deadline with ${reason}`) : waiting(reason);
}

export function daemonSetHealth(set: KubeObject, { pods = [] }: Evidence): Health {
  const stale = staleStatus(set);
  if (stale) return stale;
  const wanted = statusCount(set, "desiredNumberScheduled");
  const updated = statusCount(set, "updatedNumberScheduled");
  const available = statusCount(set, "numberAvailable");
  const stopping = pods.filter(isStopping).length;
  if (wanted === 0) return unknown("no node matches it, so no pod runs");
  if (available < wanted) return waiting(`${available} of ${wanted} ready`);
  if (updated >= wanted) return stopping > 0 ? waiting(`${counted(stopping, "old pod")} still stopping`) : HEALTHY;
  return stringAt(set, "spec", "updateStrategy", "type") === "OnDelete"
    ? unknown(`${updated} of ${wanted} pods are updated, and with OnDelete the rest wait to be deleted`)
    : waiting(`${updated} of ${wanted} updated`);
}

/** A ReplicationController's too. */
export function replicaSetHealth(set: KubeObject): Health {
  const stale = staleStatus(set);
  if (stale) return stale;
  const wanted = numberAt(set, "spec", "replicas") ?? 1;
  const available = statusCount(set, "availableReplicas");
  const refusal = conditionOf(set, "ReplicaFailure", "True");
  if (available < wanted) return waiting(`${available} of ${wanted} ready${refusal ? `: ${refusal.message}` : ""}`);
  return statusCount(set, "replicas") > wanted ? waiting(`scaling down to ${wanted}`) : HEALTHY;
}

export function statefulSetHealth(set: KubeObject): Health {
  const stale = staleStatus(set);
  if (stale) return stale;
  const wanted = numberAt(set, "spec", "replicas") ?? 1;
  const updated = statusCount(set, "updatedReplicas");
  const available = statusCount(set, "availableReplicas");
  const onDelete = stringAt(set, "spec", "updateStrategy", "type") === "OnDelete";
  const partition = numberAt(set, "spec", "updateStrategy", "rollingUpdate", "partition") ?? 0;
  if (available < wanted) return waiting(`${available} of ${wanted} ready`);
  if (statusCount(set, "replicas") > wanted) return waiting(`scaling down to ${wanted}`);
  if (updated >= wanted) return HEALTHY;
  if (onDelete)
    return unknown(`${updated} of ${wanted} pods are updated, and with OnDelete the rest wait to be deleted`);
  if (updated < wanted - partition) return waiting(`${updated} of ${wanted - partition} updated`);
  return unknown(`${updated} of ${wanted} pods are updated, and its partition holds the rest back`);
}

export function jobHealth(job: KubeObject): Health {
  if (conditionOf(job, "Complete", "True")) return HEALTHY;
  const failure = conditionOf(job, "Failed", "True");
  if (failure) return failed(explain(failure) || "it failed");
  if (booleanAt(job, "spec", "suspend")) {
    // What follows a migration or a hook counts on its having run.
    return (isMigration(job) || hookOf(job) ? waiting : unknown)("it is suspended, so it has not run");
  }
  const failures = statusCount(job, "failed");
  const progress = `${statusCount(job, "succeeded")} of ${numberAt(job, "spec", "completions") ?? 1} complete`;
  return waiting(failures > 0 ? `${progress} after ${counted(failures, "failed attempt")}` : progress);
}
