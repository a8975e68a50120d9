import * as kinds from "../../core/k8s/kinds.js";
import { fullNameOf, type KubeObject, keyOf, type Ref, refOf } from "../../core/k8s/object.js";
import type { HelmRecord } from "../../core/plan/input.js";
import { groupBy } from "../../core/primitives/group-by.js";
import type { Inventory } from "../../core/release/inventory.js";
import {
  describeInstaller,
  installerOf,
  isSucceededBy,
  keepsList,
  type ListingInstaller,
} from "../../core/release/ownership/installer.js";
import { releaseOf } from "../../core/release/ownership/labels.js";
import { placeObject } from "../../core/release/placement.js";
import type { Release } from "../../core/release/release.js";
import { manifestOf, unlisted } from "../../inputs/sources/manifests.js";
import { parseYamlDocuments } from "../../inputs/sources/yaml/documents.js";
import { listAll, type Reader, unlessForbidden } from "../../io/kube/reading.js";
import { surveyObjects } from "../../io/kube/survey.js";
import { helmRecordOf, manifestIn } from "../rollout/helm-record.js";

/** What OLM makes for a ClusterServiceVersion and labels as that one's. */
const OLM_NAMESPACED = [
  kinds.DEPLOYMENT,
  kinds.SERVICE,
  kinds.SERVICE_ACCOUNT,
  kinds.SECRET,
  kinds.CONFIG_MAP,
  kinds.ROLE,
  kinds.ROLE_BINDING,
];
const OLM_CLUSTER_WIDE = [
  kinds.CLUSTER_ROLE,
  kinds.CLUSTER_ROLE_BINDING,
  kinds.VALIDATING_WEBHOOK,
  kinds.MUTATING_WEBHOOK,
  kinds.API_SERVICE,
];

async function metadataOf({ cluster, signal }: Reader, refs: readonly Ref[]): Promise<KubeObject[]> {
  const { found } = await surveyObjects(cluster, refs, { apis: await cluster.discover({ signal }), signal });
  return [...found.values()];
}

async function madeByOlm(reader: Reader, { name, namespace }: ListingInstaller): Promise<KubeObject[]> {
  const options = { labelSelector: `olm.owner=${name},olm.owner.namespace=${namespace}`, metadataOnly: true };
  const collections = [...OLM_NAMESPACED.map((type) => ({ ...type, namespace })), ...OLM_CLUSTER_WIDE];
  const lists = await Promise.all(
    collections.map((collection) => listAll(reader, collection, options).catch(unlessForbidden)),
  );
  return lists.flatMap((list) => list ?? []);
}

/** A failed upgrade leaves the objects of several revisions, so all of them are read. */
async function madeByHelm(
  reader: Reader,
  { name, namespace }: ListingInstaller,
  record: readonly KubeObject[],
): Promise<KubeObject[]> {
  const apis = await reader.cluster.discover({ signal: reader.signal });
  const refs = record
    .flatMap((revision) => {
      const file = fullNameOf(revision);
      // Helm installed the last of two objects that ran together, and nobody can correct its record.
      return parseYamlDocuments(manifestIn(revision), file).flatMap((each) =>
        unlisted({ ...each, file, repeatAt: undefined }),
      );
    })
    .map((document) => manifestOf(document).object)
    .map((object) => refOf(placeObject(object, namespace, apis.findAnyVersion(object)?.namespaced ?? true)));
  const objects = await metadataOf(reader, [...new Map(refs.map((ref) => [keyOf(ref), ref])).values()]);
  return objects.filter((object) => {
    const installer = installerOf(object);
    return installer.tool === "helm" && installer.name === name && installer.namespace === namespace;
  });
}

/**
 * Adds to the inventory what the current installer made, so that what the new version lacks is pruned. Gives Helm's
 * records, which have to be retired. Kubectl keeps no list of what it applied.
 */
export async function inherit(
  reader: Reader,
  release: Release,
  home: string,
  inventory: Inventory,
): Promise<HelmRecord[]> {
  const present = await metadataOf(
    reader,
    release.manifests.map(({ object }) => refOf(object)),
  );
  // A Namespace is shared with whoever made it, and not taken over.
  const claimed = present
    .filter((object) => !kinds.isKind(object, kinds.NAMESPACE))
    .flatMap((object) => {
      const installer = installerOf(object);
      return keepsList(installer) ? { installer, object } : [];
    });
  const helmRecords: HelmRecord[] = [];
  for (const group of groupBy(claimed, ({ installer }) => describeInstaller(installer)).values()) {
    const { installer } = group[0];
    const overlap = group.map(({ object }) => object);
    if (!isSucceededBy(installer, home, overlap)) continue;
    const record = installer.tool === "helm" ? await helmRecordOf(reader, installer.name, installer.namespace) : [];
    const newest = record.at(-1);
    if (newest) helmRecords.push({ helmRelease: installer.name, newest: refOf(newest) });
    for (const object of await (installer.tool === "helm"
      ? madeByHelm(reader, installer, record)
      : madeByOlm(reader, installer))) {
      if (releaseOf(object) || kinds.isKind(object, kinds.NAMESPACE)) continue;
      inventory.set(keyOf(object), { ref: refOf(object), uid: object.metadata.uid, inherited: true });
    }
  }
  return helmRecords;
}
