import type { ApiCatalog } from "../k8s/api-catalog.js";
import type { MalformedField } from "../k8s/malformed-fields.js";
import { type KubeObject, keyOf, type ObjectKey } from "../k8s/object.js";
import type { JsonObject } from "../primitives/json.js";
import type { ClusterReader } from "./cluster-reader.js";
import type { Effect } from "./effects/effect.js";
import { type ExistingObjects, NO_OBJECTS } from "./existing-objects.js";
import type { NotChecked } from "./finding.js";
import type { Inventory } from "./inventory.js";
import type { FieldConflict } from "./ownership/field-ownership.js";
import { Installers } from "./ownership/installer.js";
import type { Manifest, Release, ReleaseId } from "./release.js";
import type { SkippedCrd, UpgradeMethod } from "./upgrade-method.js";

export interface Refusal {
  status: number;
  message: string;
  causes: { field: string; message: string }[];
}

export type DryRunOutcome =
  | { outcome: "accepted"; result: KubeObject }
  /** `asNew` is the server's word on the same object under a free name: what recreating it would meet. */
  | { outcome: "refused"; refusal: Refusal; asNew?: Refusal | "accepted" }
  /** The server cannot validate it until an earlier step has run. */
  | { outcome: "deferred"; why: string };

/** What the server said to a dry run of one manifest. */
export type DryRun = DryRunOutcome & {
  /** Fields that the server cannot read. The outcome is that of the object without them, where they can be dropped. */
  malformed: MalformedField[];
  conflicts: FieldConflict[];
};

/** What is known of the cluster before the first write. */
export interface Facts {
  id: ReleaseId;
  installers: Installers;
  /** Absent where pawl would apply the upgrade, or a tool that is not known to differ from it. */
  method?: UpgradeMethod;
  /** They are not among the release's manifests. Offline, the old version's stand in their place. */
  skippedCrds: readonly SkippedCrd[];
  kubeVersion?: string;
  /** Absent offline. */
  apis?: ApiCatalog;
  /** The objects that exist now, of the release's old and new versions, with the Namespaces that they stand in. */
  live: Map<ObjectKey, KubeObject>;
  /** Objects that could not be read, with the reason. They may or may not exist. */
  unreadable: Map<ObjectKey, string>;
  /** Objects that already are as the new version wants them. */
  upToDate: Set<ObjectKey>;
  /**
   * Those of them that are unchanged since pawl last saw them healthy. They were not read whole: `live` holds the
   * manifest under the object's real metadata.
   */
  verified: Set<ObjectKey>;
  /** Objects that others made, and that the release would use without owning them. */
  shared: Set<ObjectKey>;
  /** Objects that another release has kept, when they left it or when it was uninstalled. They still bear its labels. */
  leftBehind: Set<ObjectKey>;
  /** The release's objects that a restore from backup recreated, each with the fields that pawl has to hold again. */
  restored: Map<ObjectKey, JsonObject>;
  /** What the upgrade would make Kubernetes delete, strand or replace. */
  effects: readonly Effect[];
  unknownEffects: readonly NotChecked[];
  /** The release as pawl's ledger has it. It is read only where objects leave it, have gone or were restored. */
  installed?: Release;
  dryRuns: Map<Manifest, DryRun>;
  /** The ledger's, and so empty before a first install. */
  inventory: Inventory;
  /** The release has no ledger, though its objects show that it is installed. `inventory` then comes from their labels. */
  isLedgerLost?: boolean;
  /** Only offline: the old release. `live` and `inventory` then hold its objects, as if pawl had installed it. */
  previous?: Release;
  /** The custom resources of the CRDs in `live`. */
  existing: ExistingObjects;
  /** For what lies beyond the release's own objects. Absent offline. */
  cluster?: ClusterReader;
}

/** Offline, an object that `live` lacks may well exist, and no server has filled in defaults or checked anything. */
export function isOffline(facts: Facts): facts is Facts & { previous: Release } {
  return facts.previous !== undefined;
}

/** A create-only object is up to date as long as it exists. */
export function noteCreatedOnce({ manifests }: Release, facts: Facts): void {
  for (const { object, slot } of manifests) {
    const live = slot?.createOnly ? facts.live.get(keyOf(object)) : undefined;
    if (live && !live.metadata.deletionTimestamp) facts.upToDate.add(keyOf(object));
  }
}

export function emptyFacts(id: ReleaseId, installers: Installers): Facts {
  return {
    id,
    installers,
    skippedCrds: [],
    live: new Map(),
    unreadable: new Map(),
    upToDate: new Set(),
    verified: new Set(),
    shared: new Set(),
    leftBehind: new Set(),
    restored: new Map(),
    effects: [],
    unknownEffects: [],
    dryRuns: new Map(),
    inventory: new Map(),
    existing: NO_OBJECTS,
  };
}
