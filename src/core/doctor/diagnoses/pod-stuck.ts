import { podProblem } from "../../health/cause.js";
import { isReady, phaseOf } from "../../health/pod.js";
import { allowanceOf } from "../../health/wait-cycle.js";
import { conditionOf } from "../../k8s/conditions.js";
import { type KubeObject, keyOf } from "../../k8s/object.js";
import { spanText } from "../../primitives/index.js";
import { objectsAt, stringAt } from "../../primitives/json.js";
import { BRIEF, type DoctorContext, LONG } from "../context.js";
import type { Diagnosis, Problem } from "../diagnosis.js";
import { leads, locksIn } from "../locks.js";
import { byWorkload, controllerOf, isCurrent, podsText, runsOf, workloadOf } from "../pods.js";
import { wayBack } from "../way-back.js";

/** The findings that already say why a workload's pods are not ready. */
const EXPLANATIONS = new Set([
  "handover-deadlock",
  "statefulset-stuck",
  "crash-loop",
  "memory-kill",
  "image-unavailable",
]);

function unreadyFrom(pod: KubeObject): string | undefined {
  return conditionOf(pod, "Ready")?.lastTransitionTime ?? pod.metadata.creationTimestamp;
}

/** A queue holds a gated pod back on purpose, and a pod that runs to an end need never be ready. */
function shouldBeReady(pod: KubeObject): boolean {
  const runsToAnEnd = (stringAt(pod, "spec", "restartPolicy") ?? "Always") !== "Always";
  const isAtWork = runsToAnEnd && runsOf(pod).some(({ status }) => stringAt(status, "state", "running", "startedAt"));
  return !isAtWork && objectsAt(pod, "spec", "schedulingGates").length === 0;
}

/** Where only the leader is ready, its fellow replicas wait by design. */
async function isStandby(context: DoctorContext, pod: KubeObject, fellows: readonly KubeObject[]): Promise<boolean> {
  const ready = fellows.filter((other) => isReady(other) && controllerOf(other)?.uid === controllerOf(pod)?.uid);
  if (phaseOf(pod) !== "Running" || ready.length === 0) return false;
  const locks = await locksIn(context, pod.metadata.namespace);
  if (ready.some((other) => leads(other, locks))) return ready.length === 1;
  const logs = await Promise.all(runsOf(pod).map(({ name }) => context.log(pod, name)));
  return ready.length === 1 && logs.some((log) => log?.candidacy);
}

function isOverdue(context: DoctorContext, pod: KubeObject): boolean {
  // A Secret or a ConfigMap that is missing does not come by waiting, as a node or a large image may.
  const isMisconfigured = runsOf(pod).some(({ status }) =>
    stringAt(status, "state", "waiting", "reason")?.endsWith("Error"),
  );
  return isMisconfigured
    ? context.isOverdue(workloadOf(pod), unreadyFrom(pod), BRIEF)
    : context.isOverdue(workloadOf(pod), unreadyFrom(pod), LONG, allowanceOf(pod));
}

async function problemOf(context: DoctorContext, fellows: readonly KubeObject[]): Promise<Problem[]> {
  const stuck: KubeObject[] = [];
  for (const pod of fellows.filter((fellow) => !isReady(fellow) && shouldBeReady(fellow)))
    if (!(await isStandby(context, pod, fellows)) && isOverdue(context, pod)) stuck.push(pod);
  const [pod, ...others] = stuck;
  if (!pod) return [];
  const workload = workloadOf(pod);
  const isUnplaced = conditionOf(pod, "PodScheduled", "False") !== undefined;
  const state = isUnplaced ? "finds no node" : phaseOf(pod) === "Running" ? "does not become ready" : "does not start";
  // What a probe printed is the program's own output.
  const why = podProblem(pod, await context.warnings())?.replace(/(probe failed): (?!HTTP|Get|dial)[^]*/, "$1");
  const problem: Problem = {
    rule: "pod-stuck",
    severity: "error",
    object: workload,
    cause: `its pod ${state}${why ? `: ${why}` : ""}`,
    evidence: [`${podsText([pod, ...others])} has not been ready for ${spanText(context.since(unreadyFrom(pod)))}`],
    remedy: [
      isUnplaced ? "Make room, or loosen what it asks for:" : "Supply what it waits for. Its events name that:",
      context.commands.on("describe", pod),
      ...(await wayBack(context, workload)),
    ],
  };
  return [problem];
}

export const podStuck: Diagnosis = async (context, earlier) => {
  const explained = new Set(earlier.filter(({ rule }) => EXPLANATIONS.has(rule)).map(({ object }) => keyOf(object)));
  const workloads = byWorkload((await context.pods()).filter(isCurrent));
  const open = workloads.filter(([pod]) => !explained.has(keyOf(workloadOf(pod))));
  return (await Promise.all(open.map((pods) => problemOf(context, pods)))).flat();
};
