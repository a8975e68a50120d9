import type { KubeObject } from "../../../core/k8s/object.js";
import { objectsAt, stringAt } from "../../../core/primitives/json.js";
import type { NotChecked } from "../../../core/release/finding.js";

/** A node reports at least every five minutes, so a dump that holds one was taken soon after its newest time. */
const HEARTBEAT_MS = 10 * 60_000;

function timesIn(object: KubeObject): (string | undefined)[] {
  return [
    object.metadata.creationTimestamp,
    stringAt(object, "lastTimestamp"),
    stringAt(object, "series", "lastObservedTime"),
    stringAt(object, "spec", "renewTime"),
    ...objectsAt(object, "status", "conditions").flatMap((condition) =>
      ["lastHeartbeatTime", "lastTransitionTime", "lastUpdateTime"].map((field) => stringAt(condition, field)),
    ),
  ];
}

function latestOf(times: readonly (string | undefined)[]): number {
  return times.reduce((latest, time) => Math.max(latest, Date.parse(time ?? "") || 0), 0);
}

/** must-gather's `timestamp` file has Go's `2024-08-12 16:54:44.123 +0000 UTC m=+0.2`, for its start and its end. */
export function stampIn(text: string): number {
  const stamps = [...text.matchAll(/^(\d{4}-\d\d-\d\d) (\d\d:\d\d:\d\d)\S* ([+-]\d\d)(\d\d)/gm)];
  return latestOf(stamps.slice(0, 1).map(([, day, time, hours, minutes]) => `${day}T${time}${hours}:${minutes}`));
}

/** How long something had been waiting depends on this. A file's time is right unless the file was copied. */
export function whenTaken(
  objects: readonly KubeObject[],
  { stamped, modified }: { stamped: number; modified: number },
): { takenAt: number; uncertainties: NotChecked[] } {
  const newest = latestOf(objects.flatMap(timesIn));
  if (stamped > 0) return { takenAt: Math.max(stamped, newest), uncertainties: [] };
  if (newest === 0 || modified - newest <= HEARTBEAT_MS)
    return { takenAt: Math.max(modified, newest), uncertainties: [] };
  if (objects.some(({ kind, metadata }) => kind === "Node" || metadata.namespace === "kube-node-lease"))
    return { takenAt: newest, uncertainties: [] };
  const why = `its files' time, ${new Date(modified).toISOString()}, stands in; if they were copied later, what was only under way looks stuck`;
  return { takenAt: modified, uncertainties: [{ what: "when the dump was taken", why }] };
}
