import { asksToBeKept, hookOf } from "../../k8s/hooks.js";
import { runsOnce } from "../../k8s/jobs.js";
import { CONFIG_MAP, isBuiltIn, isKind, NAMESPACE, SECRET, STATEFUL_SET } from "../../k8s/kinds.js";
import { type KubeObject, keyOf, type ObjectKey } from "../../k8s/object.js";
import { isWorkload } from "../../k8s/workload.js";
import type { Release, ReleaseId } from "../release.js";
import { holdsData } from "../retention.js";
import { belongsTo } from "./labels.js";

/**
 * Whether objects with the release's labels show that it is installed, though it has no ledger. What an uninstall
 * keeps has those labels too, and shows nothing.
 */
export function showsEarlierInstall(
  id: ReleaseId,
  { manifests }: Pick<Release, "manifests">,
  live: ReadonlyMap<ObjectKey, KubeObject>,
): boolean {
  const objects = manifests.map(({ object }) => object);
  const hasData = objects.some(
    (object) => isKind(object, STATEFUL_SET) || (holdsData(object) && !isKind(object, NAMESPACE)),
  );
  const hasWorkload = objects.some((object) => isWorkload(object) && !runsOnce(object) && !hookOf(object));
  const mayBeKeptWithData = (object: KubeObject): boolean =>
    isKind(object, SECRET, CONFIG_MAP) || !isBuiltIn(object) ? hasData || hasWorkload : holdsData(object);
  return objects.some((object) => {
    const found = live.get(keyOf(object));
    if (!found || !belongsTo(found, id) || found.metadata.deletionTimestamp) return false;
    return !asksToBeKept(found, "delete") && !mayBeKeptWithData(found);
  });
}

/** Whether any of these workloads with the release's labels still runs. No uninstall keeps one unasked. */
export function stillRuns(workloads: readonly KubeObject[]): boolean {
  return workloads.some((workload) => !workload.metadata.deletionTimestamp && !asksToBeKept(workload, "delete"));
}
