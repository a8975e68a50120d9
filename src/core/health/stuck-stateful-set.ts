import { conditionOf } from "../k8s/conditions.js";
import type { KubeObject } from "../k8s/object.js";
import { nameOf } from "../k8s/object.js";
import { numberAt, stringAt } from "../primitives/json.js";
import { staleStatus } from "./health.js";
import { isBroken, isReady, mayBelongTo, phaseOf } from "./pod.js";
import { allowanceOf } from "./wait-cycle.js";

const REVISION_LABEL = "controller-revision-hash";
/** A pod of a revision that never rolled out gets little time. One of the revision before may be recovering its data. */
const LEAST_WAIT_MS = { abandoned: 10_000, current: 300_000 };

/**
 * The pod of an earlier revision that holds up a StatefulSet's rolling update. The controller replaces no pod while one
 * is not ready, not even that one, so neither a fix nor a rollback reaches it. `now` is by the cluster's clock.
 */
export function stuckPodOf(set: KubeObject, candidates: readonly KubeObject[], now: number): KubeObject | undefined {
  const [current, update] = ["currentRevision", "updateRevision"].map((field) => stringAt(set, "status", field));
  if (!update || staleStatus(set) || stringAt(set, "spec", "updateStrategy", "type") === "OnDelete") return undefined;
  const pods = candidates.filter((pod) => pod.metadata.ownerReferences && mayBelongTo(set, pod));
  const revisionOf = ({ metadata }: KubeObject): string | undefined => metadata.labels?.[REVISION_LABEL];
  const unready = pods.filter((pod) => !isReady(pod));
  // While the new revision has not shown that it works, it must not spread.
  if (unready.some((pod) => revisionOf(pod) === update) || pods.some(({ metadata }) => metadata.deletionTimestamp))
    return undefined;
  const start = numberAt(set, "spec", "ordinals", "start") ?? 0;
  const indexOf = ({ metadata }: KubeObject): number => Number(/\d+$/.exec(metadata.name)?.[0]) - start;
  const [partition = 0, replicas = 1] = [
    numberAt(set, "spec", "updateStrategy", "rollingUpdate", "partition"),
    numberAt(set, "spec", "replicas"),
  ];
  const isOverdue = (pod: KubeObject): boolean => {
    const since = Date.parse(conditionOf(pod, "Ready")?.lastTransitionTime ?? pod.metadata.creationTimestamp ?? "");
    const mayRecover = revisionOf(pod) === current && phaseOf(pod) === "Running";
    return now - since > Math.max(allowanceOf(pod), mayRecover ? LEAST_WAIT_MS.current : LEAST_WAIT_MS.abandoned);
  };
  return unready
    .filter((pod) => indexOf(pod) >= partition && indexOf(pod) < replicas && (isBroken(pod) || isOverdue(pod)))
    .sort((a, b) => indexOf(a) - indexOf(b))[0];
}

/** A clause about the StatefulSet. */
export function stuckPodText(pod: KubeObject): string {
  return `its controller does not replace ${nameOf(pod)}, which is of an earlier revision and is not ready`;
}
