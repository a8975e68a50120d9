import type { KubeObject } from "../k8s/object.js";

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
