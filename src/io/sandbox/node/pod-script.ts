import { isKind, JOB } from "../../../core/k8s/kinds.js";
import type { KubeObject } from "../../../core/k8s/object.js";
import { durationOf } from "../../../core/primitives/index.js";
import { stringAt } from "../../../core/primitives/json.js";

const PREFIX = "sandbox.pawl.dev/";
const OUTCOMES = ["crash", "image-pull", "unready", "unschedulable", "crash-later"] as const;
const CRASH_LATER_MS = 2000;

/** What a pod's annotations ask of the node. */
export interface Script {
  outcome: (typeof OUTCOMES)[number] | undefined;
  startDelayMs: number;
  stopDelayMs: number;
  /** An annotation that cannot be read. The pod does not start, lest a test of failure pass by a typing error. */
  mistake: string | undefined;
}

export interface Exit {
  exitCode: number;
  reason: "Completed" | "Error" | "OOMKilled";
}

export type PodState =
  | { kind: "unmounted" | "misconfigured"; message: string; container?: string }
  | { kind: "image-pull" | "starting" | "unready" | "ready" }
  | { kind: "crash-loop" | "exited"; exit: Exit };

export const COMPLETED: Exit = { exitCode: 0, reason: "Completed" };

export function scriptOf(pod: KubeObject): Script {
  const read = (name: string): string | undefined => stringAt(pod.metadata.annotations, PREFIX + name) || undefined;
  const outcome = OUTCOMES.find((known) => known === read("outcome"));
  const delay = (name: string): number | undefined => durationOf(read(name) ?? "0");
  const badDelay = ["start-delay", "stop-delay"].find((name) => delay(name) === undefined);
  let mistake = badDelay && `the annotation ${PREFIX}${badDelay} must be a duration such as 3s`;
  if (read("outcome") && !outcome) mistake = `the annotation ${PREFIX}outcome must be one of ${OUTCOMES.join(", ")}`;
  return { outcome, startDelayMs: delay("start-delay") ?? 0, stopDelayMs: delay("stop-delay") ?? 0, mistake };
}

export function belongsToJob(pod: KubeObject): boolean {
  return pod.metadata.ownerReferences?.some((owner) => isKind(owner, JOB)) ?? false;
}

/** The state of a pod that has all it needs and has followed its script for `elapsedMs`, and how long that lasts. */
export function stateAt(pod: KubeObject, script: Script, elapsedMs: number): { state: PodState; lastsMs?: number } {
  if (script.outcome === "image-pull") return { state: { kind: "image-pull" } };
  const sinceStart = elapsedMs - script.startDelayMs;
  if (sinceStart < 0) return { state: { kind: "starting" }, lastsMs: -sinceStart };

  const restartPolicy = stringAt(pod, "spec", "restartPolicy") ?? "Always";
  const crash = restartPolicy === "Never" || belongsToJob(pod) ? "exited" : "crash-loop";
  switch (script.outcome) {
    case "unready":
      return { state: { kind: "unready" } };
    case "crash":
      return { state: { kind: crash, exit: { exitCode: 1, reason: "Error" } } };
    case "crash-later":
      if (sinceStart < CRASH_LATER_MS) return { state: { kind: "ready" }, lastsMs: CRASH_LATER_MS - sinceStart };
      return { state: { kind: crash, exit: { exitCode: 137, reason: "OOMKilled" } } };
    default:
      return { state: restartPolicy === "Always" ? { kind: "ready" } : { kind: "exited", exit: COMPLETED } };
  }
}
