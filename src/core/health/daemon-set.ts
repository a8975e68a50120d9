import type { KubeObject } from "../k8s/object.js";
import { stringAt } from "../primitives/json.js";
import { counted } from "../primitives/wording.js";
import { type Evidence, HEALTHY, type Health, unknown, waiting } from "./health.js";
import { isStopping } from "./pod.js";
import { staleStatus, statusCount } from "./status.js";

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
