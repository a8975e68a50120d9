import type { ApiCatalog } from "./api-catalog.js";
import type { FieldConflict } from "./field-ownership.js";
import type { Inventory } from "./inventory.js";
import type { MalformedField } from "./malformed-fields.js";
import type { KubeObject, ObjectKey } from "./object.js";
import type { Manifest, ReleaseId } from "./release.js";

export interface Refusal {
  status: number;
  message: string;
  causes: { field: string; message: string }[];
}

/** What the server said to a dry run of one manifest. */
export type DryRun = {
  /** Fields that the server cannot read. The outcome is that of the object without them, where they can be dropped. */
  malformed: MalformedField[];
  conflicts: FieldConflict[];
} & (
  | { outcome: "accepted"; result: KubeObject }
  | { outcome: "refused"; refusal: Refusal }
  /** The server cannot judge it until an earlier step has run. */
  | { outcome: "deferred"; why: string }
);

/** What is known of the cluster before the first write. */
export interface Facts {
  id: ReleaseId;
  kubeVersion?: string;
  /** Absent offline. */
  apis?: ApiCatalog;
  /** The objects that exist now, of the release's old and new versions, with the Namespaces that they stand in. */
  live: Map<ObjectKey, KubeObject>;
  /** Objects that could not be read, with the reason. They may or may not exist. */
  unreadable: Map<ObjectKey, string>;
  /** Objects that already are as the new version wants them. */
  upToDate: Set<ObjectKey>;
  /** Objects that others made, and that the release would use without owning them. */
  shared: Set<ObjectKey>;
  dryRuns: Map<Manifest, DryRun>;
  /** The ledger's, and so empty before a first install. */
  inventory: Inventory;
}

export function emptyFacts(id: ReleaseId): Facts {
  return {
    id,
    live: new Map(),
    unreadable: new Map(),
    upToDate: new Set(),
    shared: new Set(),
    dryRuns: new Map(),
    inventory: new Map(),
  };
}
