import type { KubeObject } from "../k8s/object.js";
import { listed } from "../primitives/index.js";
import { numberAt } from "../primitives/json.js";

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

export function describeDeletion(object: KubeObject): string {
  const finalizers = object.metadata.finalizers ?? [];
  if (finalizers.length === 0) return "it is being deleted";
  return `its deletion waits for the ${finalizers.length === 1 ? "finalizer" : "finalizers"} ${listed(finalizers)}`;
}

export type Health =
  | { state: "healthy" }
  /** Nothing says that it is unwell, and nothing that it is well. `mayReport`: a controller may yet say. */
  | { state: "unknown"; reason: string; mayReport?: boolean }
  | { state: "waiting"; reason: string }
  /** Waiting longer would not help. */
  | { state: "failed"; reason: string };

/** What else is known about an object. Every part is optional, and more parts give a more exact answer. */
export interface Evidence {
  /** The pods that its selector picks. */
  pods?: readonly KubeObject[];
  /** Events of its namespace. */
  events?: readonly KubeObject[];
  /** The object as it was when the wait began. */
  baseline?: KubeObject;
}

export const HEALTHY: Health = { state: "healthy" };

export function waiting(reason: string): Health {
  return { state: "waiting", reason };
}

export function failed(reason: string): Health {
  return { state: "failed", reason };
}

export function unknown(reason: string): Health {
  return { state: "unknown", reason };
}
