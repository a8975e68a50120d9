import type { KubeObject } from "../k8s/object.js";
import { numberAt } from "../primitives/json.js";
import { type Health, waiting } from "./health.js";

export function statusCount(object: KubeObject, field: string): number {
  return numberAt(object, "status", field) ?? 0;
}

/** A wait if the status describes an older spec, whatever else it says. */
export function staleStatus(
  object: KubeObject,
  observed = statusCount(object, "observedGeneration"),
): Health | undefined {
  const { generation = 0 } = object.metadata;
  return observed < generation ? waiting(`its controller has not yet seen generation ${generation}`) : undefined;
}
