import { CSV, isKind, OLM_GROUP, OPERATOR_CONDITION, ROLE, ROLE_BINDING } from "../../../core/k8s/kinds.js";
import type { KubeObject } from "../../../core/k8s/object.js";
import { type JsonObject, jsonEqual, listAt, objectsAt, stringAt, stringsAt } from "../../../core/primitives/json.js";
import { hasStatus } from "../../../io/kube/api-error.js";
import type { Context, Task } from "../../../io/runtime/context.js";
import { ownedBy } from "../../../io/runtime/owners.js";
import { controller } from "../../../io/runtime/reconcile-loop.js";
import { applyUnless } from "../guarded-apply.js";
import { writeStatus } from "../status.js";
import { namespaceOf, noteOn, RESYNC_MS } from "./api.js";
import { hasLabels, packageLabel } from "./package-label.js";
import { CONDITIONS } from "./views.js";

function peekCondition(csv: KubeObject, { informer, signal }: Context): Promise<KubeObject | undefined> {
  return informer(CONDITIONS).get(csv.metadata, signal);
}

/** The object in which a CSV's operator says how it is. */
export async function ensureCondition(csv: KubeObject, context: Context): Promise<void> {
  const listed = (field: string): JsonObject[] => objectsAt(csv, "spec", "install", "spec", field);
  const deployments = listed("deployments");
  const accounts = [
    ...deployments.map((each) => stringAt(each, "spec", "template", "spec", "serviceAccountName") || "default"),
    ...["permissions", "clusterPermissions"]
      .flatMap(listed)
      .flatMap((each) => stringAt(each, "serviceAccountName") || []),
  ];
  const labels = packageLabel(noteOn(csv, "package"), namespaceOf(csv));
  const spec = { deployments: deployments.map(({ name }) => name), serviceAccounts: [...new Set(accounts)] };
  const present = await peekCondition(csv, context);
  const covers = (condition: KubeObject): boolean =>
    hasLabels(condition, labels) &&
    spec.serviceAccounts.every((name) => stringsAt(condition, "spec", "serviceAccounts").includes(name));
  if (present && covers(present)) return;
  const wanted = ownedBy(csv, { ...OPERATOR_CONDITION, metadata: { name: csv.metadata.name, labels }, spec });
  await applyUnless(context.cluster, wanted, covers);
}

/** Why the operator of this CSV asks not to be upgraded now. An administrator's override wins. */
export async function holdBy(csv: KubeObject, { cluster }: Context): Promise<string | undefined> {
  const condition = await cluster.get({ ...OPERATOR_CONDITION, namespace: namespaceOf(csv), name: csv.metadata.name });
  // An operator that uses v1 writes the status itself.
  const said = [
    ["spec", "overrides"],
    ["spec", "conditions"],
    ["status", "conditions"],
  ]
    .flatMap((path) => objectsAt(condition, ...path))
    .find(({ type }) => type === "Upgradeable");
  if (said?.status !== "False") return undefined;
  const why = [said.reason, said.message].filter((part) => typeof part === "string" && part !== "").join(": ");
  return `${csv.metadata.name} says that it is not upgradeable${why ? ` (${why})` : ""}.`;
}

/** A Role of that name that is somebody else's is left alone. */
async function grantAccess(condition: KubeObject, { cluster }: Context): Promise<void> {
  const { name, namespace } = condition.metadata;
  const rules = [
    {
      apiGroups: [OLM_GROUP],
      resources: ["operatorconditions", "operatorconditions/status"],
      resourceNames: [name],
      verbs: ["get", "update", "patch"],
    },
  ];
  const subjects = stringsAt(condition, "spec", "serviceAccounts").map((account) => ({
    kind: "ServiceAccount",
    name: account,
    namespace,
  }));
  const roleRef = { apiGroup: "rbac.authorization.k8s.io", kind: "Role", name };
  for (const object of [
    { ...ROLE, metadata: { name }, rules },
    { ...ROLE_BINDING, metadata: { name }, roleRef, subjects },
  ]) {
    let isForeign = false;
    const leaves = (present: KubeObject): boolean => {
      isForeign = !present.metadata.ownerReferences?.some((owner) => owner.uid === condition.metadata.uid);
      return (
        isForeign || ["rules", "subjects"].every((field) => jsonEqual(listAt(present, field), listAt(object, field)))
      );
    };
    await applyUnless(cluster, ownedBy(condition, object), leaves).catch((error: unknown) => {
      if (!hasStatus(error, 403) || !error.message.includes("being terminated")) throw error;
    });
    if (isForeign) return;
  }
}

export const operatorConditionController: Task = controller({
  resource: CONDITIONS,
  resyncMs: RESYNC_MS,
  async reconcile(condition, context) {
    if (condition.metadata.ownerReferences?.some((owner) => isKind(owner, CSV))) await grantAccess(condition, context);
    const mirrored = (current: KubeObject): JsonObject => {
      const observedGeneration = current.metadata.generation;
      const conditions = objectsAt(current, "spec", "conditions").map((each) => ({ ...each, observedGeneration }));
      const wasMirrored = objectsAt(current, "status", "conditions").some(
        (each) => each.observedGeneration !== undefined,
      );
      return conditions.length > 0 || wasMirrored ? { conditions } : {};
    };
    if (!jsonEqual(mirrored(condition), {})) await writeStatus(context.cluster, condition, mirrored);
  },
});
