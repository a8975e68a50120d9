import type { Cluster } from "../../kube/cluster.js";
import { type JsonObject, objectAt, objectsAt } from "../../model/json.js";
import type { KubeObject } from "../../model/object.js";
import { timestamp, writeStatus } from "../status.js";
import { NOTES } from "./api.js";

export type Phase = "Pending" | "InstallReady" | "Installing" | "Succeeded" | "Failed" | "Replacing" | "Deleting";

const MOST_TRANSITIONS = 20;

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
    return { ...transition, conditions: [...objectsAt(before, "conditions"), transition].slice(-MOST_TRANSITIONS) };
  };
  return writeStatus(cluster, csv, fieldsFor, "lastUpdateTime");
}

/** Sets annotations, and removes those that are undefined. */
export async function annotate(
  cluster: Cluster,
  csv: KubeObject,
  wanted: Record<string, string | undefined>,
): Promise<void> {
  const changes = Object.entries(wanted).filter(([key, value]) => csv.metadata.annotations?.[key] !== value);
  if (changes.length === 0) return;
  const annotations = Object.fromEntries(changes.map(([key, value]) => [key, value ?? null]));
  const { uid, name, namespace } = csv.metadata;
  const ref = { apiVersion: csv.apiVersion, kind: csv.kind, namespace, name };
  csv.metadata = (await cluster.patch(ref, { type: "merge", body: { metadata: { uid, annotations } } })).metadata;
}

export function noteOutcome(
  cluster: Cluster,
  csv: KubeObject,
  outcome: "installedWith" | "failedWith",
  inputs: string,
): Promise<void> {
  return annotate(cluster, csv, { [NOTES.failedWith]: undefined, [NOTES[outcome]]: inputs });
}
