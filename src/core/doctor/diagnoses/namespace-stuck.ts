import { describeDeletion } from "../../health/health.js";
import { conditionsOf, explain } from "../../k8s/conditions.js";
import { type KubeObject, nameOf, refOf } from "../../k8s/object.js";
import { listed, spanText } from "../../primitives/index.js";
import { BRIEF, type DoctorContext, LONG } from "../context.js";
import type { Diagnosis, Problem, RemedyLine } from "../diagnosis.js";
import { terminatingNamespaces } from "../sweep.js";

function problemOf(context: DoctorContext, namespace: KubeObject, earlier: readonly Problem[]): Problem {
  const { name, deletionTimestamp, finalizers = [] } = namespace.metadata;
  const complaints = conditionsOf(namespace).filter(({ status }) => status === "True");
  const isUndiscovered = complaints.some(({ type }) => type === "NamespaceDeletionDiscoveryFailure");
  const blockers = earlier.filter(
    ({ rule, object }) =>
      (rule === "finalizer-stuck" && refOf(object).namespace === name) ||
      (rule === "apiservice-dead" && isUndiscovered),
  );
  const ownCause =
    finalizers.length > 0 && complaints.length === 0 ? describeDeletion(namespace) : "objects remain in it";
  const next: RemedyLine[] =
    blockers.length > 0
      ? [
          `Repair ${listed(blockers.map(({ object }) => nameOf(object)))}, as its own finding says, and the namespace goes by itself:`,
        ]
      : ["Resolve what its conditions name, and it goes by itself:"];
  return {
    rule: "namespace-stuck",
    severity: isUndiscovered || context.hasOutlasted(deletionTimestamp, LONG) ? "error" : "warning",
    object: namespace,
    cause: `it stays Terminating: ${isUndiscovered ? "an API gives no answer, so it cannot be shown to be empty" : ownCause}`,
    evidence: [`it was deleted ${spanText(context.since(deletionTimestamp))} ago`, ...complaints.map(explain)],
    remedy: [
      ...next,
      context.commands.on("describe", namespace),
      "Do not clear its spec.finalizers: what it holds would stay in storage, and come back with the name.",
    ],
  };
}

export const namespaceStuck: Diagnosis = async (context, earlier) =>
  (await terminatingNamespaces(context))
    .filter((namespace) => context.isOverdue(namespace, namespace.metadata.deletionTimestamp, BRIEF))
    .map((namespace) => problemOf(context, namespace, earlier));
