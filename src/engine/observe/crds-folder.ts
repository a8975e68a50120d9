import { skippableCrds, withoutSkippedCrds } from "../../core/checks/skipped-crds.js";
import { CRD, isKind } from "../../core/k8s/kinds.js";
import { type KubeObject, keyOf, type ObjectKey, refOf } from "../../core/k8s/object.js";
import { type ClusterReader, ReadError } from "../../core/release/cluster-reader.js";
import { type Facts } from "../../core/release/facts.js";
import type { NotChecked } from "../../core/release/finding.js";
import { belongsTo } from "../../core/release/ownership/labels.js";
import { type Manifest, type Release } from "../../core/release/release.js";
import type { SkippedCrd, UpgradeMethod } from "../../core/release/upgrade-method.js";
import { isOlderCrd } from "../../core/schema/crd-age.js";

/** As Helm does, pawl installs a chart's `crds/` only where nobody else has. An adoption never downgrades one. */
export function isAnothersCrd({ object, beforeHooks }: Manifest, facts: Facts, adopt = false): boolean {
  const key = keyOf(object);
  const live = facts.live.get(key);
  if (!beforeHooks || !live || !isKind(live, CRD) || belongsTo(live, facts.id) || facts.method) return false;
  const { name, namespace } = facts.installers.of(live);
  const isAdopted =
    name === undefined ||
    facts.leftBehind.has(key) ||
    facts.inventory.get(key)?.inherited ||
    (name === facts.id.name && namespace === facts.id.namespace);
  return !adopt || !isAdopted || isOlderCrd(object, live);
}

/** A CRD that may not be read is taken to be the chart's. */
export async function readSkippedCrds(
  given: Release,
  method: UpgradeMethod | undefined,
  cluster: ClusterReader,
): Promise<{ release: Release; skippedCrds: SkippedCrd[]; unread: NotChecked[] }> {
  const unread: NotChecked[] = [];
  const read = async ({ object }: Manifest): Promise<[ObjectKey, KubeObject | undefined]> => {
    const live = await cluster.get(refOf(object));
    if (live instanceof ReadError)
      unread.push({ what: "whether the cluster's CRDs are as new as those in crds/", why: live.why });
    return [keyOf(object), live instanceof ReadError ? object : live];
  };
  const found = new Map(await Promise.all(skippableCrds(given, method).map(read)));
  return { ...withoutSkippedCrds(given, method, (key) => found.get(key)), unread: unread.slice(0, 1) };
}
