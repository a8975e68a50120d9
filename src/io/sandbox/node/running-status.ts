import type { ContainerRun, PodRun } from "../../../core/k8s/container-run.js";
import { hasExited } from "../../../core/k8s/container-run.js";
import type { KubeObject } from "../../../core/k8s/object.js";
import { timestampOf } from "../../../core/primitives/index.js";
import type { JsonObject } from "../../../core/primitives/json.js";
import { objectsAt, stringAt } from "../../../core/primitives/json.js";
import { statusOf } from "./pod-status.js";

function terminated({ startedAt, exit }: ContainerRun): JsonObject {
  const times = { startedAt: timestampOf(startedAt), finishedAt: timestampOf(exit?.at ?? startedAt) };
  return { terminated: { exitCode: exit?.status, reason: exit?.status === 0 ? "Completed" : "Error", ...times } };
}

function containerStatus({ name, image }: JsonObject, { runs, phase }: PodRun, runsToEnd: boolean): JsonObject {
  const own = runs.filter(({ container }) => container === name);
  const [last, earlier] = [own.at(-1), own.slice(0, -1)];
  // A restart that was asked for wipes the slate.
  const failures = earlier.slice(earlier.findLastIndex((run) => !hasExited(run)) + 1);
  const isDone = last?.exit !== undefined && (phase !== undefined || (runsToEnd && last.exit.status === 0));
  const isCrashing = last !== undefined && hasExited(last) && !isDone;
  const previous = isCrashing ? last : failures.at(-1);
  let state: JsonObject = { waiting: { reason: isCrashing ? "CrashLoopBackOff" : "PodInitializing" } };
  if (isDone) state = terminated(last);
  else if (last && !last.exit) state = { running: { startedAt: timestampOf(last.startedAt) } };
  return {
    name,
    image,
    imageID: "",
    ready: last?.isReady ?? false,
    started: "running" in state,
    restartCount: failures.length,
    state,
    lastState: previous && terminated(previous),
  };
}

/** What a kubelet would report of a pod whose containers really run, as a strategic merge patch of its status. */
export function runningPodStatus(pod: KubeObject, run: PodRun, ip: string, now: number): JsonObject {
  const isSidecar = (spec: JsonObject): boolean => spec.restartPolicy === "Always";
  const inits = objectsAt(pod, "spec", "initContainers");
  const runsToEnd = stringAt(pod, "spec", "restartPolicy") !== "Always";
  const containerStatuses = objectsAt(pod, "spec", "containers").map((spec) => containerStatus(spec, run, runsToEnd));
  const unready = [...inits.filter(isSidecar).map((spec) => containerStatus(spec, run, false)), ...containerStatuses]
    .filter(({ ready }) => !ready)
    .map(({ name }) => String(name));
  const message = `containers with unready status: [${unready.join(" ")}]`;
  return statusOf(pod, ip, now, {
    phase: run.phase ?? (run.isInitialized ? "Running" : "Pending"),
    isInitializing: !run.isInitialized,
    hasNetwork: true,
    unreadiness: unready.length > 0 ? { reason: "ContainersNotReady", message } : undefined,
    initContainerStatuses: inits.map((spec) => containerStatus(spec, run, !isSidecar(spec))),
    containerStatuses,
  });
}
