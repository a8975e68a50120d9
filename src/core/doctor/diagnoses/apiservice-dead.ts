import { conditionOf, describeCondition } from "../../k8s/conditions.js";
import { API_SERVICE } from "../../k8s/kinds.js";
import { fullNameOf, type KubeObject } from "../../k8s/object.js";
import { stringAt } from "../../primitives/json.js";
import { backendsOf } from "../../release/backends.js";
import { BRIEF, type DoctorContext } from "../context.js";
import type { Diagnosis, Problem } from "../diagnosis.js";
import { stateOf } from "../outage.js";
import { terminatingNamespaces } from "../sweep.js";

async function problemOf(context: DoctorContext, apiService: KubeObject): Promise<Problem[]> {
  const available = conditionOf(apiService, "Available");
  const backend = backendsOf(apiService)[0]?.backend;
  if (!backend || !available || !context.isOverdue(apiService, available.lastTransitionTime, BRIEF)) return [];
  const state = await stateOf(context, backend);
  if (state === "starting") {
    context.leaveOpen(fullNameOf(apiService), "its server is starting");
    return [];
  }
  const outage = typeof state === "object" ? state : undefined;
  const problem: Problem = {
    rule: "apiservice-dead",
    severity: "error",
    object: apiService,
    cause: `it gives no answer, which breaks discovery and keeps every namespace from being deleted${outage ? `: ${outage.cause}` : ""}`,
    evidence: [describeCondition(available), outage?.evidence],
    remedy: [
      ...(outage?.remedy ?? [
        "See that the API server can reach its Service, and trusts its certificate:",
        context.commands.kubectl(backend.namespace, "describe", `service/${backend.name}`),
      ]),
      "If its server was removed for good, remove this too:",
      context.commands.on("delete", apiService),
    ],
  };
  return [problem];
}

export const apiServiceDead: Diagnosis = async (context) => {
  // Any of them holds up a namespace that is being deleted.
  const concernsAll = context.namespace === undefined || (await terminatingNamespaces(context)).length > 0;
  const keep = (apiService: KubeObject): boolean =>
    !conditionOf(apiService, "Available", "True") &&
    (concernsAll || stringAt(apiService, "spec", "service", "namespace") === context.namespace);
  const dead = (await context.list(API_SERVICE, { namespace: undefined, keep })) ?? [];
  return (await Promise.all(dead.map((apiService) => problemOf(context, apiService)))).flat();
};
