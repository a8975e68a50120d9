import { hookOf } from "../k8s/hooks.js";
import { type KubeObject, keyOf } from "../k8s/object.js";
import { reasonsToKeepSecrets } from "./effects/findings.js";
import type { Facts } from "./facts.js";
import { type InventoryEntry, whyNotOwn } from "./inventory.js";
import { belongsTo, releaseOf } from "./ownership/labels.js";
import type { PayloadInfo } from "./payload.js";
import type { Manifest, Release } from "./release.js";
import { reasonToKeep } from "./retention.js";

/** An object that the ledger lists and the cluster has, but that the new version no longer holds. */
export type PruneCandidate = { entry: InventoryEntry; live: KubeObject } & (
  | { fate: "delete" | "unshare" }
  /** `keep` stays in the ledger, for an uninstall to see. `forget` is no longer the release's. */
  | { fate: "keep" | "forget"; why: string }
);

/** A payload prunes nothing. It deletes what it marks. */
function sparedBy(payload: PayloadInfo, live: KubeObject): string | undefined {
  if (payload.deletions.some(({ object }) => keyOf(object) === keyOf(live))) return undefined;
  if (payload.unmanaged.some((ref) => keyOf(ref) === keyOf(live))) return "an override makes it unmanaged";
  return "a payload deletes only what it marks for deletion";
}

export function pruneCandidatesOf(release: Pick<Release, "manifests" | "payload">, facts: Facts): PruneCandidate[] {
  // Helm deletes what leaves its manifest, even to become a hook or a part of `crds/`.
  const stays = ({ object, beforeHooks }: Manifest): boolean =>
    !facts.method?.stored?.has(keyOf(object)) || !(beforeHooks || hookOf(object));
  const staying = new Set(release.manifests.filter(stays).map(({ object }) => keyOf(object)));
  const needed = reasonsToKeepSecrets(facts.effects);
  return [...facts.inventory].flatMap(([key, entry]): PruneCandidate[] => {
    const live = facts.live.get(key);
    if (!live || staying.has(key)) return [];
    if (entry.shared && !belongsTo(live, facts.id)) return [{ entry, live, fate: "unshare" }];
    const awaitsAdoption = entry.inherited && entry.uid === live.metadata.uid && !releaseOf(live);
    const disowned = awaitsAdoption ? undefined : whyNotOwn(live, facts.id, facts.installers);
    if (disowned) return [{ entry, live, fate: "forget", why: disowned }];
    const why = (release.payload && sparedBy(release.payload, live)) ?? reasonToKeep(live) ?? needed.get(key);
    return [why ? { entry, live, fate: "keep", why } : { entry, live, fate: "delete" }];
  });
}
