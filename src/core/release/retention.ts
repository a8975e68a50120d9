import { asksToBeKept, hookOf } from "../k8s/hooks.js";
import { isFailedMigration, runsOnce } from "../k8s/jobs.js";
import * as kinds from "../k8s/kinds.js";
import type { KubeObject, TypeRef } from "../k8s/object.js";
import { isWorkload } from "../k8s/workload.js";

/** On a Secret that left its release and is kept, with what may need it: `persistentvolumeclaim/data,…`. */
export const NEEDED_BY_ANNOTATION = "pawl.dev/needed-by";

/** Deleting an object of these kinds destroys what no manifest can bring back. */
export function holdsData(type: TypeRef): boolean {
  return kinds.isKind(type, kinds.CRD, kinds.PVC, kinds.VOLUME, kinds.NAMESPACE);
}

/** The kinds that claims are given as owners. One is not deleted by a caller who cannot see the claims. */
export function mayOwnClaims(type: TypeRef): boolean {
  return !kinds.isBuiltIn(type) || kinds.isKind(type, kinds.DEPLOYMENT, kinds.STATEFUL_SET, kinds.DAEMON_SET);
}

/** Why an object that left the release is not pruned; undefined if it is. */
export function reasonToKeep(live: KubeObject): string | undefined {
  if (kinds.isKind(live, kinds.CRD)) return "deleting a CRD deletes its objects";
  if (kinds.isKind(live, kinds.NAMESPACE)) return "deleting a Namespace deletes all that is in it";
  if (holdsData(live)) return "it holds data";
  if (isFailedMigration(live)) return "it is a migration that failed, and without it that would run again unasked";
  // A chart renders such a hook only while it is absent, or only on install, and counts on its staying.
  if (hookOf(live)?.deleteOnSuccess === false && !runsOnce(live))
    return "a hook made it, so it stays until the uninstall";
  return asksToBeKept(live, "prune") ? "its annotation asks that it be kept" : undefined;
}

/** Whether each run of this hook starts by deleting the last run's object. A Job that stays would never run again. */
export function isRecreatedHook(object: KubeObject): boolean {
  const hook = hookOf(object);
  return hook !== undefined && !holdsData(object) && (hook.deleteBeforeCreation || isWorkload(object));
}

/** Whether an uninstall may have kept the object, which still bears the labels. Any other shows that the release runs. */
export function mayOutliveUninstall(live: KubeObject): boolean {
  const isNeeded = live.metadata.annotations?.[NEEDED_BY_ANNOTATION] !== undefined;
  const isClass = kinds.isKind(
    live,
    kinds.CSI_DRIVER,
    kinds.STORAGE_CLASS,
    kinds.RUNTIME_CLASS,
    kinds.PRIORITY_CLASS,
    kinds.INGRESS_CLASS,
  );
  return holdsData(live) || isNeeded || isClass || asksToBeKept(live, "delete");
}
