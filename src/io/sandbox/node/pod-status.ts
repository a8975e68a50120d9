import { createHash } from "node:crypto";
import { conditionOf } from "../../../core/k8s/conditions.js";
import type { KubeObject } from "../../../core/k8s/object.js";
import { timestampOf } from "../../../core/primitives/index.js";
import { type JsonObject, numberAt, objectAt, objectsAt, stringAt, valueAt } from "../../../core/primitives/json.js";
import type { Warning } from "./events.js";
import { belongsToJob, COMPLETED, type Exit, type PodState } from "./pod-script.js";
import { NODE_IP } from "./registration.js";

// The Job controller waits up to ten minutes after a failed pod's end before it makes the next. An end dated that far
// back lets a Job spend its retries in seconds.
const JOB_BACKOFF_MS = 600_000;

interface Moment {
  pod: KubeObject;
  state: PodState;
  now: number;
}

function isStarted(state: PodState): boolean {
  return !["unmounted", "misconfigured", "image-pull"].includes(state.kind);
}

function terminated({ pod, now }: Moment, exit: Exit, previous: JsonObject | undefined): JsonObject {
  if (exit.exitCode !== 0 && belongsToJob(pod)) {
    const then = timestampOf(now - JOB_BACKOFF_MS);
    return { terminated: { ...exit, startedAt: then, finishedAt: then } };
  }
  const startedAt = stringAt(previous, "state", "running", "startedAt") ?? timestampOf(now);
  return { terminated: { ...exit, startedAt, finishedAt: timestampOf(now) } };
}

function waiting(reason: string, message?: string): JsonObject {
  return { state: { waiting: { reason, message } } };
}

/** The fields of a container's status that its state decides. */
function stateFields(moment: Moment, container: JsonObject, previous: JsonObject | undefined): JsonObject {
  const { pod, state, now } = moment;
  const name = stringAt(container, "name");
  switch (state.kind) {
    case "unmounted":
      return waiting("ContainerCreating");
    case "misconfigured":
      if (state.container !== undefined && state.container !== name) return waiting("PodInitializing");
      return waiting("CreateContainerConfigError", state.message);
    case "image-pull":
      return waiting("ImagePullBackOff", `Back-off pulling image "${stringAt(container, "image")}"`);
    case "crash-loop":
      return {
        ...waiting("CrashLoopBackOff", `back-off 10s restarting failed container=${name} pod=${pod.metadata.name}`),
        lastState: terminated(moment, state.exit, previous),
        restartCount: (numberAt(previous, "restartCount") ?? 0) + 1,
      };
    case "exited":
      return { state: terminated(moment, state.exit, previous) };
    default: {
      const running = objectAt(previous, "state", "running") ?? { startedAt: timestampOf(now) };
      return { state: { running }, started: true, ready: state.kind === "ready" };
    }
  }
}

function containerStatus(moment: Moment, container: JsonObject, previous: JsonObject | undefined): JsonObject {
  const digest = (text: string): string => createHash("sha256").update(text).digest("hex");
  const [name, image = ""] = [stringAt(container, "name"), stringAt(container, "image")];
  const identifiers = {
    imageID: image.includes("@") ? image : `sha256:${digest(image)}`,
    containerID: `simulated://${digest(`${moment.pod.metadata.uid}/${name}`)}`,
  };
  return {
    name,
    image,
    ...(isStarted(moment.state) ? identifiers : { imageID: "" }),
    ready: false,
    started: false,
    restartCount: numberAt(previous, "restartCount") ?? 0,
    lastState: valueAt(previous, "lastState"),
    ...stateFields(moment, container, previous),
  };
}

function initContainerStatus(moment: Moment, container: JsonObject, previous: JsonObject | undefined): JsonObject {
  const isSidecar = container.restartPolicy === "Always";
  if (previous && objectAt(previous, "state", "terminated")) return previous;
  if (!isStarted(moment.state)) return containerStatus(moment, container, previous);
  const state: PodState =
    isSidecar && moment.state.kind !== "exited" ? { kind: "ready" } : { kind: "exited", exit: COMPLETED };
  return { ...containerStatus({ ...moment, state }, container, previous), ready: !isSidecar || state.kind === "ready" };
}

