import { asksToBeKept } from "../../../core/k8s/hooks.js";
import { isBuiltIn } from "../../../core/k8s/kinds.js";
import { type KubeObject, refOf } from "../../../core/k8s/object.js";
import { deletionOf, type Effect } from "../../../core/release/effects/effect.js";
import { effectsOf } from "../../../core/release/effects/effects.js";
import { releaseOf } from "../../../core/release/ownership/labels.js";
import { takerOf } from "../../../core/release/ownership/taken.js";
import { holdsData } from "../../../core/release/retention.js";
import { INSTALLERS } from "../../../inputs/installers/index.js";
import { hasStatus } from "../../../io/kube/api-error.js";
import type { CallOptions, Cluster } from "../../../io/kube/cluster.js";
import { listAll } from "../../../io/kube/reading.js";
import { readRelated } from "../../observe/related.js";

export interface SweepOptions extends CallOptions {
  labelSelector: string;
  /** What lies in this namespace goes with it, or with its owner. */
  releaseNamespace: string;
  spares?: (object: KubeObject) => boolean;
}

/** What uses a class from within the namespace is going with that. */
function isAtStakeOutside(effect: Effect, releaseNamespace: string): boolean {
  return effect.type !== "in-use" || effect.users.some(({ namespace }) => namespace !== releaseNamespace);
}

/**
 * Deletes what an installation has outside its namespace, where no ledger lists that and labels are all there is to go
 * by. Data, custom resources and whatever has an owner stay.
 */
export async function sweepByLabel(
  cluster: Cluster,
  { labelSelector, releaseNamespace, spares, signal }: SweepOptions,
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
  const candidates = found.flat().filter((object) => {
    const { namespace, ownerReferences = [] } = object.metadata;
    const isTaken = releaseOf(object) !== undefined && takerOf(object, INSTALLERS) !== undefined;
    return (
      namespace !== releaseNamespace &&
      ownerReferences.length === 0 &&
      !asksToBeKept(object, "delete") &&
      !isTaken &&
      !spares?.(object)
    );
  });
  // Nobody is there to consent, so whatever would take data with it stays.
  const changes = deletionOf({ name: "", namespace: releaseNamespace }, candidates, new Set());
  const effects = effectsOf(changes, await readRelated(cluster, changes, { signal }));
  const needed = new Set(
    effects.flatMap((effect) =>
      "object" in effect && isAtStakeOutside(effect, releaseNamespace) ? effect.object : [],
    ),
  );
  for (const object of candidates.filter((each) => !needed.has(each))) {
    const { uid } = object.metadata;
    await cluster.delete(refOf(object), { preconditions: { uid }, signal }).catch((error: unknown) => {
      if (!hasStatus(error, 409)) throw error;
    });
  }
}
