import { NAMESPACE } from "../../../core/k8s/kinds.js";
import type { KubeObject } from "../../../core/k8s/object.js";
import { PawlError } from "../../../core/primitives/index.js";
import { releaseOf, releaseSelector } from "../../../core/release/ownership/labels.js";
import type { ReleaseId } from "../../../core/release/release.js";
import { outcomeSeenFrom } from "../../../core/release/visibility.js";
import { sweepByLabel } from "../../../engine/operations/uninstall/sweep.js";
import { uninstall } from "../../../engine/operations/uninstall/uninstall.js";
import type { Cluster } from "../../../io/kube/cluster.js";
import type { Context } from "../../../io/runtime/context.js";
import { removeFinalizer } from "../../../io/runtime/finalizers.js";
import type { ControllerSettings } from "../program.js";
import { namespaceOf, noteOn } from "./api.js";
import { setPhase } from "./csv-status.js";
import { asInstaller, makerOf } from "./installer.js";
import { scopeIn } from "./operator-group.js";

const OLM_FINALIZER = "operators.coreos.com/csv-cleanup";
const MAX_LABEL_LENGTH = 63;

/** Removes the operator of a package's last CSV. Its CRDs and their objects stay. */
export async function removeOperator(
  csv: KubeObject,
  id: ReleaseId,
  { timeoutMs }: ControllerSettings,
  context: Context,
): Promise<void> {
  const { cluster, signal } = context;
  const releaseNamespace = await cluster.get({ ...NAMESPACE, name: id.namespace }, { metadataOnly: true });
  // The ledger goes with the namespace, and no lock can be made there.
  if (releaseNamespace?.metadata.deletionTimestamp)
    return sweepByLabel(cluster, { labelSelector: releaseSelector(id), releaseNamespace: id.namespace, signal });
  if ((await makerOf(id, context)) !== "controller") return;
  await setPhase(cluster, csv, "Deleting", "Uninstalling", "Removing the operator. Its CRDs and their objects stay.");
  // An OperatorGroup's account can write the ledger, so what the ledger says is not run with greater rights.
  const scope = await scopeIn(id.namespace, context);
  const remove = (installer: Cluster): ReturnType<typeof uninstall> =>
    uninstall(installer, id, { data: "keep", noHooks: true, timeoutMs, signal });
  const finished = await asInstaller(id, "reason" in scope ? {} : scope, context, remove);
  if (finished.outcome !== "succeeded") throw new PawlError(outcomeSeenFrom(id.namespace, finished).message);
}

/** Does what OLM's finalizer stood for: its cluster roles, webhooks and roles in other namespaces have no owner. */
export async function cleanUpAfterOlm(csv: KubeObject, { cluster, signal }: Context): Promise<void> {
  const [releaseNamespace, { name }] = [namespaceOf(csv), csv.metadata];
  if (noteOn(csv, "fromCatalog") === undefined && name.length <= MAX_LABEL_LENGTH) {
    const labelSelector = `olm.owner=${name},olm.owner.namespace=${releaseNamespace}`;
    await sweepByLabel(cluster, {
      labelSelector,
      releaseNamespace,
      signal,
      spares: (object) => releaseOf(object) !== undefined,
    });
  }
  if (csv.metadata.finalizers?.includes(OLM_FINALIZER)) await removeFinalizer(cluster, csv, OLM_FINALIZER);
}
