import { conditionOf, describeCondition } from "../../k8s/conditions.js";
import { API_SERVICE } from "../../k8s/kinds.js";
import { fullNameOf, type KubeObject } from "../../k8s/object.js";
import { stringAt } from "../../primitives/json.js";
import { backendsOf } from "../../release/backends.js";
import type { Diagnosis, Trouble } from "../diagnosis.js";
import { BRIEF, type Inquiry } from "../inquiry.js";
import { terminatingNamespaces } from "../namespaces.js";
import { stateOf } from "../outage.js";

async function troubleOf(inquiry: Inquiry, apiService: KubeObject): Promise<Trouble[]> {
  const available = conditionOf(apiService, "Available");
  const backend = backendsOf(apiService)[0]?.backend;
  if (!backend || !available || !inquiry.isOverdue(apiService, available.lastTransitionTime, BRIEF)) return [];
  const state = await stateOf(inquiry, backend);
  if (state === "starting") {
    inquiry.leaveOpen(fullNameOf(apiService), "its server is starting");
    return [];
  }
  const outage = typeof state === "object" ? state : undefined;
  const trouble: Trouble = {
    rule: "apiservice-dead",
    severity: "error",
    object: apiService,
    cause: `it gives no answer, which breaks discovery and keeps every namespace from being deleted${outage ? `: ${outage.cause}` : ""}`,
    evidence: [describeCondition(available), outage?.evidence],
    remedy: [
      ...(outage?.remedy ?? [
        "See that the API server can reach its Service, and trusts its certificate:",
        inquiry.commands.kubectl(backend.namespace, "describe", `service/${backend.name}`),
      ]),
      "If its server was removed for good, remove this too:",
      inquiry.commands.on("delete", apiService),
    ],
  };
  return [trouble];
}

export const apiServiceDead: Diagnosis = async (inquiry) => {
  // Any of them holds up a namespace that is being deleted.
  const concernsAll = inquiry.namespace === undefined || (await terminatingNamespaces(inquiry)).length > 0;
  const keep = (apiService: KubeObject): boolean =>
    !conditionOf(apiService, "Available", "True") &&
    (concernsAll || stringAt(apiService, "spec", "service", "namespace") === inquiry.namespace);
  const dead = (await inquiry.list(API_SERVICE, { namespace: undefined, keep })) ?? [];
  return (await Promise.all(dead.map((apiService) => troubleOf(inquiry, apiService)))).flat();
};
