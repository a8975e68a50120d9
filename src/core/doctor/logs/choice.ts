import { isReady } from "../../health/pod.js";
import type { KubeObject } from "../../k8s/object.js";
import { accountOf } from "../../k8s/workload.js";
import { counted } from "../../primitives/index.js";
import { booleanAt, objectsAt, stringAt } from "../../primitives/json.js";
import type { DoctorContext } from "../context.js";
import { leads, locksIn } from "../locks.js";
import { byWorkload, isCurrent, isRunning, lastExitOf, runsOf, workloadOf } from "../pods.js";

export interface LogToRead {
  pod: KubeObject;
  container: string;
  previous: boolean;
}

const PODS_OF_A_WORKLOAD = 3;
/** From a live cluster, where each is a request that a node has to serve. */
const MAX_LOGS = 300;

function hasToken(pod: KubeObject): boolean {
  const projections = objectsAt(pod, "spec", "volumes").flatMap((volume) => objectsAt(volume, "projected", "sources"));
  return (
    booleanAt(pod, "spec", "automountServiceAccountToken") !== false ||
    projections.some((source) => "serviceAccountToken" in source)
  );
}

function logsOf(pod: KubeObject): LogToRead[] {
  return runsOf(pod).flatMap((run) => {
    const hasFailed = run.status.ready !== true && (lastExitOf(run)?.exitCode ?? 0) !== 0;
    const log = { pod, container: run.name, previous: false };
    if (isRunning(run)) return hasFailed ? [log, { ...log, previous: true }] : [log];
    return hasFailed ? [log] : [];
  });
}

/** Of many replicas, only the leader does the work that could be refused. */
async function spokesmenOf(context: DoctorContext, pods: [KubeObject, ...KubeObject[]]): Promise<KubeObject[]> {
  if (pods.length <= PODS_OF_A_WORKLOAD || !context.cluster.isLive) return pods;
  const locks = await locksIn(context, workloadOf(pods[0]).namespace);
  const rank = (pod: KubeObject): number => (leads(pod, locks) ? 0 : isReady(pod) ? 2 : 1);
  return pods.toSorted((a, b) => rank(a) - rank(b)).slice(0, PODS_OF_A_WORKLOAD);
}

/** An operator has an account of its own, and most other pods have none. */
function urgencyOf({ pod }: LogToRead): number {
  const isNamedSo = /operator|controller|manager/.test(
    `${pod.metadata.name} ${stringAt(pod, "spec", "containers", 0, "name")}`,
  );
  return Number(!isReady(pod)) * 2 + Number(accountOf(pod).name !== "default") * 2 + Number(isNamedSo);
}

/** The logs that may show a refusal, the likeliest first. */
export async function logsToRead(context: DoctorContext): Promise<LogToRead[]> {
  const workloads = byWorkload((await context.pods()).filter((pod) => isCurrent(pod) && hasToken(pod)));
  const pods = (await Promise.all(workloads.map((group) => spokesmenOf(context, group)))).flat();
  const logs = pods.flatMap(logsOf).sort((a, b) => urgencyOf(b) - urgencyOf(a));
  if (!context.cluster.isLive || logs.length <= MAX_LOGS) return logs;
  const why = `one run reads ${MAX_LOGS}, operators' and unready pods' first; -n narrows it`;
  context.leaveOpen(counted(logs.length - MAX_LOGS, "more log"), why);
  return logs.slice(0, MAX_LOGS);
}
