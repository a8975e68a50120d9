import { CONFIG_MAP, isKind, NODE, POD, PVC, SECRET, STORAGE_CLASS, VOLUME } from "../../../core/k8s/kinds.js";
import type { KubeObject, TypeRef } from "../../../core/k8s/object.js";
import { requirementsOf } from "../../../core/k8s/pod-requirements.js";
import { messageOf } from "../../../core/primitives/index.js";
import { stringAt } from "../../../core/primitives/json.js";
import { Runtime } from "../../containers/runtime.js";
import { hasStatus } from "../../kube/api-error.js";
import type { Cluster } from "../../kube/cluster.js";
import { cacheKey, Informer, nameFromKey } from "../../runtime/informer.js";
import { WorkQueue } from "../../runtime/work-queue.js";
import { Kubelet } from "./kubelet.js";
import { Storage } from "./storage.js";

const WORKERS = 12;
/** The server is the sandbox's own, so the retries of all keys together need no limit. */
const RATE_LIMIT = { firstMs: 50, longestMs: 5000, perSecond: Infinity };

/** Runs until the queue closes. `reconcile` may resolve with a delay to requeue after. */
async function runWorkers(
  queue: WorkQueue,
  reconcile: (key: string) => Promise<number | void>,
  onFirstFailure: (key: string, error: unknown) => void,
): Promise<void> {
  const failing = new Set<string>();
  const work = async (): Promise<void> => {
    for (let key = await queue.take(); key !== undefined; key = await queue.take()) {
      try {
        const requeueAfterMs = await reconcile(key);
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
export async function runNode(
  cluster: Cluster,
  signal: AbortSignal,
  log: (line: string) => void,
  runtime?: Runtime,
): Promise<void> {
  const reportAs =
    (subject: string) =>
    (key: string, error: unknown): void => {
      if (!signal.aborted && !hasStatus(error, 404, 409)) log(`${subject} ${key}: ${messageOf(error)}`);
    };
  const informerOf = (type: TypeRef, metadataOnly = false): Informer =>
    new Informer(cluster, { ...type, metadataOnly }, { onError: (error) => reportAs("watch")(type.kind, error) });
  const [pods, claims, volumes, nodes] = [informerOf(POD), informerOf(PVC), informerOf(VOLUME), informerOf(NODE)];
  const kubelet = new Kubelet(cluster, { nodes, runtime, wake: (key) => podQueue.add(key) }, signal);
  const storage = new Storage(cluster, { pods, volumes }, signal);
  const podQueue = new WorkQueue(RATE_LIMIT);
  const claimQueue = new WorkQueue(RATE_LIMIT);
  const volumeQueue = new WorkQueue(RATE_LIMIT);
  const workers = [
    runWorkers(podQueue, (key) => kubelet.reconcile(key, pods.peek(nameFromKey(key))), reportAs("pod")),
    runWorkers(claimQueue, (key) => storage.reconcileClaim(key, claims.peek(nameFromKey(key))), reportAs("claim")),
    runWorkers(volumeQueue, (key) => storage.reconcileVolume(volumes.peek(nameFromKey(key))), reportAs("volume")),
  ];

  const wakeWaitingPods = ({ metadata: { namespace } }: KubeObject): void => {
    const neighbours = pods.known().filter((pod) => pod.metadata.namespace === namespace);
    for (const key of neighbours.map((pod) => cacheKey(pod.metadata))) if (!kubelet.hasStarted(key)) podQueue.add(key);
  };
  const wakeUnscheduledPods = (): void => {
    for (const pod of pods.known()) if (!stringAt(pod, "spec", "nodeName")) podQueue.add(cacheKey(pod.metadata));
  };
  const wakePendingClaims = (): void => {
    for (const claim of claims.known())
      if (stringAt(claim, "status", "phase") !== "Bound") claimQueue.add(cacheKey(claim.metadata));
  };
  const onPod = (pod: KubeObject): void => {
    podQueue.add(cacheKey(pod.metadata));
    for (const { ref } of requirementsOf(pod)) if (isKind(ref, PVC)) claimQueue.add(cacheKey(ref));
  };
  const onClaim = (claim: KubeObject): void => {
    claimQueue.add(cacheKey(claim.metadata));
    const held = volumes.known().filter((volume) => stringAt(volume, "spec", "claimRef", "uid") === claim.metadata.uid);
    for (const volume of held) volumeQueue.add(cacheKey(volume.metadata));
    wakeWaitingPods(claim);
  };
  const onVolume = (volume: KubeObject): void => {
    volumeQueue.add(cacheKey(volume.metadata));
    wakePendingClaims();
  };

  const follow = (informer: Informer, handle: (object: KubeObject) => void): Promise<void> => {
    informer.onChange(({ before, after = before }) => after && handle(after));
    return informer.run(signal);
  };
  await Promise.all([
    follow(pods, onPod),
    follow(nodes, wakeUnscheduledPods),
    follow(claims, onClaim),
    follow(volumes, onVolume),
    follow(informerOf(SECRET, true), wakeWaitingPods),
    follow(informerOf(CONFIG_MAP, true), wakeWaitingPods),
    follow(informerOf(STORAGE_CLASS, true), wakePendingClaims),
  ]);
  for (const queue of [podQueue, claimQueue, volumeQueue]) queue.close();
  await Promise.all(workers);
}
