import { CLAIM, CONFIG_MAP, isKind, POD, SECRET, STORAGE_CLASS, VOLUME } from "../../../core/k8s/kinds.js";
import { type KubeObject, keyOf, type ObjectKey } from "../../../core/k8s/object.js";
import { requirementsOf } from "../../../core/k8s/pod-requirements.js";
import { messageOf } from "../../../core/primitives/errors.js";
import { stringAt } from "../../../core/primitives/json.js";
import { hasStatus } from "../../kube/api-error.js";
import type { Cluster } from "../../kube/cluster.js";
import { Kubelet } from "./kubelet.js";
import { Mirror } from "./mirror.js";
import { Storage } from "./storage.js";
import { WorkQueue } from "./work-queue.js";

/** Simulates the node until the signal aborts. Every error is logged and retried. */
export async function runNode(cluster: Cluster, signal: AbortSignal, log: (line: string) => void): Promise<void> {
  const [pods, claims, volumes] = [new Mirror(POD), new Mirror(CLAIM), new Mirror(VOLUME)];
  const kubelet = new Kubelet(cluster, signal);
  const storage = new Storage(cluster, { pods, volumes }, signal);
  const report = (subject: string, error: unknown): void => {
    if (!signal.aborted && !hasStatus(error, 404, 409)) log(`${subject}: ${messageOf(error)}`);
  };
  const podQueue = new WorkQueue<ObjectKey>((key) => kubelet.reconcile(key, pods.get(key)), report);
  const claimQueue = new WorkQueue<ObjectKey>((key) => storage.reconcileClaim(key, claims.get(key)), report);
  const volumeQueue = new WorkQueue<ObjectKey>((key) => storage.reconcileVolume(volumes.get(key)), report);

  const wakeWaitingPods = ({ metadata: { namespace } }: KubeObject): void => {
    const neighbours = pods.all().filter((pod) => pod.metadata.namespace === namespace);
    for (const key of neighbours.map(keyOf)) if (!kubelet.hasStarted(key)) podQueue.add(key);
  };
  const wakePendingClaims = (): void => {
    for (const claim of claims.all()) if (stringAt(claim, "status", "phase") !== "Bound") claimQueue.add(keyOf(claim));
  };
  const onPod = (pod: KubeObject): void => {
    podQueue.add(keyOf(pod));
    for (const { ref } of requirementsOf(pod)) if (isKind(ref, CLAIM)) claimQueue.add(keyOf(ref));
  };
  const onClaim = (claim: KubeObject): void => {
    claimQueue.add(keyOf(claim));
    const held = volumes.all().filter((volume) => stringAt(volume, "spec", "claimRef", "uid") === claim.metadata.uid);
    for (const volume of held) volumeQueue.add(keyOf(volume));
    wakeWaitingPods(claim);
  };
  const onVolume = (volume: KubeObject): void => {
    volumeQueue.add(keyOf(volume));
    wakePendingClaims();
  };

  const follow = (mirror: Mirror, onChange: (object: KubeObject) => void, metadataOnly = false): Promise<void> =>
    mirror.follow(cluster, { signal, metadataOnly, onChange, onError: (error) => report("watch", error) });
  await Promise.all([
    follow(pods, onPod),
    follow(claims, onClaim),
    follow(volumes, onVolume),
    follow(new Mirror(SECRET), wakeWaitingPods, true),
    follow(new Mirror(CONFIG_MAP), wakeWaitingPods, true),
    follow(new Mirror(STORAGE_CLASS), wakePendingClaims, true),
  ]);
  await Promise.all([podQueue, claimQueue, volumeQueue].map((queue) => queue.close()));
}
