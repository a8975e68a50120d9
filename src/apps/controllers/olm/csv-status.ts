import type { KubeObject } from "../../../core/k8s/object.js";
import { type JsonObject, objectAt, objectsAt } from "../../../core/primitives/json.js";
import type { Cluster } from "../../../io/kube/cluster.js";
import { timestamp, writeStatus } from "../status.js";

export type Phase = "Pending" | "InstallReady" | "Installing" | "Succeeded" | "Failed" | "Replacing" | "Deleting";

const MAX_TRANSITIONS = 20;

/** `conditions` is a history of the phases, as under OLM. */
export function setPhase(
  cluster: Cluster,
  csv: KubeObject,
  phase: Phase,
  reason: string,
  message: string,
): Promise<void> {
  const fieldsFor = (current: KubeObject): JsonObject => {
    const before = objectAt(current, "status") ?? {};
    if (before.phase === phase && before.reason === reason) return { message };
    const now = timestamp();
    const lastTransitionTime = before.phase === phase ? before.lastTransitionTime : now;
    const transition = { phase, reason, message, lastTransitionTime, lastUpdateTime: now };
    return { ...transition, conditions: [...objectsAt(before, "conditions"), transition].slice(-MAX_TRANSITIONS) };
  };
  return writeStatus(cluster, csv, fieldsFor, "lastUpdateTime");
}
