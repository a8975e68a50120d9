import { conditionOf } from "../k8s/conditions.js";
import type { KubeObject } from "../k8s/object.js";
import { numberAt } from "../primitives/json.js";
import { HEALTHY, type Health, waiting } from "./health.js";
import { staleStatus, statusCount } from "./status.js";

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
