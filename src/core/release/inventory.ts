import { type KubeObject, keyOf, type ObjectKey, type Ref } from "../k8s/object.js";
import { Installers } from "./ownership/installer.js";
import { belongsTo, releaseOf } from "./ownership/labels.js";
import { takerOf } from "./ownership/taken.js";
import type { ReleaseId } from "./release.js";

/** The ledger's record of one object. It is written before the object is, with only `ref`. */
export interface InventoryEntry {
  ref: Ref;
  uid?: string;
  /** While the object stays at this `resourceVersion`, it is healthy and holds the manifest with this digest. */
  verified?: { resourceVersion: string; digest: string; unknown?: string };
  shared?: boolean;
  /** The occasion on which this migration last completed. It outlives the Job. */
  ran?: string;
  /** It left the release but was not deleted. */
  kept?: boolean;
  /** The former installer's record lists it. It gets the release's labels in a step of the adoption. */
  inherited?: boolean;
}

export type Inventory = Map<ObjectKey, InventoryEntry>;

/**
 * Why an object that the ledger lists is no longer the release's; undefined if it is. Its UID does not tell, since a
 * restore from backup changes every one.
 */
export function whyNotOwn(live: KubeObject, id: ReleaseId, installers: Installers): string | undefined {
  if (!releaseOf(live)) return "it is no longer the object that this release made";
  const taker = belongsTo(live, id) ? takerOf(live, installers) : installers.describe(installers.of(live));
  return taker && `${taker} has taken it over`;
}

export function mayDelete(
  live: KubeObject,
  { id, inventory, installers }: { id: ReleaseId; inventory: Inventory; installers: Installers },
): boolean {
  return inventory.has(keyOf(live)) && whyNotOwn(live, id, installers) === undefined;
}
