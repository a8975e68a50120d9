import * as kinds from "../../k8s/kinds.js";
import type { KubeObject } from "../../k8s/object.js";
import { isBinding } from "../../k8s/rbac.js";
import { objectAt, stringAt } from "../../primitives/json.js";
import { holdsData } from "../../release/retention.js";

/** Keys that someone else filled in, such as a controller's token, which no manifest brings back. */
function holdsForeignKeys(live: KubeObject, wanted: KubeObject): boolean {
  if (live.immutable === true || live.metadata.uid === undefined) return false;
  const shipped = objectAt(wanted, "data") ?? {};
  return Object.keys(objectAt(live, "data") ?? {}).some((key) => !Object.hasOwn(shipped, key));
}

/** What it costs to delete an object and create it anew. Undefined if that could lose data. */
export function costOfRecreating(live: KubeObject, wanted: KubeObject): string | undefined {
  if (kinds.isKind(live, kinds.DEPLOYMENT, kinds.DAEMON_SET, kinds.REPLICA_SET))
    return "its pods are down until the new ones are ready";
  if (kinds.isKind(live, kinds.JOB)) return "the Job runs again, and the last run's pods and logs go";
  if (isBinding(live)) return "the binding is replaced";
  if (kinds.isKind(live, kinds.STATEFUL_SET)) return "its pods may restart; the PVCs that exist stay as they are";
  if (kinds.isKind(live, kinds.SERVICE)) {
    const address =
      stringAt(live, "spec", "type") === "LoadBalancer" ? "new addresses, the external one too" : "a new address";
    return `the Service is gone for a moment, and gets ${address}`;
  }
  if (kinds.isKind(live, kinds.SECRET, kinds.CONFIG_MAP) && !holdsForeignKeys(live, wanted)) {
    return "it is gone for a moment, and running pods keep the old content until they restart";
  }
  return undefined;
}

export function remedyFor(live: KubeObject, isRepairable: boolean): string {
  if (kinds.isKind(live, kinds.CRD)) {
    return "Keep the old value, or ship a CRD of another name. Deleting this one deletes all its objects: save them first.";
  }
  if (holdsData(live))
    return "Keep the old value, or copy the data to an object of another name. Do not delete this one.";
  if (stringAt(live, "spec", "persistentVolumeClaimRetentionPolicy", "whenDeleted") === "Delete")
    return "Keep the old value. Its PVCs would be deleted with it, so by hand delete it only with --cascade=orphan.";
  return isRepairable
    ? "Keep the old value, or delete the object so that it is created anew."
    : "Keep the old value, or save what deleting the object would lose, and then delete it so that it is created anew.";
}
