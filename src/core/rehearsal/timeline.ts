import type { ContainerRun } from "../k8s/container-run.js";
import type { Scrubber } from "../k8s/secrets.js";
import type { RehearsalTimeline } from "../release/installation.js";
import type { Activity } from "./activity.js";
import { hasSucceeded, type PodRequest } from "./requests.js";

const MAX_EVENTS = 100;

/** A pod that really ran. */
export interface RehearsedPod {
  name: string;
  isNew: boolean;
  runs: ContainerRun[];
}

interface Course {
  control: { activity: Activity; endedAt: number };
  upgrade?: Course["control"];
  pods?: readonly RehearsedPod[];
  scrub: Scrubber;
}

function outcomeOf({ exit, isReady }: ContainerRun): { outcome: string; hasFailed: boolean } {
  if (!exit) return { outcome: isReady ? "ready" : "not ready", hasFailed: !isReady };
  if (exit.wasStopped) return { outcome: "stopped", hasFailed: false };
  return { outcome: `exited with status ${exit.status}`, hasFailed: exit.status !== 0 };
}

function requestText({ verb, target: { resource, namespace, name } }: PodRequest): string {
  return `${verb} ${resource}${name ? `/${name}` : ""}${namespace ? ` in ${namespace}` : ""}`;
}

/** When each version's containers ran, and what the new one was denied and wrote. */
export function timelineOf({ control, upgrade, pods = [], scrub }: Course): RehearsalTimeline | undefined {
  const runs = pods.flatMap(({ name, isNew, runs: own }) => own.map((run) => ({ name, isNew, run })));
  if (runs.length === 0) return undefined;
  const start = Math.min(...runs.map(({ run }) => run.startedAt));
  const denials = upgrade?.activity.denialsUnlike(control.activity) ?? [];
  const writes = [...(upgrade?.activity.writes.values() ?? [])]
    .map(({ request }) => request)
    .filter(
      (request) =>
        hasSucceeded(request) && !request.subresource && !["leases", "events"].includes(request.target.resource),
    );
  const events = [
    ...(upgrade ? [{ at: control.endedAt, text: "the upgrade begins", hasFailed: false }] : []),
    ...denials.map((request) => ({ at: request.at, text: `denied: ${requestText(request)}`, hasFailed: true })),
    ...writes.map((request) => ({ at: request.at, text: requestText(request), hasFailed: false })),
  ];
  return {
    runs: runs
      .map(({ name, isNew, run }) => ({
        version: isNew ? ("new" as const) : ("old" as const),
        pod: name,
        container: run.container,
        startMs: run.startedAt - start,
        endMs: run.exit && run.exit.at - start,
        ...outcomeOf(run),
      }))
      .sort((a, b) => a.startMs - b.startMs),
    events: events
      .slice(0, MAX_EVENTS)
      .map(({ at, text, hasFailed }) => ({ atMs: Math.max(0, Math.round(at - start)), text: scrub(text), hasFailed }))
      .sort((a, b) => a.atMs - b.atMs),
    totalMs: (upgrade ?? control).endedAt - start,
  };
}
