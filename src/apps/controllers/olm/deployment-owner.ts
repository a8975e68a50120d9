import { CSV, DEPLOYMENT, isKind, NAMESPACE } from "../../../core/k8s/kinds.js";
import { type KubeObject, type OwnerReference, withMetadata } from "../../../core/k8s/object.js";
import { jsonEqual, objectsAt, stringAt } from "../../../core/primitives/json.js";
import { belongsTo, RELEASE_LABEL } from "../../../core/release/ownership/labels.js";
import type { Cluster } from "../../../io/kube/cluster.js";
import { listAll } from "../../../io/kube/reading.js";
import type { Context, Task } from "../../../io/runtime/context.js";
import { hasFinalizer } from "../../../io/runtime/finalizers.js";
import { controller } from "../../../io/runtime/reconcile-loop.js";
import { update } from "../../../io/runtime/update.js";
import { DEPLOYMENTS } from "../drift.js";
import { FINALIZER, namespaceOf, noteOn, RESYNC_MS } from "./api.js";
import { COLLECTOR_POLICY, ensureCollectorPolicy } from "./collector-policy.js";
import { releaseNameOf } from "./csv-chain.js";
import { CSVS } from "./views.js";

// Operators find their CSV as the owner of their Deployment, some as they start, so this cannot wait for a rollout's
// end. Nor is the reference among the manifests: a stored revision would bring back the UID of a CSV that has gone.

function referenceTo({ apiVersion, kind, metadata: { name, uid = "" } }: KubeObject): OwnerReference {
  return { apiVersion, kind, name, uid, controller: false, blockOwnerDeletion: false };
}

function ownersOf({ metadata }: KubeObject): OwnerReference[] {
  return metadata.ownerReferences ?? [];
}

function isOfReleaseOf(deployment: KubeObject, csv: KubeObject): boolean {
  const packageName = noteOn(csv, "package");
  return (
    packageName !== undefined &&
    belongsTo(deployment, { name: releaseNameOf(packageName), namespace: namespaceOf(csv) })
  );
}

/** The CSV that it was rendered from. A name that is too long for the label is only in the variable. */
function csvNameOf(deployment: KubeObject): string | undefined {
  const variable = objectsAt(deployment, "spec", "template", "spec", "containers")
    .flatMap((container) => objectsAt(container, "env"))
    .find(({ name }) => name === "OPERATOR_CONDITION_NAME");
  return deployment.metadata.labels?.["olm.owner"] ?? stringAt(variable, "value");
}

/** Only a CSV that waits for its uninstall may own anything. */
async function findCsv(deployment: KubeObject, { cluster }: Context): Promise<KubeObject | undefined> {
  const name = csvNameOf(deployment);
  if (!name) return undefined;
  const csv = await cluster.get({ ...CSV, namespace: namespaceOf(deployment), name }, { metadataOnly: true });
  const isOwner = csv && !csv.metadata.deletionTimestamp && hasFinalizer(csv, FINALIZER);
  return isOwner && isOfReleaseOf(deployment, csv) ? csv : undefined;
}

/**
 * Keeps each Deployment owned by its CSV. Without the policy that holds the garbage collector off, the Namespace is a
 * second owner, since an object is collected only once all its owners are going.
 */
export function deploymentOwnerController(hasPolicy: boolean): Task {
  return controller({
    name: "deployment-owner",
    resource: DEPLOYMENTS,
    watches: [
      { selection: CSVS, affects: (csv, deployment) => isOfReleaseOf(deployment, csv) },
      ...(hasPolicy ? COLLECTOR_POLICY : []).map((selection) => ({ selection })),
    ],
    resyncMs: RESYNC_MS,
    async reconcile(deployment, context) {
      const { cluster } = context;
      const csv = await findCsv(deployment, context);
      if (!csv) return;
      if (hasPolicy) await ensureCollectorPolicy(cluster);
      const namespace = hasPolicy
        ? undefined
        : await cluster.get({ ...NAMESPACE, name: namespaceOf(csv) }, { metadataOnly: true });
      if (!hasPolicy && !namespace) return;
      const owned = (current: KubeObject): KubeObject => {
        if (csvNameOf(current) !== csv.metadata.name || !isOfReleaseOf(current, csv)) return current;
        const others = ownersOf(current).filter((owner) => !isKind(owner, CSV, NAMESPACE));
        const owners = [csv, ...(namespace ? [namespace] : [])].map(referenceTo);
        return withMetadata(current, { ownerReferences: [...owners, ...others] });
      };
      if (!jsonEqual(owned(deployment), deployment)) await update(cluster, deployment, owned);
    },
  });
}

/** What is left of a CSV that is going is another CSV's, or is kept on purpose. */
export async function detachDeployments(cluster: Cluster, csv: KubeObject): Promise<void> {
  const isIt = ({ uid }: OwnerReference): boolean => uid === csv.metadata.uid;
  const collection = { ...DEPLOYMENT, namespace: namespaceOf(csv) };
  const deployments = await listAll({ cluster }, collection, { labelSelector: RELEASE_LABEL, metadataOnly: true });
  for (const deployment of deployments.filter((each) => ownersOf(each).some(isIt)))
    await update(cluster, deployment, (current) =>
      withMetadata(current, { ownerReferences: ownersOf(current).filter((owner) => !isIt(owner)) }),
    );
}
