import type { KubeObject } from "../k8s/object.js";
import { numberAt } from "../primitives/json.js";
import { conditionOf, staleStatus, statusCount } from "./conditions.js";
import { HEALTHY, type Health, waiting } from "./health.js";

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
