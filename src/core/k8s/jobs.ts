import { digestOf } from "../primitives/digest.js";
import { withoutValueAt } from "../primitives/index.js";
import { valueAt } from "../primitives/json.js";
import { conditionOf } from "./conditions.js";
import { type HookPhase, hookOf, MIGRATION_ANNOTATION } from "./hooks.js";
import { isKind, JOB, POD } from "./kinds.js";
import type { KubeObject } from "./object.js";
import { isWorkload } from "./workload.js";

const TIME_TO_LIVE = ["spec", "ttlSecondsAfterFinished"] as const;

/** Whether the object is a piece of work that is done once, and not a state to be kept up. */
export function runsOnce(object: KubeObject): boolean {
  return isKind(object, JOB) || (isKind(object, POD) && hookOf(object) !== undefined);
}

/** Whether the object is a workload that is kept up, and so neither a Job nor a hook. */
export function keepsRunning(object: KubeObject): boolean {
  return isWorkload(object) && !hookOf(object) && !runsOnce(object);
}

/** Whether the cluster deletes it some time after it has finished. */
export function expires(object: KubeObject): boolean {
  return isKind(object, JOB) && valueAt(object, ...TIME_TO_LIVE) != null;
}

/** A Job that vanished before its result was recorded would be run again, and a failed one would lose its log. */
export function withoutExpiry(object: KubeObject): KubeObject {
  return expires(object) ? withoutValueAt(object, TIME_TO_LIVE) : object;
}

/** Whether the Job changes data in a way that the old version may not understand. */
export function isMigration(object: KubeObject): boolean {
  if (!runsOnce(object)) return false;
  const declared = object.metadata.annotations?.[MIGRATION_ANNOTATION];
  return declared === undefined ? /migrat/.test(object.metadata.name) : declared === "true";
}

/** Marks a migration's run, which happens once for a version, whichever revision meets it. */
export function migrationOccasion(object: KubeObject, phase: HookPhase, version: string): string {
  return `${phase} ${digestOf([version, object]).slice(0, 32)}`;
}

/** Whether its author says that it may be run again after a failure. */
export function isRepeatable(object: KubeObject): boolean {
  return object.metadata.annotations?.["pawl.dev/repeatable"] === "true";
}

/** Such a Job is the only sign that the migration must not run again unasked. */
export function isFailedMigration(live: KubeObject): boolean {
  const hasFailed = valueAt(live, "status", "phase") === "Failed" || conditionOf(live, "Failed", "True") !== undefined;
  return hasFailed && isMigration(live) && !isRepeatable(live);
}
