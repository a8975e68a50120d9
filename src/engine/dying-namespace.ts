import { hasStatus } from "../kube/api-error.js";
import type { CallOptions, Cluster } from "../kube/cluster.js";
import { PawlError } from "../model/errors.js";
import { asksToBeKept } from "../model/hooks.js";
import { isBuiltIn, NAMESPACE } from "../model/kinds.js";
import { refOf } from "../model/object.js";
import { releaseSelector } from "../model/ownership.js";
import type { ReleaseId } from "../model/release.js";
import { holdsData } from "../model/retention.js";
import { listAll } from "../rollout/reading.js";

/**
 * Deletes what a release has outside its namespace, once that is being deleted. The ledger goes with the namespace and
 * no lock can be made there, so labels are all that is left to go by. Data and custom resources stay.
 */
export async function uninstallFromDyingNamespace(
  cluster: Cluster,
  id: ReleaseId,
  { signal }: CallOptions = {},
): Promise<void> {
  const home = await cluster.get({ ...NAMESPACE, name: id.namespace }, { metadataOnly: true, signal });
  if (home && !home.metadata.deletionTimestamp)
    throw new PawlError(`the namespace ${id.namespace} is not being deleted`);
  const types = (await cluster.discover({ signal }))
    .preferred()
    .filter(
      (type) => isBuiltIn(type) && !holdsData(type) && ["list", "delete"].every((verb) => type.verbs.includes(verb)),
    );
  const options = { labelSelector: releaseSelector(id), onWarning: (): void => {} };
  const found = await Promise.all(
    types.map(({ apiVersion, kind }) =>
      listAll({ cluster, signal }, { apiVersion, kind }, { ...options, metadataOnly: true }),
    ),
  );
  for (const object of found.flat()) {
    const { namespace, uid, ownerReferences = [] } = object.metadata;
    if (namespace === id.namespace || ownerReferences.length > 0 || asksToBeKept(object, "delete")) continue;
    await cluster.delete(refOf(object), { preconditions: { uid }, signal }).catch((error: unknown) => {
      if (!hasStatus(error, 409)) throw error;
    });
  }
}
