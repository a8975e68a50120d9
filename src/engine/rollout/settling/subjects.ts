import { type Denial, denialKey, denialsIn } from "../../../core/doctor/logs/denials.js";
import { mayBelongTo } from "../../../core/health/pod.js";
import { type CrdShape, crdShape, resourcesServedBy } from "../../../core/k8s/crd.js";
import { runsOnce } from "../../../core/k8s/jobs.js";
import { CRD, isKind, POD } from "../../../core/k8s/kinds.js";
import { type KubeObject, keyOf, refOf } from "../../../core/k8s/object.js";
import { writersOf } from "../../../core/k8s/operators.js";
import { objectsAt, stringAt } from "../../../core/primitives/json.js";
import type { Plan } from "../../../core/release/step.js";
import { readPodLog } from "../../../io/kube/pod-log.js";
import { type Reader, readLive } from "../../../io/kube/reading.js";
import { hasPods, podsOf } from "../examination.js";

const LOG_LINES = 5000;

/** The long-running workloads that a plan writes. */
export function changedWorkloads({ steps, objects }: Plan): KubeObject[] {
  return steps
    .flatMap((step) =>
      step.action === "create" || step.action === "update" ? (objects[step.index]?.object ?? []) : [],
    )
    .filter((object) => (hasPods(object) || isKind(object, POD)) && !runsOnce(object));
}

/** The release's CRDs whose objects a changed workload may write. */
export function managedCrds(plan: Plan): CrdShape[] {
  const objects = plan.objects.map(({ object }) => object);
  const changed = new Set(changedWorkloads(plan).map(keyOf));
  return objects
    .filter((object) => isKind(object, CRD))
    .map(crdShape)
    .filter((crd) => writersOf([crd], objects).some((writer) => changed.has(keyOf(writer))));
}

/** A CRD's objects in every namespace, a page at a time. */
export function wholeResourcesOf({ cluster, signal }: Reader, crd: CrdShape): AsyncIterable<KubeObject> | [] {
  const [served] = resourcesServedBy(crd);
  return served ? cluster.list({ apiVersion: served.apiVersion, kind: served.kind }, { signal }) : [];
}

export async function ownPodsOf(reader: Reader, workload: KubeObject): Promise<KubeObject[]> {
  if (isKind(workload, POD)) return [await readLive(reader, refOf(workload))].filter((pod) => pod !== undefined);
  return (await podsOf(reader, workload)).filter(
    (pod) => mayBelongTo(workload, pod) && !pod.metadata.deletionTimestamp,
  );
}

/** More than any operator has, and few enough for a DaemonSet on a thousand nodes. */
const MAX_PODS_READ = 5;

/** The denials in these pods' logs. `unread` says why a log could not be had. */
export async function denialsOf(
  { cluster, signal }: Reader,
  pods: readonly KubeObject[],
): Promise<{ denials: Denial[]; unread?: string }> {
  const logs = await Promise.all(
    pods
      .slice(0, MAX_PODS_READ)
      .flatMap((pod) =>
        objectsAt(pod, "spec", "containers").map((spec) =>
          readPodLog(cluster, pod, { container: stringAt(spec, "name") ?? "", tailLines: LOG_LINES, signal }),
        ),
      ),
  );
  const denials = logs.flatMap((log) => ("text" in log ? denialsIn(log.text) : []));
  return {
    denials: [...new Map(denials.map((denial) => [denialKey(denial), denial])).values()],
    unread: logs.find((log) => "why" in log)?.why,
  };
}
