import { type JsonObject, numberAt, objectAt, objectsAt, stringAt } from "../model/json.js";
import { isKind, POD } from "../model/kinds.js";
import { type KubeObject, nameOf } from "../model/object.js";
import { conditionOf, explain } from "./conditions.js";
import type { Evidence } from "./health.js";
import { isReady, phaseOf } from "./pod.js";

interface Happening {
  type: string;
  reason: string;
  message: string;
  time: string;
}

/** Newest first. */
export function eventsAbout(object: KubeObject, events: readonly KubeObject[]): Happening[] {
  return events
    .filter((event) => stringAt(event, "involvedObject", "uid") === object.metadata.uid)
    .map((event) => ({
      type: stringAt(event, "type") ?? "",
      reason: stringAt(event, "reason") ?? "",
      message: stringAt(event, "message") ?? "",
      time: stringAt(event, "lastTimestamp") ?? stringAt(event, "eventTime") ?? event.metadata.creationTimestamp ?? "",
    }))
    .sort((a, b) => b.time.localeCompare(a.time));
}

function latestWarning(object: KubeObject, events: readonly KubeObject[]): string | undefined {
  const warning = eventsAbout(object, events).find((event) => event.type === "Warning");
  return warning && explain(warning);
}

function describeExit(terminated: JsonObject): string {
  const why = explain({ reason: stringAt(terminated, "reason") ?? "", message: stringAt(terminated, "message") ?? "" });
  return `exited with code ${numberAt(terminated, "exitCode") ?? "unknown"}${why ? ` (${why})` : ""}`;
}

/** The states that every healthy pod passes through. */
const STARTING = new Set(["ContainerCreating", "PodInitializing", ""]);

function containerTrouble(status: JsonObject): string | undefined {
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

export function podTrouble(pod: KubeObject, events: readonly KubeObject[] = []): string | undefined {
  const unplaced = conditionOf(pod, "PodScheduled", "False");
  if (unplaced) return explain(unplaced);
  const statuses = [
    ...objectsAt(pod, "status", "initContainerStatuses"),
    ...objectsAt(pod, "status", "containerStatuses"),
  ];
  const inContainer = statuses.map(containerTrouble).find((trouble) => trouble !== undefined);
  const evicted = explain({
    reason: stringAt(pod, "status", "reason") ?? "",
    message: stringAt(pod, "status", "message") ?? "",
  });
  const unready = statuses.find((status) => objectAt(status, "state", "running") && status.ready !== true);
  const running = unready && `container ${stringAt(unready, "name")} runs but is not ready`;
  return inContainer ?? ([evicted || running, latestWarning(pod, events)].filter(Boolean).join(": ") || undefined);
}

function newestFirst(a: KubeObject, b: KubeObject): number {
  return (b.metadata.creationTimestamp ?? "").localeCompare(a.metadata.creationTimestamp ?? "");
}

/** The deepest visible reason why an object is not healthy: a container's state, a pod's, or else an event. */
export function deepestCause(object: KubeObject, { pods = [], events = [] }: Evidence): string | undefined {
  if (isKind(object, POD)) return podTrouble(object, events);
  const suspects = pods
    .filter((pod) => !isReady(pod) && phaseOf(pod) !== "Succeeded" && pod.metadata.deletionTimestamp === undefined)
    .sort(newestFirst);
  for (const pod of suspects) {
    const trouble = podTrouble(pod, events);
    if (trouble) return `${nameOf(pod)}: ${trouble}`;
  }
  return suspects[0] ? `${nameOf(suspects[0])} is ${phaseOf(suspects[0])}` : latestWarning(object, events);
}
