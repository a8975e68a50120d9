import { isReady, phaseOf } from "../../health/pod.js";
import {
  allowanceOf,
  generationsOf,
  isAlive,
  isHeldForLife,
  unreadySince,
  type WaitCycle,
  waitCycleIn,
} from "../../health/wait-cycle.js";
import { conditionOf } from "../../k8s/conditions.js";
import { DEPLOYMENT, isKind, REPLICA_SET } from "../../k8s/kinds.js";
import { type KubeObject, nameOf } from "../../k8s/object.js";
import type { Diagnosis, Trouble } from "../diagnosis.js";
import { spanText } from "../durations.js";
import { BRIEF, type Inquiry, LONG } from "../inquiry.js";
import { locksIn } from "../locks.js";
import { byWorkload, controllerOf, isCurrent, isRunning, runsOf, workloadOf } from "../pods.js";

const RULE = "handover-deadlock";

type Pods = [KubeObject, ...KubeObject[]];

async function waitInLogOf(inquiry: Inquiry, pod: KubeObject): Promise<string | undefined> {
  const running = runsOf(pod).filter(isRunning);
  const logs = await Promise.all(running.map(({ name }) => inquiry.log(pod, name)));
  return logs.some((log) => log?.candidacy) ? `the log of ${nameOf(pod)} shows it waiting to be leader` : undefined;
}

/** Most healthy operators hold a Lease while their successor starts, however slowly, so that needs more time to tell. */
function isBeyondDoubt(inquiry: Inquiry, { newPod, oldPod, lock }: WaitCycle, isWaitLogged: boolean): boolean {
  if (!lock || isHeldForLife(lock, oldPod)) return true;
  const since = new Date(unreadySince(newPod) ?? 0).toISOString();
  return inquiry.isOverdue(newPod, since, isWaitLogged ? BRIEF / 2 : LONG, allowanceOf(newPod));
}

async function inRollout(inquiry: Inquiry, pods: Pods): Promise<Trouble | undefined> {
  const ref = workloadOf(pods[0]);
  const sets = new Set(pods.filter(isCurrent).map((pod) => controllerOf(pod)?.uid));
  if (!isKind(ref, DEPLOYMENT) || sets.size < 2 || pods.filter(isCurrent).every(isReady)) return undefined;
  const { namespace } = ref;
  const [deployment, replicaSets = [], locks] = await Promise.all([
    inquiry.cluster.get(ref).then((answer) => inquiry.heard("Deployment objects", answer)),
    inquiry.once(`sets in ${namespace}`, () => inquiry.list(REPLICA_SET, { namespace, metadataOnly: true })),
    locksIn(inquiry, namespace),
  ]);
  if (!deployment) return undefined;
  const generations = generationsOf(deployment, replicaSets, pods);
  const cycle = waitCycleIn({ ...generations, locks, now: inquiry.now });
  if (!cycle) return undefined;
  const { newPod, oldPod, lock, cause } = cycle;
  const logged = lock && (await waitInLogOf(inquiry, newPod));
  if (!isBeyondDoubt(inquiry, cycle, logged !== undefined)) return undefined;
  const oldSets = generations.oldSets.filter((set) => sets.has(set.metadata.uid));
  return {
    rule: RULE,
    severity: "error",
    object: deployment,
    cause: `the old pod stays until the new one is ready, but the new one cannot be: ${cause}`,
    evidence: [
      `${nameOf(newPod)} has waited for ${spanText(inquiry.since(newPod.metadata.creationTimestamp))} and has never restarted`,
      lock ? `${nameOf(lock)} is held by ${nameOf(oldPod)}` : conditionOf(newPod, "PodScheduled")?.message,
      logged,
    ],
    remedy: [
      "Stop the old version. Nothing serves until the new pod is ready, a webhook in that pod included:",
      ...oldSets.map((set) => inquiry.commands.on("scale", set, "--replicas=0")),
      ...(lock
        ? [
            "Leave the lock alone, or two leaders run at once. If only the old pod is deleted, its replacement may win again.",
          ]
        : []),
      "To prevent it, ship maxSurge: 0 and maxUnavailable: 1 in the rollingUpdate strategy.",
    ],
  };
}

/** An evicted pod stays in the API, and so does the lock that it owns. Its successor may even be ready. */
async function behindEndedHolder(inquiry: Inquiry, pods: Pods): Promise<Trouble | undefined> {
  const [ended, successor] = [pods.filter((pod) => !isAlive(pod)), pods.find(isCurrent)];
  if (!successor || ended.length === 0) return undefined;
  const locks = await locksIn(inquiry, successor.metadata.namespace);
  const [held] = ended.flatMap((holder) =>
    locks.filter((lock) => isHeldForLife(lock, holder)).map((lock) => ({ holder, lock })),
  );
  if (!held || !inquiry.isOverdue(successor, successor.metadata.creationTimestamp, BRIEF)) return undefined;
  return {
    rule: RULE,
    severity: "error",
    object: workloadOf(successor),
    cause: `${nameOf(successor)} cannot lead, since ${nameOf(held.holder)} has ended and still holds the lock ${nameOf(held.lock)} for life`,
    evidence: [
      `${nameOf(held.holder)} is ${phaseOf(held.holder)}, and is the lock's only owner`,
      await waitInLogOf(inquiry, successor),
    ],
    remedy: ["Delete the ended pod, and the lock goes with it:", inquiry.commands.on("delete", held.holder)],
  };
}

export const handoverDeadlock: Diagnosis = async (inquiry) => {
  const troubles = byWorkload(await inquiry.pods()).map(
    async (pods) => (await behindEndedHolder(inquiry, pods)) ?? (await inRollout(inquiry, pods)) ?? [],
  );
  return (await Promise.all(troubles)).flat();
};
