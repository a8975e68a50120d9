import { CSV, DEPLOYMENT } from "../../k8s/kinds.js";
import { type KubeObject, keyOf, nameOf, type Ref, refOf } from "../../k8s/object.js";
import { listed } from "../../primitives/index.js";
import { objectsAt, stringAt } from "../../primitives/json.js";
import { BRIEF, type DoctorContext, LONG } from "../context.js";
import type { Diagnosis, Problem, RemedyLine } from "../diagnosis.js";
import { beside, olmObjects, statusText } from "../olm.js";
import { GROUP_REASONS, OPERATOR_GROUP_RULE } from "./operatorgroup-invalid.js";

function deploymentsOf(csv: KubeObject): Ref[] {
  return objectsAt(csv, "spec", "install", "spec", "deployments").map((deployment) => ({
    ...DEPLOYMENT,
    namespace: csv.metadata.namespace,
    name: stringAt(deployment, "name") ?? "",
  }));
}

/** OLM cycles a failing install through its phases, so the last transition is always recent. */
function unsettledSince(csv: KubeObject): string | undefined {
  const history = objectsAt(csv, "status", "conditions");
  const lastGood = history.findLastIndex(({ phase }) => phase === "Succeeded");
  if (lastGood === -1) return csv.metadata.creationTimestamp;
  return stringAt(history[lastGood + 1], "lastTransitionTime") ?? stringAt(csv, "status", "lastTransitionTime");
}

function unmetOf(csv: KubeObject): string[] {
  return objectsAt(csv, "status", "requirementStatus")
    .filter(({ status }) => status !== "Present" && status !== "Satisfied")
    .map((need) => `${stringAt(need, "kind")} ${stringAt(need, "name")} is ${stringAt(need, "status")}`);
}

function adviceFor({ commands }: DoctorContext, csv: KubeObject, causes: readonly Problem[]): RemedyLine[] {
  const [reason, deployments] = [statusText(csv, "reason"), deploymentsOf(csv)];
  const messages = [csv.status, ...objectsAt(csv, "status", "conditions").slice(-3)].map(
    (each) => stringAt(each, "message") ?? "",
  );
  const immutable = messages.find((message) => message.includes("field is immutable"));
  const changed = deployments.filter(({ name }) => immutable?.includes(`"${name}"`));
  if (changed.length > 0) {
    const advice =
      "Its selector changed. Delete the Deployment, and OLM makes the new one; the operator is down meanwhile:";
    return [advice, ...changed.map((deployment) => commands.on("delete", deployment))];
  }
  if (causes.length > 0) {
    const named = listed(causes.map(({ rule, object }) => `${rule} in ${nameOf(object)}`));
    return [
      `Resolve ${named}, as its own finding says. OLM then goes on by itself:`,
      commands.on("get", csv, "--watch"),
    ];
  }
  if (reason.startsWith("Requirements"))
    return ["Install what it lacks, and OLM goes on. Its status lists each requirement:", commands.on("describe", csv)];
  if (reason === "InterOperatorGroupOwnerConflict" || reason === "OwnerConflict") {
    const find = commands.kubectl(
      undefined,
      "get",
      "clusterserviceversions.operators.coreos.com",
      "-A",
      "-l",
      "!olm.copiedFrom",
    );
    return ["Another operator provides the same API. Find it, and uninstall one of the two:", find];
  }
  if (!statusText(csv, "phase"))
    return ["See that OLM runs:", commands.kubectl(undefined, "get", "pods", "-A", "-l", "app=olm-operator")];
  return [
    "OLM has no rollback. See what holds it up:",
    ...[csv, ...deployments].map((each) => commands.on("describe", each)),
  ];
}

function problemOf(
  context: DoctorContext,
  csv: KubeObject,
  neighbours: readonly KubeObject[],
  earlier: readonly Problem[],
): Problem[] {
  const [phase, reason] = [statusText(csv, "phase"), statusText(csv, "reason")];
  const replaces = (newer: KubeObject, older: KubeObject): boolean =>
    stringAt(newer, "spec", "replaces") === older.metadata.name;
  const isGroups = ({ rule, object }: Problem): boolean =>
    rule === OPERATOR_GROUP_RULE && refOf(object).name === csv.metadata.namespace;
  if (phase === "Succeeded" || (GROUP_REASONS.has(reason) && earlier.some(isGroups))) return [];
  // Its successor's finding covers it.
  if (neighbours.some((other) => replaces(other, csv) && statusText(other, "phase") !== "Succeeded")) return [];
  const own = new Set(deploymentsOf(csv).map(keyOf));
  const causes = earlier.filter(
    (problem) => problem.severity === "error" && (own.has(keyOf(problem.object)) || isGroups(problem)),
  );
  const multiples = phase === "Failed" ? 0 : causes.length > 0 ? BRIEF : LONG;
  if (!context.isOverdue(csv, unsettledSince(csv), multiples)) return [];
  const older = neighbours.find((other) => replaces(csv, other));
  const isLeftOver = phase === "Replacing" && neighbours.some((other) => replaces(other, csv));
  return [
    {
      rule: "csv-stuck",
      severity: "error",
      object: csv,
      cause: phase
        ? `it stays ${phase}${reason && ` (${reason})`}: ${statusText(csv, "message") || "OLM gives no reason"}`
        : "OLM has not taken it up",
      evidence: [
        ...unmetOf(csv).slice(0, 5),
        older && `${nameOf(older)} stays ${statusText(older, "phase")} meanwhile, which blocks further upgrades`,
        ...causes.map(({ object, cause }) => `${nameOf(object)}: ${cause}`),
      ],
      remedy: isLeftOver
        ? ["Its successor has succeeded, so it may go:", context.commands.on("delete", csv)]
        : adviceFor(context, csv, causes),
    },
  ];
}

export const csvStuck: Diagnosis = async (context, earlier) => {
  const csvs = (await olmObjects(context, CSV)) ?? [];
  return csvs.flatMap((csv) => problemOf(context, csv, beside(csv, csvs), earlier));
};
