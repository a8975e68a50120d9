import { isKind, PVC, STATEFUL_SET } from "../k8s/kinds.js";
import { selectorMatches } from "../k8s/label-selector.js";
import { type KubeObject, keyOf, refOf } from "../k8s/object.js";
import { replicasBeforeStop } from "../k8s/operators.js";
import { digestOf } from "../primitives/digest.js";
import { jsonEqual, numberAt, objectsAt, stringAt, stringMapAt, valueAt } from "../primitives/json.js";
import type { Plan, Task } from "../release/step.js";
import type { Repairs } from "./input.js";

/** The controller can neither give a running pod another volume nor another subdomain. */
function canKeepPods(live: KubeObject, wanted: KubeObject): boolean {
  const claimNames = (set: KubeObject): unknown[] =>
    objectsAt(set, "spec", "volumeClaimTemplates").map((claim) => stringAt(claim, "metadata", "name"));
  const serviceName = (set: KubeObject): string => stringAt(set, "spec", "serviceName") ?? "";
  const isSettled = valueAt(live, "status", "currentRevision") === valueAt(live, "status", "updateRevision");
  return (
    isSettled &&
    selectorMatches(valueAt(wanted, "spec", "selector"), stringMapAt(live, "spec", "template", "metadata", "labels")) &&
    serviceName(live) === serviceName(wanted) &&
    jsonEqual(claimNames(live), claimNames(wanted))
  );
}

/** Without a `successor`, no pod stays. */
export function removalTask(live: KubeObject, repairs: Repairs, successor?: KubeObject): Task {
  const pods = isKind(live, STATEFUL_SET)
    ? { selector: valueAt(live, "spec", "selector"), stay: successor !== undefined && canKeepPods(live, successor) }
    : undefined;
  const dependents = repairs.dependents.get(keyOf(live)) ?? [];
  return { action: "remove", object: refOf(live), uid: live.metadata.uid ?? "", dependents, pods };
}

/** The count that a workload's successor would otherwise lose to the default of one. */
export function inheritedReplicas(live: KubeObject, successor: KubeObject): number | undefined {
  const replicas = replicasBeforeStop(live) ?? numberAt(live, "spec", "replicas");
  return replicas === 1 || numberAt(successor, "spec", "replicas") !== undefined ? undefined : replicas;
}

export function reattachmentTasks(live: KubeObject, repairs: Repairs): Task[] {
  // Whether a StatefulSet owns its PVCs is for its new retention policy to say.
  const dependents = (repairs.dependents.get(keyOf(live)) ?? []).filter(
    (dependent) => !(isKind(live, STATEFUL_SET) && isKind(dependent, PVC)),
  );
  return dependents.length > 0 ? [{ action: "reattach", object: refOf(live), dependents }] : [];
}

/** The reattachments that a plan did not reach, for those owners that are still `wanted`. */
export function unfinishedReattachments(
  { steps }: Plan,
  done: ReadonlySet<number>,
  wanted: readonly KubeObject[],
): Task[] {
  const keys = new Set(wanted.map(keyOf));
  return steps.flatMap((step, index): Task[] =>
    step.action === "reattach" && !done.has(index) && keys.has(keyOf(step.object))
      ? [{ action: "reattach", object: step.object, dependents: step.dependents }]
      : [],
  );
}

const MAX_STEM_LENGTH = 200;

/** A copy of a binding under another name, which keeps the old version's permissions in force while it may run. */
export function bridgeFor(binding: KubeObject): KubeObject {
  const { apiVersion, kind, roleRef, subjects, metadata } = binding;
  const name = `${metadata.name.slice(0, MAX_STEM_LENGTH)}-pawl-bridge-${digestOf(metadata.uid ?? "").slice(0, 6)}`;
  return { apiVersion, kind, metadata: { name, namespace: metadata.namespace }, roleRef, subjects };
}
