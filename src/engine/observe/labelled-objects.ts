import type { ApiResource } from "../../core/k8s/api-catalog.js";
import { appliedFieldsOf } from "../../core/k8s/content.js";
import { isKind, NAMESPACE } from "../../core/k8s/kinds.js";
import { FIELD_MANAGER, type KubeObject, keyOf, refOf, type TypeRef } from "../../core/k8s/object.js";
import { groupBy } from "../../core/primitives/index.js";
import type { Inventory } from "../../core/release/inventory.js";
import { releaseSelector } from "../../core/release/ownership/labels.js";
import { takerOf } from "../../core/release/ownership/taken.js";
import type { ReleaseId } from "../../core/release/release.js";
import { INSTALLERS } from "../../inputs/installers/index.js";
import { ApiError, UnknownKindError } from "../../io/kube/api-error.js";
import type { CallOptions, Cluster } from "../../io/kube/cluster.js";

/** Controllers copy an object's labels onto what they make for it, and only pawl applies them. */
function madeByPawl(labelled: readonly KubeObject[]): KubeObject[] {
  return [...groupBy(labelled, ({ metadata }) => metadata.namespace).values()].flatMap((neighbours) => {
    const applied = neighbours.filter((object) => appliedFieldsOf(object, FIELD_MANAGER) !== undefined);
    if (applied.length > 0) return applied;
    // In a namespace that was restored from a backup, no field is pawl's.
    return neighbours.filter(({ kind, metadata }) => !metadata.ownerReferences?.length && !kind.startsWith("Endpoint"));
  });
}

async function listLabelled(
  cluster: Cluster,
  { apiVersion, kind, namespaced }: ApiResource,
  id: ReleaseId,
  { signal }: CallOptions,
): Promise<KubeObject[]> {
  // Nobody asked for these kinds, so the server's warnings about them would only puzzle.
  const options = { labelSelector: releaseSelector(id), metadataOnly: true, onWarning: (): void => {}, signal };
  // A namespace's admin may list only there.
  for (const namespace of namespaced ? [undefined, id.namespace] : [undefined]) {
    try {
      const objects: KubeObject[] = [];
      for await (const object of cluster.list({ apiVersion, kind, namespace }, options)) objects.push(object);
      return objects;
    } catch (error) {
      if (!(error instanceof ApiError || error instanceof UnknownKindError)) throw error;
    }
  }
  return [];
}

/** The metadata of a release's objects, by their labels: what there is to go by once its ledger is lost. */
export async function findLabelledObjects(
  cluster: Cluster,
  id: ReleaseId,
  options: CallOptions,
  only?: readonly TypeRef[],
): Promise<KubeObject[]> {
  const types = (await cluster.discover({ signal: options.signal }))
    .preferred()
    .filter((type) => !only || isKind(type, ...only))
    .filter(({ kind, verbs }) => kind !== "Event" && verbs.includes("list") && verbs.includes("delete"));
  const labelled = (await Promise.all(types.map((type) => listLabelled(cluster, type, id, options)))).flat();
  const isReleaseNamespace = (object: KubeObject): boolean =>
    isKind(object, NAMESPACE) && object.metadata.name === id.namespace;
  return madeByPawl(labelled.filter((object) => !isReleaseNamespace(object))).filter(
    (object) => !takerOf(object, INSTALLERS),
  );
}

export function inventoryOf(objects: readonly KubeObject[]): Inventory {
  return new Map(objects.map((object) => [keyOf(object), { ref: refOf(object), uid: object.metadata.uid }]));
}
