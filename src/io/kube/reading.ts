import { type CrdShape, resourcesServedBy } from "../../core/k8s/crd.js";
import type { KubeObject, Ref } from "../../core/k8s/object.js";
import { hasStatus, UnknownKindError } from "./api-error.js";
import type { CallOptions, Cluster, Collection, ListOptions, ReadOptions } from "./cluster.js";
import { listJointly } from "./joint-list.js";
import { servedRef } from "./survey.js";

/** What it takes to read a cluster. */
export interface Reader extends CallOptions {
  cluster: Cluster;
}

/** Reads an object in any version that is served. If none is, no such object exists. */
export async function readLive(
  { cluster, signal }: Reader,
  ref: Ref,
  { metadataOnly }: Pick<ReadOptions, "metadataOnly"> = {},
): Promise<KubeObject | undefined> {
  try {
    return await cluster.get(ref, { metadataOnly, signal });
  } catch (error) {
    if (!(error instanceof UnknownKindError)) throw error;
    const served = servedRef(ref, await cluster.discover({ signal }));
    return served && cluster.get(served, { metadataOnly, signal });
  }
}

/** A whole collection, which has to be small. One whose kind has gone is empty. */
export async function listAll(
  { cluster, signal }: Reader,
  { apiVersion, kind, namespace }: Collection,
  options: ListOptions = {},
): Promise<KubeObject[]> {
  const objects: KubeObject[] = [];
  try {
    for await (const object of listJointly(cluster, { apiVersion, kind, namespace }, { ...options, signal })) {
      objects.push(object);
    }
  } catch (error) {
    if (!(error instanceof UnknownKindError || hasStatus(error, 404))) throw error;
  }
  return objects;
}

/** For `.catch`, where the caller can do without what it may not read. */
export function unlessForbidden(error: unknown): undefined {
  if (hasStatus(error, 403)) return undefined;
  throw error;
}

/** The metadata of a CRD's objects in every namespace, a page at a time. Fails if they cannot be listed. */
export async function* resourcesOf({ cluster, signal }: Reader, crd: CrdShape): AsyncIterable<KubeObject> {
  const [served] = resourcesServedBy(crd);
  if (!served) throw new UnknownKindError({ apiVersion: `any version of ${crd.group}`, kind: crd.kind });
  yield* cluster.list({ apiVersion: served.apiVersion, kind: served.kind }, { metadataOnly: true, signal });
}
