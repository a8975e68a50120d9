import { conditionsOf, describeCondition, type ObservedCondition } from "../k8s/conditions.js";
import { FIELD_MANAGER, type KubeObject } from "../k8s/object.js";
import { numberAt } from "../primitives/json.js";
import { failed, HEALTHY, type Health, staleStatus, waiting } from "./health.js";

/** The first of these that a resource has speaks for it. */
const SUMMARIES = [
  "Ready",
  "Available",
  "Healthy",
  "Succeeded",
  "Successful",
  "Complete",
  "Programmed",
  "Reconciled",
  "Synced",
  "Accepted",
];
const PROBLEMS = ["Degraded", "Failure", "Failed", "Error", "Reconciling"];

const PROBLEM_TYPE = /^(Stalled|Degraded|Failure|Failed|Error)$/;
const PROBLEM_REASON = /fail|error|forbidden|denied|invalid|degraded/i;

/** Whether its conditions say that something went wrong, and not just that it is being worked on. */
export function reportsFailure(resource: KubeObject): boolean {
  return conditionsOf(resource).some(({ type, status, reason }) =>
    PROBLEM_TYPE.test(type) ? status === "True" : status === "False" && PROBLEM_REASON.test(reason),
  );
}

function silent(reason: string): Health {
  return { state: "unknown", reason, mayReport: true };
}

/** For a status with no generation, the times of the last writes are all that can tell. */
function statusPredatesSpec(resource: KubeObject): boolean {
  const entries = resource.metadata.managedFields ?? [];
  const appliedAt = entries.find((entry) => entry.manager === FIELD_MANAGER)?.time;
  const reports = entries.filter((entry) => entry.subresource === "status");
  if ((resource.metadata.generation ?? 1) === 1 || appliedAt === undefined || reports.length === 0) return false;
  return reports.every((entry) => (entry.time ?? "") < appliedAt);
}

function firstOf(resource: KubeObject, types: readonly string[], status?: string): ObservedCondition | undefined {
  const conditions = conditionsOf(resource);
  return types.flatMap((type) => conditions.filter((c) => c.type === type && (!status || c.status === status)))[0];
}

/** The condition that its health follows. */
export function decisiveConditionOf(resource: KubeObject): ObservedCondition | undefined {
  return firstOf(resource, ["Stalled", ...PROBLEMS], "True") ?? firstOf(resource, SUMMARIES);
}

export function customResourceHealth(resource: KubeObject): Health {
  const conditions = conditionsOf(resource);
  const verdict = decisiveConditionOf(resource);
  const generations = [numberAt(resource, "status", "observedGeneration"), verdict?.observedGeneration].filter(
    // Zero is a field that the operator declares and never sets.
    (generation): generation is number => generation !== undefined && generation > 0,
  );
  const stale = generations.length > 0 && staleStatus(resource, Math.min(...generations));
  if (stale) return stale;
  if (!verdict) {
    const busy = firstOf(resource, ["Progressing"], "True");
    if (busy) return waiting(describeCondition(busy));
    return silent(
      conditions.length > 0 ? "none of its conditions says whether it is ready" : "it reports no conditions",
    );
  }
  const mayBeOld = generations.length === 0 && statusPredatesSpec(resource);
  if (verdict.type === "Stalled" && !mayBeOld) return failed(describeCondition(verdict));
  if (!SUMMARIES.includes(verdict.type) || verdict.status !== "True") return waiting(describeCondition(verdict));
  return mayBeOld ? silent(`${verdict.type} is True, but was set before the last change`) : HEALTHY;
}
