import { ApiError, hasStatus, UnknownKindError } from "../../kube/api-error.js";
import { listJointly } from "../../kube/joint-list.js";
import { Copies, copyName } from "../../ledger/copies.js";
import { CRD, DEPLOYMENT, isKind } from "../../model/kinds.js";
import { groupOf, type KubeObject, nameOf, type Ref, refOf } from "../../model/object.js";
import { belongsTo } from "../../model/ownership.js";
import { detach } from "../claims.js";
import { readLive } from "../reading.js";
import type { Run } from "../run.js";
import { sharedReading } from "../shared-reading.js";
import { stop } from "./repair.js";

async function ownedResourcesOf(run: Run, crd: Ref, namespace: string | undefined): Promise<KubeObject[]> {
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
    run.cannotVerify(crd, "its objects cannot be listed, so any that a deleted object owned have gone with it");
  }
  return owned;
}

const ownedResources = sharedReading(async (run, namespace) => {
  const crds = [...run.sightings.inventory.values()].filter(({ ref }) => isKind(ref, CRD));
  return (await Promise.all(crds.map(({ ref }) => ownedResourcesOf(run, ref, namespace)))).flat();
});

/** Sees to it that no object of the release's CRDs goes with this one. */
export async function spareResources(run: Run, doomed: KubeObject): Promise<void> {
  const isDoomed = ({ uid }: { uid: string }): boolean => uid === doomed.metadata.uid;
  const children = (await ownedResources(run, doomed.metadata.namespace)).filter(({ metadata }) =>
    metadata.ownerReferences?.some(isDoomed),
  );
  // A running operator would put itself back as the owner.
  if (children.length > 0 && isKind(doomed, DEPLOYMENT)) await stop(run, { object: refOf(doomed) });
  for (const child of children) {
    await detach(run, refOf(child), isDoomed);
    if (!belongsTo(child, run.id))
      run.keep(refOf(child), `the release did not ship it, so it outlives ${nameOf(doomed)}`);
  }
}

/** A custom resource holds what its users and its operator wrote, which no manifest brings back. */
export async function saveResource(run: Run, ref: Ref): Promise<void> {
  const [whole, apis] = await Promise.all([readLive(run, ref), run.cluster.discover({ signal: run.signal })]);
  if (!whole) return;
  // Objects in different namespaces may share a name.
  const subject = `${ref.kind.toLowerCase()}-${whole.metadata.uid?.slice(0, 8)}-${ref.name.replace(/[^a-z0-9]+/g, "-")}`;
  const name = copyName(run.revision.startedAt, subject);
  const of = `${apis.findAnyVersion(ref)?.plural}.${groupOf(ref.apiVersion)}`;
  await run.write(() => new Copies(run.cluster, run.id, run).save({ name, holds: "resources", of }, [whole]));
}
