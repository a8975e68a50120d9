import { hasStatus } from "../kube/api-error.js";
import type { CallOptions, Cluster } from "../kube/cluster.js";
import { asksToBeKept } from "../model/hooks.js";
import { isBuiltIn } from "../model/kinds.js";
import { type KubeObject, refOf } from "../model/object.js";
import { holdsData } from "../model/retention.js";
import { listAll } from "../rollout/reading.js";

export interface SweepOptions extends CallOptions {
  labelSelector: string;
  /** What lies in this namespace goes with it, or with its owner. */
  home: string;
  spares?: (object: KubeObject) => boolean;
}

/**
 * Deletes what an installation has outside its namespace, where no ledger lists that and labels are all there is to go
 * by. Data, custom resources and whatever has an owner stay.
 */
export async function sweepByLabel(
  cluster: Cluster,
  { labelSelector, home, spares, signal }: SweepOptions,
): Promise<void> {
  const types = (await cluster.discover({ signal }))
    .preferred()
    .filter(
      (type) => isBuiltIn(type) && !holdsData(type) && ["list", "delete"].every((verb) => type.verbs.includes(verb)),
    );
  const options = { labelSelector, metadataOnly: true, onWarning: (): void => {} };
  const found = await Promise.all(
    types.map(({ apiVersion, kind }) => listAll({ cluster, signal }, { apiVersion, kind }, options)),
  );
  for (const object of found.flat()) {
    const { namespace, uid, ownerReferences = [] } = object.metadata;
    if (namespace === home || ownerReferences.length > 0 || asksToBeKept(object, "delete") || spares?.(object))
      continue;
    await cluster.delete(refOf(object), { preconditions: { uid }, signal }).catch((error: unknown) => {
      if (!hasStatus(error, 409)) throw error;
    });
  }
}
