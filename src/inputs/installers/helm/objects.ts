import { fullNameOf, type KubeObject, keyOf, refOf } from "../../../core/k8s/object.js";
import type { ClusterReader } from "../../../core/release/cluster-reader.js";
import { placeObject } from "../../../core/release/placement.js";
import type { ReleaseId } from "../../../core/release/release.js";
import { manifestOf, unlisted } from "../../sources/manifests.js";
import { parseYamlDocuments } from "../../sources/yaml/documents.js";
import { manifestIn, readHelmRecords } from "./records.js";

/** A failed upgrade leaves the objects of several revisions, so all of them are read. */
export async function listObjects(release: ReleaseId, cluster: ClusterReader): Promise<KubeObject[]> {
  const refs = (await readHelmRecords(cluster, release))
    .flatMap((record) => {
      const file = fullNameOf(record);
      // Helm installed the last of two objects that ran together, and nobody can correct its record.
      return parseYamlDocuments(manifestIn(record), file).flatMap((each) =>
        unlisted({ ...each, file, repeatAt: undefined }),
      );
    })
    .map((document) => manifestOf(document).object)
    .map((object) =>
      refOf(placeObject(object, release.namespace, cluster.apis?.findAnyVersion(object)?.namespaced ?? true)),
    );
  return cluster.findAll([...new Map(refs.map((ref) => [keyOf(ref), ref])).values()]);
}
