import type { KubeObject } from "../k8s/object.js";
import { numberAt, stringAt } from "../primitives/json.js";
import { HEALTHY, type Health, unknown, waiting } from "./health.js";
import { staleStatus, statusCount } from "./status.js";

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