/** For a strategic merge patch, where null clears the reason that the condition had before. */
export function condition(pod: KubeObject, type: string, now: number, failure?: Partial<Warning>): JsonObject {
  const status = failure ? "False" : "True";
  const lastTransitionTime = conditionOf(pod, type, status)?.lastTransitionTime ?? timestampOf(now);
  return { type, status, lastTransitionTime, reason: failure?.reason ?? null, message: failure?.message ?? null };
}

function phaseOf({ pod, state }: Moment): string {
  if (state.kind === "exited") return state.exit.exitCode === 0 ? "Succeeded" : "Failed";
  return isStarted(state) || stringAt(pod, "status", "phase") === "Running" ? "Running" : "Pending";
}

function unreadinessOf({ pod, state }: Moment): Partial<Warning> | undefined {
  if (state.kind === "ready") return undefined;
  if (state.kind === "exited") return { reason: state.exit.exitCode === 0 ? "PodCompleted" : "PodFailed" };
  const names = objectsAt(pod, "spec", "containers").map((container) => stringAt(container, "name"));
  return { reason: "ContainersNotReady", message: `containers with unready status: [${names.join(" ")}]` };
}

/** What a kubelet would report of a pod in this state, as a strategic merge patch of its status. */
export function podStatus(pod: KubeObject, state: PodState, ip: string, now: number): JsonObject {
  const moment = { pod, state, now };
  const statuses = (containers: string, field: string, describe: typeof containerStatus): JsonObject[] =>
    objectsAt(pod, "spec", containers).map((container) => {
      const previous = objectsAt(pod, "status", field).find((status) => status.name === container.name);
      return describe(moment, container, previous);
    });
  const phase = phaseOf(moment);
  return statusOf(pod, ip, now, {
    phase,
    isInitializing: phase === "Pending" && objectsAt(pod, "spec", "initContainers").length > 0,
    hasNetwork: state.kind !== "unmounted",
    unreadiness: unreadinessOf(moment),
    initContainerStatuses: statuses("initContainers", "initContainerStatuses", initContainerStatus),
    containerStatuses: statuses("containers", "containerStatuses", containerStatus),
  });
}

/** What a pod's containers add up to. */
export interface Summary {
  phase: string;
  isInitializing: boolean;
  hasNetwork: boolean;
  unreadiness: Partial<Warning> | undefined;
  initContainerStatuses: JsonObject[];
  containerStatuses: JsonObject[];
}

export function statusOf(pod: KubeObject, ip: string, now: number, summary: Summary): JsonObject {
  const { isInitializing, hasNetwork, unreadiness, ...fields } = summary;
  const hasEnded = ["Succeeded", "Failed"].includes(fields.phase);
  return {
    ...fields,
    observedGeneration: pod.metadata.generation,
    startTime: stringAt(pod, "status", "startTime") ?? timestampOf(now),
    hostIP: NODE_IP,
    hostIPs: [{ ip: NODE_IP }],
    ...(hasNetwork && { podIP: ip, podIPs: [{ ip }] }),
    conditions: [
      condition(pod, "PodScheduled", now),
      condition(pod, "PodReadyToStartContainers", now, hasNetwork && !hasEnded ? undefined : {}),
      condition(pod, "Initialized", now, isInitializing ? { reason: "ContainersNotInitialized" } : undefined),
      condition(pod, "ContainersReady", now, unreadiness),
      condition(pod, "Ready", now, unreadiness),
    ],
  };
}

/** The event that a kubelet would record of a pod in this state. */
export function warningOf(pod: KubeObject, state: PodState): Warning | undefined {
  const first = (field: string): string | undefined => stringAt(pod, "spec", "containers", 0, field);
  switch (state.kind) {
    case "unmounted":
      return { reason: "FailedMount", message: state.message };
    case "misconfigured":
      return { reason: "Failed", message: `Error: ${state.message}` };
    case "image-pull":
      return { reason: "Failed", message: `Failed to pull image "${first("image")}": not found (simulated)` };
    case "unready":
      return { reason: "Unhealthy", message: "Readiness probe failed: connection refused (simulated)" };
    case "crash-loop":
      return { reason: "BackOff", message: `Back-off restarting failed container ${first("name")}` };
    default:
      return undefined;
  }
}
