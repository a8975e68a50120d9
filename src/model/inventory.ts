import type { KubeObject, ObjectKey, Ref } from "./object.js";
import { belongsTo } from "./ownership.js";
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

/** An entry has no UID if pawl died right after creating the object. The labels then decide alone. */
export function mayDelete(live: KubeObject, entry: InventoryEntry | undefined, id: ReleaseId): boolean {
  return entry !== undefined && belongsTo(live, id) && (entry.uid === undefined || entry.uid === live.metadata.uid);
}
