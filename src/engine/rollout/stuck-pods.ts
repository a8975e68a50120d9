import { statusCount } from "../../core/health/health.js";
import { stuckPodOf, stuckPodText } from "../../core/health/stuck-stateful-set.js";
import { type KubeObject, nameOf, refOf } from "../../core/k8s/object.js";
import { hasStatus } from "../../io/kube/api-error.js";
import { podsOf } from "./examination.js";
import { clusterTime } from "./handover/scene.js";
import type { Run } from "./run.js";

/** The controller gets the first chance. */
const LOOK_AFTER_MS = 2000;
/** A pod that comes back with the old revision is not deleted without end. */
const MAX_DELETIONS = 2;

/** Deletes the broken pods that one StatefulSet's controller would wait on for ever. Their PVCs stay. */
export class StuckPods {
  readonly #run: Run;
  readonly #deletions = new Map<string, number>();
  #isForbidden = false;

  constructor(run: Run) {
    this.#run = run;
  }

  /** Called for as long as the StatefulSet is not healthy. Gives a truer reason for the wait, if it has one. */
  async attend(set: KubeObject, waitedMs: number): Promise<string | undefined> {
    const run = this.#run;
    if (waitedMs < LOOK_AFTER_MS || statusCount(set, "updatedReplicas") >= statusCount(set, "replicas"))
      return undefined;
    const [pods, now] = await Promise.all([podsOf(run, set), clusterTime(run)]);
    const pod = stuckPodOf(set, pods, now);
    if (!pod) return undefined;
    const { name, uid, resourceVersion } = pod.metadata;
    const deletions = this.#deletions.get(name) ?? 0;
    if (run.settings.handover === false || this.#isForbidden || deletions >= MAX_DELETIONS)
      return `${stuckPodText(pod)}; delete that pod`;
    try {
      await run.write(() =>
        run.cluster.delete(refOf(pod), { preconditions: { uid, resourceVersion }, signal: run.signal }),
      );
    } catch (error) {
      if (!hasStatus(error, 403, 409)) throw error;
      this.#isForbidden = hasStatus(error, 403);
      return stuckPodText(pod);
    }
    this.#deletions.set(name, deletions + 1);
    run.settings.onNotice?.(`Deleted a pod of ${nameOf(set)}, since ${stuckPodText(pod)}.`);
    return `${nameOf(pod)} is being replaced`;
  }
}
