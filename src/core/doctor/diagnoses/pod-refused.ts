import { eventsAbout } from "../../health/cause.js";
import { statusCount } from "../../health/health.js";
import { conditionOf } from "../../k8s/conditions.js";
import { DAEMON_SET, DEPLOYMENT, isKind, JOB, STATEFUL_SET } from "../../k8s/kinds.js";
import type { KubeObject } from "../../k8s/object.js";
import { booleanAt, numberAt } from "../../primitives/json.js";
import { BRIEF, type DoctorContext } from "../context.js";
import type { Diagnosis, Problem, RemedyLine } from "../diagnosis.js";

function lacksPods(workload: KubeObject): boolean {
  if (workload.metadata.deletionTimestamp) return false;
  if (isKind(workload, DEPLOYMENT)) return conditionOf(workload, "ReplicaFailure", "True")?.reason === "FailedCreate";
  if (isKind(workload, DAEMON_SET))
    return statusCount(workload, "currentNumberScheduled") < statusCount(workload, "desiredNumberScheduled");
  if (!isKind(workload, JOB)) return statusCount(workload, "replicas") < (numberAt(workload, "spec", "replicas") ?? 1);
  const hasEnded = ["Complete", "Failed"].some((type) => conditionOf(workload, type, "True"));
  return !hasEnded && statusCount(workload, "active") === 0 && !booleanAt(workload, "spec", "suspend");
}

function adviceFor({ commands }: DoctorContext, workload: KubeObject, refusal: string): RemedyLine[] {
  const { namespace } = workload.metadata;
  const [, account] = /serviceaccount "([a-z0-9][a-z0-9.-]*)" not found/.exec(refusal) ?? [];
  if (account) return ["Create the account:", commands.kubectl(namespace, "create", "serviceaccount", account)];
  if (/quota/.test(refusal))
    return ["Raise the quota, or set resources that fit it:", commands.kubectl(namespace, "describe", "resourcequota")];
  if (/failed calling webhook/.test(refusal))
    return ["Repair that webhook. This looks at all of them:", commands.pawl(undefined, "doctor", "-A")];
  return ["Change the pod template so that it is admitted:", commands.on("edit", workload)];
}

export const podRefused: Diagnosis = async (context) => {
  const lists = [DEPLOYMENT, STATEFUL_SET, DAEMON_SET, JOB].map((type) => context.list(type, { keep: lacksPods }));
  const [events, ...workloads] = await Promise.all([context.warnings(), ...lists]);
  return workloads.flatMap((list = []) =>
    list.flatMap((workload): Problem[] => {
      const refusal =
        conditionOf(workload, "ReplicaFailure", "True") ??
        eventsAbout(workload, events).find(({ reason }) => reason === "FailedCreate");
      if (!refusal || !context.isOverdue(workload, workload.metadata.creationTimestamp, BRIEF)) return [];
      return [
        {
          rule: "pod-refused",
          severity: "error",
          object: workload,
          cause: "the API server refuses to create its pods",
          evidence: [refusal.message],
          remedy: adviceFor(context, workload, refusal.message),
        },
      ];
    }),
  );
};
