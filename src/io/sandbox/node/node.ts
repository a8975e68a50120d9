import { CLAIM, CONFIG_MAP, isKind, POD, SECRET, STORAGE_CLASS, VOLUME } from "../../../core/k8s/kinds.js";
import { type KubeObject, keyOf, type ObjectKey } from "../../../core/k8s/object.js";
import { requirementsOf } from "../../../core/k8s/pod-requirements.js";
import { messageOf } from "../../../core/primitives/errors.js";
import { stringAt } from "../../../core/primitives/json.js";
import { hasStatus } from "../../kube/api-error.js";
import type { Cluster } from "../../kube/cluster.js";
import { WorkQueue } from "../../runtime/work-queue.js";
import { Kubelet } from "./kubelet.js";
import { Mirror } from "./mirror.js";
import { Storage } from "./storage.js";

const WORKERS = 12;
/** The server is the sandbox's own, so the retries of all keys together need no limit. */
const RATE_LIMIT = { firstMs: 50, longestMs: 5000, perSecond: Infinity };

/** Runs until the queue closes. `reconcile` may resolve with a delay to requeue after. */
async function runWorkers(
  queue: WorkQueue,
  reconcile: (key: ObjectKey) => Promise<number | void>,
  onFirstFailure: (key: string, error: unknown) => void,
): Promise<void> {
  const failing = new Set<string>();
  const work = async (): Promise<void> => {
    for (let key = await queue.take(); key !== undefined; key = await queue.take()) {
      try {
        const requeueAfterMs = await reconcile(key as ObjectKey);
        failing.delete(key);
        queue.forget(key);
        if (requeueAfterMs !== undefined) queue.addAfter(key, requeueAfterMs);
      } catch (error) {
        if (!failing.has(key)) onFirstFailure(key, error);
        failing.add(key);
        queue.retry(key);
      }
      queue.done(key);
    }
  };
  await Promise.all(Array.from({ length: WORKERS }, work));
}

/** Simulates the node until the signal aborts. Every error is logged and retried. */
export async function runNode(cluster: Cluster, signal: AbortSignal, log: (line: string) => void): Promise<void> {
  const [pods, claims, volumes] = [new Mirror(POD), new Mirror(CLAIM), new Mirror(VOLUME)];
  const kubelet = new Kubelet(cluster, signal);
  const storage = new Storage(cluster, { pods, volumes }, signal);
  const report = (subject: string, error: unknown): void => {
    if (!signal.aborted && !hasStatus(error, 404, 409)) log(`${subject}: ${messageOf(error)}`);
  };
  const podQueue = new WorkQueue(RATE_LIMIT);
  const claimQueue = new WorkQueue(RATE_LIMIT);
  const volumeQueue = new WorkQueue(RATE_LIMIT);
  const workers = [
    runWorkers(podQueue, (key) => kubelet.reconcile(key, pods.get(key)), report),
    runWorkers(claimQueue, (key) => storage.reconcileClaim(key, claims.get(key)), report),
    runWorkers(volumeQueue, (key) => storage.reconcileVolume(volumes.get(key)), report),
  ];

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
  for (const queue of [podQueue, claimQueue, volumeQueue]) queue.close();
  await Promise.all(workers);
}
