import { conditionOf } from "../k8s/conditions.js";
import type { KubeObject } from "../k8s/object.js";
import { booleanAt, numberAt } from "../primitives/json.js";
import { counted } from "../primitives/wording.js";
import { type Evidence, failed, HEALTHY, type Health, waiting } from "./health.js";
import { isStopping } from "./pod.js";
import { staleStatus, statusCount } from "./status.js";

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
