import { podProblem } from "../../health/cause.js";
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
import { DEPLOYMENT, isKind, REPLICA_SET } from "../../k8s/kinds.js";
import { type KubeObject, nameOf } from "../../k8s/object.js";
import { spanText } from "../../primitives/index.js";
import { BRIEF, type DoctorContext, LONG } from "../context.js";
import type { Diagnosis, Problem } from "../diagnosis.js";
import { locksIn } from "../locks.js";
import { byWorkload, controllerOf, isCurrent, isRunning, runsOf, workloadOf } from "../pods.js";

const RULE = "handover-deadlock";

type Pods = [KubeObject, ...KubeObject[]];

async function waitInLogOf(context: DoctorContext, pod: KubeObject): Promise<string | undefined> {
  const running = runsOf(pod).filter(isRunning);
  const logs = await Promise.all(running.map(({ name }) => context.log(pod, name)));
  return logs.some((log) => log?.candidacy) ? `the log of ${nameOf(pod)} shows it waiting to be leader` : undefined;
}

/** Most healthy operators hold a Lease while their successor starts, however slowly, so that needs more time to tell. */
function isCertain(context: DoctorContext, { newPod, oldPod, lock }: WaitCycle, isWaitLogged: boolean): boolean {
  if (!lock || isHeldForLife(lock, oldPod)) return true;
  const since = new Date(unreadySince(newPod) ?? 0).toISOString();
  return context.isOverdue(newPod, since, isWaitLogged ? BRIEF / 2 : LONG, allowanceOf(newPod));
}

async function inRollout(context: DoctorContext, pods: Pods): Promise<Problem | undefined> {
  const ref = workloadOf(pods[0]);
  const sets = new Set(pods.filter(isCurrent).map((pod) => controllerOf(pod)?.uid));
  if (!isKind(ref, DEPLOYMENT) || sets.size < 2 || pods.filter(isCurrent).every(isReady)) return undefined;
  const { namespace } = ref;
  const [deployment, replicaSets = [], locks] = await Promise.all([
    context.cluster.get(ref).then((answer) => context.received("Deployment objects", answer)),
    context.once(`sets in ${namespace}`, () => context.list(REPLICA_SET, { namespace, metadataOnly: true })),
    locksIn(context, namespace),
  ]);
  if (!deployment) return undefined;
  const generations = generationsOf(deployment, replicaSets, pods);
  const cycle = waitCycleIn({ ...generations, locks, events: await context.warnings(), now: context.now });
  if (!cycle) return undefined;
  const { newPod, oldPod, lock, cause } = cycle;
  const logged = lock && (await waitInLogOf(context, newPod));
  if (!isCertain(context, cycle, logged !== undefined)) return undefined;
  const oldSets = generations.oldSets.filter((set) => sets.has(set.metadata.uid));
  return {
    rule: RULE,
    severity: "error",
    object: deployment,
    cause: `the old pod stays until the new one is ready, but the new one cannot be: ${cause}`,
    evidence: [
      `${nameOf(newPod)} has waited for ${spanText(context.since(newPod.metadata.creationTimestamp))} and has never restarted`,
      lock ? `${nameOf(lock)} is held by ${nameOf(oldPod)}` : podProblem(newPod, await context.warnings()),
      logged,
    ],
    remedy: [
      "Stop the old version. Nothing serves until the new pod is ready, a webhook in that pod included:",
      ...oldSets.map((set) => context.commands.on("scale", set, "--replicas=0")),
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
async function behindEndedHolder(context: DoctorContext, pods: Pods): Promise<Problem | undefined> {
  const [ended, successor] = [pods.filter((pod) => !isAlive(pod)), pods.find(isCurrent)];
  if (!successor || ended.length === 0) return undefined;
  const locks = await locksIn(context, successor.metadata.namespace);
  const [held] = ended.flatMap((holder) =>
    locks.filter((lock) => isHeldForLife(lock, holder)).map((lock) => ({ holder, lock })),
  );
  if (!held || !context.isOverdue(successor, successor.metadata.creationTimestamp, BRIEF)) return undefined;
  return {
    rule: RULE,
    severity: "error",
    object: workloadOf(successor),
    cause: `${nameOf(successor)} cannot lead, since ${nameOf(held.holder)} has ended and still holds the lock ${nameOf(held.lock)} for life`,
    evidence: [
      `${nameOf(held.holder)} is ${phaseOf(held.holder)}, and is the lock's only owner`,
      await waitInLogOf(context, successor),
    ],
    remedy: ["Delete the ended pod, and the lock goes with it:", context.commands.on("delete", held.holder)],
  };
}

export const handoverDeadlock: Diagnosis = async (context) => {
  const problems = byWorkload(await context.pods()).map(
    async (pods) => (await behindEndedHolder(context, pods)) ?? (await inRollout(context, pods)) ?? [],
  );
  return (await Promise.all(problems)).flat();
};
