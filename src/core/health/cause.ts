import { conditionOf, explain } from "../k8s/conditions.js";
import { isKind, JOB, POD } from "../k8s/kinds.js";
import { type KubeObject, nameOf } from "../k8s/object.js";
import { type JsonObject, numberAt, objectAt, objectsAt, stringAt } from "../primitives/json.js";
import { describeDeletion, type Evidence } from "./health.js";
import { isReady, isStopping, phaseOf } from "./pod.js";

interface Happening {
  type: string;
  reason: string;
  message: string;
  time: string;
}

function lastSeen(event: KubeObject): string {
  const repeated = stringAt(event, "series", "lastObservedTime") ?? stringAt(event, "lastTimestamp");
  return repeated ?? stringAt(event, "eventTime") ?? event.metadata.creationTimestamp ?? "";
}

/** Newest first. */
export function eventsAbout(object: KubeObject, events: readonly KubeObject[]): Happening[] {
  return events
    .filter((event) => stringAt(event, "involvedObject", "uid") === object.metadata.uid)
    .map((event) => ({
      type: stringAt(event, "type") ?? "",
      reason: stringAt(event, "reason") ?? "",
      message: stringAt(event, "message") ?? "",
      time: lastSeen(event),
    }))
    .sort((a, b) => b.time.localeCompare(a.time));
}

function latestWarning(object: KubeObject, events: readonly KubeObject[]): string | undefined {
  // A pod's condition says whether it lacks a node. The event stays long after it has found one.
  const warning = eventsAbout(object, events).find(
    ({ type, reason }) => type === "Warning" && reason !== "FailedScheduling",
  );
  return warning && explain(warning);
}

/** The runtime's words, if it could not start the container. The container's own may be its log, with a secret in it. */
export function safeExitMessage(terminated: JsonObject): string | undefined {
  const isRuntimes = terminated.reason === "StartError" || terminated.reason === "ContainerCannotRun";
  return isRuntimes ? stringAt(terminated, "message") : undefined;
}

function describeExit(terminated: JsonObject): string {
  const why = explain({ reason: stringAt(terminated, "reason") ?? "", message: safeExitMessage(terminated) ?? "" });
  return `exited with code ${numberAt(terminated, "exitCode") ?? "unknown"}${why ? ` (${why})` : ""}`;
}

/** The states that every healthy pod passes through. */
const STARTING = new Set(["ContainerCreating", "PodInitializing", ""]);

function containerProblem(status: JsonObject): string | undefined {
  const container = `container ${stringAt(status, "name")}`;
  const terminated = objectAt(status, "state", "terminated");
  const lastExit = objectAt(status, "lastState", "terminated");
  const reason = stringAt(status, "state", "waiting", "reason") ?? "";
  if (terminated) return terminated.exitCode === 0 ? undefined : `${container} ${describeExit(terminated)}`;
  if (reason === "CrashLoopBackOff" && lastExit) return `${container} is in ${reason}: it ${describeExit(lastExit)}`;
  if (!STARTING.has(reason)) {
    return `${container} is in ${explain({ reason, message: stringAt(status, "state", "waiting", "message") ?? "" })}`;
  }
  return lastExit && status.ready !== true ? `${container} was restarted: it ${describeExit(lastExit)}` : undefined;
}

export function podProblem(pod: KubeObject, events: readonly KubeObject[] = []): string | undefined {
  const unplaced = conditionOf(pod, "PodScheduled", "False");
  if (unplaced) return explain(unplaced);
  // When a node ends a pod, how its containers exited is only the effect.
  const evicted = explain({
    reason: stringAt(pod, "status", "reason") ?? "",
    message: stringAt(pod, "status", "message") ?? "",
  });
  if (evicted) return evicted;
  const statuses = [
    ...objectsAt(pod, "status", "initContainerStatuses"),
    ...objectsAt(pod, "status", "containerStatuses"),
  ];
  const inContainer = statuses.map(containerProblem).find((problem) => problem !== undefined);
  const unready = statuses.find((status) => objectAt(status, "state", "running") && status.ready !== true);
  const running = unready && `container ${stringAt(unready, "name")} runs but is not ready`;
  return inContainer ?? ([running, latestWarning(pod, events)].filter(Boolean).join(": ") || undefined);
}

function newestFirst(a: KubeObject, b: KubeObject): number {
  return (b.metadata.creationTimestamp ?? "").localeCompare(a.metadata.creationTimestamp ?? "");
}

/** A Job's failed pods are its attempts. Those of other kinds were replaced, and may lie about for days. */
function suspectsAmong(pods: readonly KubeObject[], owner: KubeObject): KubeObject[] {
  const hasEnded = (pod: KubeObject): boolean =>
    phaseOf(pod) === "Succeeded" || (phaseOf(pod) === "Failed" && !isKind(owner, JOB));
  return pods
    .filter((pod) => !isReady(pod) && !hasEnded(pod) && pod.metadata.deletionTimestamp === undefined)
    .sort(newestFirst);
}

/** The deepest visible reason why an object is not healthy: a container's state, a pod's, or else an event. */
export function deepestCause(object: KubeObject, { pods = [], events = [] }: Evidence): string | undefined {
  if (isKind(object, POD)) return podProblem(object, events);
  const suspects = suspectsAmong(pods, object);
  for (const pod of suspects) {
    const problem = podProblem(pod, events);
    if (problem) return `${nameOf(pod)}: ${problem}`;
  }
  if (suspects[0]) return `${nameOf(suspects[0])} is ${phaseOf(suspects[0])}`;
  const stopping = pods.find(isStopping);
  if (stopping) return `${nameOf(stopping)}: ${describeDeletion(stopping)}`;
  return latestWarning(object, events);
}
