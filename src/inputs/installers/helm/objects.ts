import { type KubeObject, keyOf, refOf } from "../../../core/k8s/object.js";
import type { ClusterReader } from "../../../core/release/cluster-reader.js";
import type { ReleaseId } from "../../../core/release/release.js";
import { manifestsOfRecord, readHelmRecords } from "./records.js";

/** A failed upgrade leaves the objects of several revisions, so all of them are read. */
export async function listObjects(release: ReleaseId, cluster: ClusterReader): Promise<KubeObject[]> {
  const records = await readHelmRecords(cluster, release);
  const refs = records.flatMap((record) => manifestsOfRecord(record, cluster.apis)).map(({ object }) => refOf(object));
  return cluster.findAll([...new Map(refs.map((ref) => [keyOf(ref), ref])).values()]);
}
