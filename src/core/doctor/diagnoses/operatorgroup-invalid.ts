import { CSV, NAMESPACE, OPERATOR_GROUP, SUBSCRIPTION } from "../../k8s/kinds.js";
import { type KubeObject, nameOf, refOf } from "../../k8s/object.js";
import { groupBy, listed } from "../../primitives/index.js";
import { objectsAt, stringAt } from "../../primitives/json.js";
import { shellWord } from "../../release/commands.js";
import { BRIEF, type DoctorContext } from "../context.js";
import type { Diagnosis, Problem, RemedyLine } from "../diagnosis.js";
import { beside, olmObjects, statusText } from "../olm.js";

export const OPERATOR_GROUP_RULE = "operatorgroup-invalid";

/** A ClusterServiceVersion's reasons that this diagnosis explains. */
export const GROUP_REASONS = new Set(["NoOperatorGroup", "TooManyOperatorGroups", "UnsupportedOperatorGroup"]);

/** The namespaces in which OLM waits for want of a fit OperatorGroup, and for nothing that needs a finding of its own. */
export function ungroupedNamespaces(earlier: readonly Problem[]): Set<string> {
  return new Set(earlier.filter(({ rule }) => rule === OPERATOR_GROUP_RULE).map(({ object }) => refOf(object).name));
}

function modesOf(csv: KubeObject): string[] {
  return objectsAt(csv, "spec", "installModes").flatMap((mode) =>
    mode.supported ? (stringAt(mode, "type") ?? []) : [],
  );
}

/** The targets that suit an operator: its own namespace where it cannot watch all. Undefined means all. */
function targetsFor(csv: KubeObject | undefined, namespace: string): string[] | undefined {
  return csv && !modesOf(csv).includes("AllNamespaces") ? [namespace] : undefined;
}

function creation({ commands }: DoctorContext, namespace: string, csv: KubeObject | undefined): RemedyLine[] {
  const targetNamespaces = targetsFor(csv, namespace);
  const group = JSON.stringify({ ...OPERATOR_GROUP, metadata: { name: namespace }, spec: { targetNamespaces } });
  const { command } = commands.kubectl(namespace, "create", "-f", "-");
  return [
    `Create one. This one has its operators watch ${targetNamespaces ? "this namespace only" : "every namespace"}:`,
    { command: `printf %s ${shellWord(group)} | ${command}` },
  ];
}

function retargeting({ commands }: DoctorContext, group: KubeObject, csv: KubeObject): RemedyLine[] {
  if (!modesOf(csv).some((mode) => mode === "AllNamespaces" || mode === "OwnNamespace"))
    return ["Set spec.targetNamespaces to fit one of those modes:", commands.on("edit", group)];
  const targetNamespaces = targetsFor(csv, group.metadata.namespace ?? "") ?? null;
  return [
    `Install it in a namespace of its own, or have every operator here watch ${targetNamespaces ? "this namespace only" : "all namespaces"}:`,
    commands.on("patch", group, "--type=merge", "-p", JSON.stringify({ spec: { targetNamespaces, selector: null } })),
  ];
}

function problemIn(
  context: DoctorContext,
  members: [KubeObject, ...KubeObject[]],
  known: KubeObject[] | undefined,
): Problem[] {
  const [first] = members;
  const name = first.metadata.namespace ?? "";
  const groups = beside(first, known);
  const complaining = members.find((member) => GROUP_REASONS.has(statusText(member, "reason")));
  const reason = complaining && statusText(complaining, "reason");
  const said = complaining && `${nameOf(complaining)} is ${reason}: ${statusText(complaining, "message")}`;
  const base = { rule: OPERATOR_GROUP_RULE, severity: "error", object: { ...NAMESPACE, name } } as const;
  const waiting = `it holds ${listed(members.map(nameOf))}`;
  if (groups.length > 1 || (!known && reason === "TooManyOperatorGroups")) {
    const newer = groups
      .sort((a, b) => context.since(b.metadata.creationTimestamp) - context.since(a.metadata.creationTimestamp))
      .slice(1);
    const commands = newer.map((group) => context.commands.on("delete", group));
    return [
      {
        ...base,
        cause: "it has more than one OperatorGroup, and OLM installs nothing unless there is exactly one",
        evidence: [known && `it has ${listed(groups.map(nameOf))}`, said],
        remedy: known
          ? ["Keep one. This keeps the oldest:", ...commands]
          : ["Delete all but one:", context.commands.kubectl(name, "get", "operatorgroups.operators.coreos.com")],
      },
    ];
  }
  if (known ? groups.length === 0 : reason === "NoOperatorGroup") {
    if (!complaining && !context.isOverdue(first, first.metadata.creationTimestamp, BRIEF)) return [];
    const csv = members.find(({ kind }) => kind === CSV.kind);
    const cause = "it has no OperatorGroup, and OLM installs nothing without one";
    return [{ ...base, cause, evidence: [waiting, said], remedy: creation(context, name, csv) }];
  }
  const [group] = groups;
  if (!complaining || reason !== "UnsupportedOperatorGroup") return [];
  return [
    {
      ...base,
      cause: `its OperatorGroup's targets do not suit ${nameOf(complaining)}, which supports ${listed(modesOf(complaining), 4) || "no install mode"}`,
      evidence: [said],
      remedy: group
        ? retargeting(context, group, complaining)
        : ["Set its targets to fit:", context.commands.kubectl(name, "edit", "operatorgroups.operators.coreos.com")],
    },
  ];
}

export const operatorGroupInvalid: Diagnosis = async (context) => {
  const [csvs = [], subscriptions = []] = await Promise.all([
    olmObjects(context, CSV),
    olmObjects(context, SUBSCRIPTION),
  ]);
  const namespaces = groupBy([...csvs, ...subscriptions], ({ metadata }) => metadata.namespace);
  const problems = [...namespaces].map(async ([namespace, members]) =>
    problemIn(context, members, await context.list(OPERATOR_GROUP, { namespace })),
  );
  return (await Promise.all(problems)).flat();
};
