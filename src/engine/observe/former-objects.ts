import { CRD, isKind } from "../../core/k8s/kinds.js";
import { type KubeObject, keyOf, refOf } from "../../core/k8s/object.js";
import { listed } from "../../core/primitives/index.js";
import type { NotChecked } from "../../core/release/finding.js";
import type { Installation } from "../../core/release/installation.js";
import type { Inventory } from "../../core/release/inventory.js";
import type { Release } from "../../core/release/release.js";
import { INSTALLERS } from "../../inputs/installers/index.js";
import { ApiError, hasStatus } from "../../io/kube/api-error.js";
import type { CallOptions, Cluster } from "../../io/kube/cluster.js";
import { readInventory } from "../ledger/ledger.js";

export interface FormerObjects {
  inventory: Inventory;
  notChecked: NotChecked[];
}

function groupOfCrd({ metadata: { name } }: KubeObject): string {
  return name.slice(name.indexOf(".") + 1);
}

/** With no ledger to read, the marks on the cluster's CRDs tell which of them the installation made. */
async function markedCrds(
  cluster: Cluster,
  { installer }: Installation,
  release: Release,
  { signal }: CallOptions,
): Promise<FormerObjects> {
  const inventory: Inventory = new Map();
  if (!installer) return { inventory, notChecked: [] };
  const crds = release.manifests.map(({ object }) => object).filter((object) => isKind(object, CRD));
  const [staying, groups] = [new Set(crds.map(keyOf)), new Set(crds.map(groupOfCrd))];
  const unmarked: string[] = [];
  try {
    for await (const crd of cluster.list(CRD, { metadataOnly: true, signal })) {
      if (staying.has(keyOf(crd))) continue;
      const maker = INSTALLERS.of(crd);
      const isExclusive = INSTALLERS.traits(maker).isExclusive || groups.has(groupOfCrd(crd));
      if (!maker.name) {
        if (groups.has(groupOfCrd(crd))) unmarked.push(crd.metadata.name);
      } else if (isExclusive && INSTALLERS.describe(maker) === INSTALLERS.describe(installer)) {
        inventory.set(keyOf(crd), { ref: refOf(crd), uid: crd.metadata.uid, inherited: true });
      }
    }
  } catch (error) {
    if (!(error instanceof ApiError)) throw error;
    return { inventory, notChecked: [{ what: "which CRDs the new version no longer has", why: error.message }] };
  }
  const what = `whether the old version shipped ${listed(unmarked, 5)}, which the new one lacks`;
  const why = "nothing records who installed them; `pawl check FROM TO` can tell";
  return { inventory, notChecked: unmarked.length > 0 ? [{ what, why }] : [] };
}

/** The objects of the version that runs now: all of them where pawl's ledger can be read, and else its CRDs. */
export async function formerObjects(
  cluster: Cluster,
  installation: Installation,
  release: Release,
  options: CallOptions,
): Promise<FormerObjects> {
  const gaps: NotChecked[] = [];
  if (installation.installer?.tool === "pawl") {
    try {
      const inventory = await readInventory(cluster, installation, options);
      if (inventory.size > 0) return { inventory, notChecked: [] };
    } catch (error) {
      if (!hasStatus(error, 403)) throw error;
      gaps.push({ what: "which objects, besides CRDs, leave the release", why: error.message });
    }
  }
  const { inventory, notChecked } = await markedCrds(cluster, installation, release, options);
  return { inventory, notChecked: [...gaps, ...notChecked] };
}
