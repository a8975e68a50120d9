import { mayBelongTo } from "../../../core/health/pod.js";
import {
  type Generations,
  generationsOf,
  isAlive,
  mayAwaitVolume,
  unreadySince,
  type WaitCycle,
  waitCycleIn,
} from "../../../core/health/wait-cycle.js";
import { CONFIG_MAP, DEPLOYMENT, isKind, LEASE, POD, REPLICA_SET } from "../../../core/k8s/kinds.js";
import { formatSelector } from "../../../core/k8s/label-selector.js";
import { type KubeObject, refOf } from "../../../core/k8s/object.js";
import { valueAt } from "../../../core/primitives/json.js";
import { belongsTo } from "../../../core/release/ownership/labels.js";
import { listAll, type Reader, readLive, unlessForbidden } from "../../../io/kube/reading.js";
import { podsOf, readEventsAbout } from "../examination.js";
import type { Run } from "../run.js";

/** A rolling Deployment, and what runs the version before it. */
export interface Succession extends Generations {
  /** Its old ReplicaSets, and the Deployments beside it that left the release and are pruned only at the end. */
  predecessors: { controller: KubeObject; pods: KubeObject[] }[];
}

async function departingDeployments(run: Run, namespace: string | undefined): Promise<KubeObject[]> {
  const refs = run.plan.steps.flatMap(({ action, object }) =>
    action === "delete" && isKind(object, DEPLOYMENT) && object.namespace === namespace ? [object] : [],
  );
  const deployments = await Promise.all(refs.map((ref) => readLive(run, ref)));
  return deployments.filter((live): live is KubeObject => live !== undefined && belongsTo(live, run.id));
}

export async function successionOf(run: Run, deployment: KubeObject): Promise<Succession> {
  const { namespace } = deployment.metadata;
  const labelSelector = formatSelector(valueAt(deployment, "spec", "selector"));
  const [sets, pods, departing] = await Promise.all([
    listAll(run, { ...REPLICA_SET, namespace }, { labelSelector }).catch(unlessForbidden),
    podsOf(run, deployment),
    departingDeployments(run, namespace),
  ]);
  const generations = generationsOf(deployment, sets ?? [], pods);
  const predecessors = await Promise.all(
    [...generations.oldSets, ...departing].map(async (controller) => {
      const candidates = isKind(controller, REPLICA_SET) ? generations.oldPods : await podsOf(run, controller);
      return { controller, pods: candidates.filter((pod) => isAlive(pod) && mayBelongTo(controller, pod)) };
    }),
  );
  return { ...generations, predecessors, oldPods: predecessors.flatMap((predecessor) => predecessor.pods) };
}

/** The Leases of a namespace, and those of its ConfigMaps that may be locks. */
export async function locksIn(reader: Reader, namespace: string | undefined): Promise<KubeObject[]> {
  const [leases = [], maps = []] = await Promise.all([
    listAll(reader, { ...LEASE, namespace }).catch(unlessForbidden),
    listAll(reader, { ...CONFIG_MAP, namespace }, { metadataOnly: true }).catch(unlessForbidden),
  ]);
  const isPodOwned = ({ metadata }: KubeObject): boolean =>
    metadata.ownerReferences?.some((owner) => isKind(owner, POD)) ?? false;
  const whole = await Promise.all(maps.map(async (map) => (isPodOwned(map) ? readLive(reader, refOf(map)) : map)));
  return [...leases, ...whole.filter((map) => map !== undefined)];
}

/** A pod's times are the cluster's, and this machine's clock may be minutes off. */
export async function clusterTime({ cluster, signal }: Reader): Promise<number> {
  return (await cluster.request({ method: "GET", path: "/version", signal })).serverTime ?? Date.now();
}

export async function waitCycleOf(run: Run, { newPods, oldPods }: Succession): Promise<WaitCycle | undefined> {
  const [oldPod] = oldPods;
  if (!oldPod || newPods.length === 0) return undefined;
  const mayWaitForLock = newPods.some((pod) => unreadySince(pod) !== undefined);
  const attaching = newPods.filter((pod) => oldPods.some((old) => mayAwaitVolume(pod, old)));
  const [locks, now, events] = await Promise.all([
    mayWaitForLock ? locksIn(run, oldPod.metadata.namespace) : [],
    clusterTime(run),
    attaching[0] && readEventsAbout(run, attaching[0], []),
  ]);
  return waitCycleIn({ newPods, oldPods, locks, now, events });
}
