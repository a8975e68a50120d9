import { isKind, NAMESPACE } from "../../core/k8s/kinds.js";
import { type KubeObject, keyOf, refOf } from "../../core/k8s/object.js";
import type { HelmRecord } from "../../core/plan/input.js";
import { groupBy } from "../../core/primitives/index.js";
import type { Inventory } from "../../core/release/inventory.js";
import { isSucceededBy } from "../../core/release/ownership/installer.js";
import type { Release } from "../../core/release/release.js";
import { readHelmRecords } from "../../inputs/installers/helm/records.js";
import { INSTALLERS } from "../../inputs/installers/index.js";
import type { Reader } from "../../io/kube/reading.js";
import { liveReader } from "../observe/live-reader.js";

/**
 * Adds to the inventory what the current installer made, so that what the new version lacks is pruned. Gives Helm's
 * records, which have to be retired. Kubectl keeps no list of what it applied.
 */
export async function inherit(
  reader: Reader,
  release: Release,
  namespace: string,
  inventory: Inventory,
): Promise<HelmRecord[]> {
  const cluster = await liveReader(reader);
  // A Namespace is shared with whoever made it, and not taken over.
  const isTakeable = (object: KubeObject): boolean => !isKind(object, NAMESPACE);
  const ownerOf = (object: KubeObject): string => INSTALLERS.describe(INSTALLERS.of(object));
  const present = await cluster.findAll(release.manifests.map(({ object }) => refOf(object)));
  const helmRecords: HelmRecord[] = [];
  for (const [owner, overlap] of groupBy(present.filter(isTakeable), ownerOf)) {
    const installer = INSTALLERS.of(overlap[0]);
    if (!INSTALLERS.keepsList(installer) || !isSucceededBy(installer, namespace, overlap)) continue;
    const traits = INSTALLERS.traits(installer);
    const newest = traits.usesHelm?.(installer) && (await readHelmRecords(cluster, installer)).at(-1);
    if (newest) helmRecords.push({ helmRelease: installer.name, newest: refOf(newest) });
    for (const object of (await traits.listObjects?.(installer, cluster)) ?? []) {
      if (isTakeable(object) && ownerOf(object) === owner)
        inventory.set(keyOf(object), { ref: refOf(object), uid: object.metadata.uid, inherited: true });
    }
  }
  return helmRecords;
}
