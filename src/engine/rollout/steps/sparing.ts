import { CRD, DEPLOYMENT, isKind } from "../../../core/k8s/kinds.js";
import { type KubeObject, nameOf, type Ref, refOf } from "../../../core/k8s/object.js";
import { ReadError } from "../../../core/release/cluster-reader.js";
import { belongsTo } from "../../../core/release/ownership/labels.js";
import { ApiError, hasStatus, UnknownKindError } from "../../../io/kube/api-error.js";
import { listJointly } from "../../../io/kube/joint-list.js";
import { detach } from "../claims.js";
import type { Run } from "../run.js";
import { sharedReading } from "../shared-reading.js";
import { stop } from "./repair.js";

async function ownedResourcesOf(run: Run, crd: Ref, namespace: string | undefined): Promise<KubeObject[] | ReadError> {
  const { cluster, signal } = run;
  const [plural = "", ...group] = crd.name.split(".");
  const served = (await cluster.discover({ signal })).findByPlural(group.join("."), plural);
  if (!served || (namespace !== undefined && !served.namespaced)) return [];
  const collection = { apiVersion: served.apiVersion, kind: served.kind, namespace };
  const owned: KubeObject[] = [];
  try {
    for await (const resource of listJointly(cluster, collection, { metadataOnly: true, signal })) {
      const { managedFields: _, annotations: __, ...metadata } = resource.metadata;
      if (metadata.ownerReferences?.length && !metadata.deletionTimestamp) owned.push({ ...resource, metadata });
    }
  } catch (error) {
    if (error instanceof UnknownKindError || hasStatus(error, 404)) return [];
    if (!(error instanceof ApiError)) throw error;
    return new ReadError(`pawl cannot tell whether it owns any ${crd.name}: ${error.message}`);
  }
  return owned;
}

const ownedResources = sharedReading(async (run, namespace) => {
  const crds = [...run.cache.inventory.values()].filter(({ ref }) => isKind(ref, CRD));
  return Promise.all(crds.map(({ ref }) => ownedResourcesOf(run, ref, namespace)));
});

/** Sees to it that no object of the release's CRDs goes with this one. If it cannot, it gives the reason to keep it. */
export async function spareResources(run: Run, doomed: KubeObject): Promise<string | undefined> {
  const lists = await ownedResources(run, doomed.metadata.namespace);
  const unlisted = lists.find((list) => list instanceof ReadError);
  if (unlisted) return unlisted.why;
  const isDoomed = ({ uid }: { uid: string }): boolean => uid === doomed.metadata.uid;
  const children = lists
    .flatMap((list) => (list instanceof ReadError ? [] : list))
    .filter(({ metadata }) => metadata.ownerReferences?.some(isDoomed));
  // A running operator would put itself back as the owner.
  if (children.length > 0 && isKind(doomed, DEPLOYMENT)) await stop(run, { object: refOf(doomed) });
  for (const child of children) {
    await detach(run, refOf(child), isDoomed);
    if (!belongsTo(child, run.id))
      run.keep(refOf(child), `the release did not ship it, so it outlives ${nameOf(doomed)}`);
  }
  return undefined;
}
