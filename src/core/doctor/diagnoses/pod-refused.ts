import { eventsAbout } from "../../health/cause.js";
import { statusCount } from "../../health/status.js";
import { conditionOf } from "../../k8s/conditions.js";
import { DAEMON_SET, DEPLOYMENT, isKind, JOB, STATEFUL_SET } from "../../k8s/kinds.js";
import type { KubeObject } from "../../k8s/object.js";
import { booleanAt, numberAt } from "../../primitives/json.js";
import type { Diagnosis, RemedyLine, Trouble } from "../diagnosis.js";
import { BRIEF, type Inquiry } from "../inquiry.js";

function lacksPods(workload: KubeObject): boolean {
  if (workload.metadata.deletionTimestamp) return false;
  if (isKind(workload, DEPLOYMENT)) return conditionOf(workload, "ReplicaFailure", "True")?.reason === "FailedCreate";
  if (isKind(workload, DAEMON_SET))
    return statusCount(workload, "currentNumberScheduled") < statusCount(workload, "desiredNumberScheduled");
  if (!isKind(workload, JOB)) return statusCount(workload, "replicas") < (numberAt(workload, "spec", "replicas") ?? 1);
  const hasEnded = ["Complete", "Failed"].some((type) => conditionOf(workload, type, "True"));
  return !hasEnded && statusCount(workload, "active") === 0 && !booleanAt(workload, "spec", "suspend");
}

function adviceFor({ commands }: Inquiry, workload: KubeObject, refusal: string): RemedyLine[] {
  const { namespace } = workload.metadata;
  const [, account] = /serviceaccount "([a-z0-9][a-z0-9.-]*)" not found/.exec(refusal) ?? [];
  if (account) return ["Create the account:", commands.kubectl(namespace, "create", "serviceaccount", account)];
  if (/quota/.test(refusal))
    return ["Raise the quota, or set resources that fit it:", commands.kubectl(namespace, "describe", "resourcequota")];
  if (/failed calling webhook/.test(refusal))
    return ["Mend that webhook. This looks at all of them:", commands.pawl(undefined, "doctor", "-A")];
  return ["Change the pod template so that it is admitted:", commands.on("edit", workload)];
}

export const podRefused: Diagnosis = async (inquiry) => {
  const lists = [DEPLOYMENT, STATEFUL_SET, DAEMON_SET, JOB].map((type) => inquiry.list(type, { keep: lacksPods }));
  const [events, ...workloads] = await Promise.all([inquiry.warnings(), ...lists]);
  return workloads.flatMap((list = []) =>
    list.flatMap((workload): Trouble[] => {
      const refusal =
        conditionOf(workload, "ReplicaFailure", "True") ??
        eventsAbout(workload, events).find(({ reason }) => reason === "FailedCreate");
      if (!refusal || !inquiry.isOverdue(workload, workload.metadata.creationTimestamp, BRIEF)) return [];
      return [
        {
          rule: "pod-refused",
          severity: "error",
          object: workload,
          cause: "the API server refuses to create its pods",
          evidence: [refusal.message],
          remedy: adviceFor(inquiry, workload, refusal.message),
        },
      ];
    }),
  );
};
