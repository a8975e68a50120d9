import {
  CLUSTER_ROLE_BINDING,
  DAEMON_SET,
  DEPLOYMENT,
  isKind,
  POD,
  ROLE_BINDING,
  SERVICE,
  SERVICE_ACCOUNT,
  STATEFUL_SET,
} from "../../k8s/kinds.js";
import { fullNameOf, type KubeObject, nameOf, type TypeRef } from "../../k8s/object.js";
import { isBinding } from "../../k8s/rbac.js";
import type { MissedAccount } from "../../k8s/reference-graph.js";
import { ReferenceGraph } from "../../k8s/reference-graph.js";
import type { Reference } from "../../k8s/references.js";
import { REFERRERS, referrerOf } from "../../k8s/references.js";
import { jsonEqual } from "../../primitives/json.js";
import { ReadError } from "../../release/cluster-reader.js";
import type { DoctorContext } from "../context.js";
import { BRIEF } from "../context.js";
import type { Diagnosis, Problem } from "../diagnosis.js";

const RULE = "reference-broken";
const WORKLOADS = [DEPLOYMENT, STATEFUL_SET, DAEMON_SET];

/** A dump is asked only about the kinds that it holds. */
async function listOf(context: DoctorContext, type: TypeRef): Promise<KubeObject[] | undefined> {
  const namespace = isKind(type, CLUSTER_ROLE_BINDING) ? undefined : context.namespace;
  if (context.cluster.isLive && !isBinding(type)) return context.list(type, { namespace });
  const objects = await context.cluster.list({ ...type, namespace }, { keep: () => true });
  return objects instanceof ReadError ? undefined : objects;
}

/** Many a selector picks nothing on purpose. One is suspect if its own installation has a workload that it nearly picks. */
function evidenceOf(context: DoctorContext, reference: Reference, graph: ReferenceGraph): string | undefined {
  const { from, to } = reference;
  const { installers } = context;
  const own = installers.of(from);
  if ("ref" in to || from.metadata.ownerReferences?.length || own.name === undefined) return undefined;
  const meant = graph.nearMissesOf(to).find((other) => !isKind(other, POD) && jsonEqual(installers.of(other), own));
  return meant && `${nameOf(meant)}, of the same installation, has only some of those labels`;
}

function problemOf(
  context: DoctorContext,
  reference: Reference,
  graph: ReferenceGraph,
  known: readonly TypeRef[],
): Problem[] {
  const { from, to, port } = reference;
  const { targets, lack } = graph.follow(reference);
  const [type, namespaces] = "ref" in to ? [to.ref, [to.ref.namespace]] : [to.type, to.namespaces];
  const isInView = context.namespace === undefined || jsonEqual(namespaces, [context.namespace]);
  if (lack === undefined || !isInView || !isKind(type, ...known) || from.metadata.deletionTimestamp) return [];
  const isCertain = "ref" in to || targets.length > 0;
  const evidence = isCertain || port !== undefined ? undefined : evidenceOf(context, reference, graph);
  if ((!isCertain && !evidence) || !context.hasOutlasted(from.metadata.creationTimestamp, BRIEF)) return [];
  const remedy = ["Correct it, here and in its source:", context.commands.on("edit", from)];
  return [
    {
      rule: RULE,
      severity: "warning",
      object: from,
      cause: `it ${referrerOf(from)?.effect}, since ${lack}`,
      evidence: [evidence],
      remedy,
    },
  ];
}

function bindingProblems(context: DoctorContext, graph: ReferenceGraph): Problem[] {
  const { installers } = context;
  const isOneInstallation = ({ binding, workload }: MissedAccount): boolean =>
    installers.of(binding).name !== undefined && jsonEqual(installers.of(binding), installers.of(workload));
  return graph
    .misplacedSubjects()
    .filter(isOneInstallation)
    .map(({ binding, subject, workload }) => ({
      rule: RULE,
      severity: "warning",
      object: binding,
      cause: `it names ${fullNameOf({ ...SERVICE_ACCOUNT, ...subject })}, so the pods of ${fullNameOf(workload)} lack its role`,
      evidence: [],
      remedy: ["Correct its subject's namespace, here and in its source:", context.commands.on("edit", binding)],
    }));
}

export const referenceBroken: Diagnosis = async (context) => {
  const types = [...WORKLOADS, ...REFERRERS.map(({ type }) => type), ROLE_BINDING, CLUSTER_ROLE_BINDING];
  const [pods, ...lists] = await Promise.all([context.pods(), ...types.map((type) => listOf(context, type))]);
  const known = types.filter((_, index) => lists[index]);
  // A workload that is scaled to nothing still stands for its pods.
  const knowsPods = pods.length > 0 && WORKLOADS.every((type) => known.includes(type));
  const graph = new ReferenceGraph([...lists.flatMap((list) => list ?? []), ...pods]);
  const targets = [...known.filter((type) => isKind(type, SERVICE, ...WORKLOADS)), ...(knowsPods ? [POD] : [])];
  return [
    ...graph.references.flatMap((reference) => problemOf(context, reference, graph, targets)),
    ...bindingProblems(context, graph),
  ];
};
