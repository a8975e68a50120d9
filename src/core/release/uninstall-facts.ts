import type { KubeObject, ObjectKey } from "../k8s/object.js";
import type { JsonObject } from "../primitives/json.js";
import type { Effect } from "./effects/effect.js";
import type { Wait } from "./events.js";
import type { NotChecked } from "./finding.js";
import { type Inventory, mayDelete } from "./inventory.js";
import { Installers } from "./ownership/installer.js";
import type { ReleaseId } from "./release.js";

/** What the user says should become of data that an uninstall meets. */
export type DataChoice = "keep" | "delete";

/** A custom resource, and all that would go with it. */
export interface OwnerTree {
  object: KubeObject;
  owns: KubeObject[];
}

/** What there is of a release that is to be uninstalled. */
export interface UninstallFacts {
  id: ReleaseId;
  installers: Installers;
  inventory: Inventory;
  /** Those of the inventory's objects that exist. Of most kinds, only the metadata. */
  live: Map<ObjectKey, KubeObject>;
  /** The objects of the release's CRDs that it did not ship, in any namespace. Of a shared CRD, only those that it owns. */
  foreign: (OwnerTree & { crd: string })[];
  /** The other objects of shared CRDs that have finalizers, which may be for this release's operator to clear. */
  bystanders: KubeObject[];
  /** The objects that it shipped, and whose deletion would delete these claims, volumes, Namespaces or CRDs. */
  shippedOwners: (OwnerTree & { claims: KubeObject[] })[];
  /** The claims of the StatefulSets that go. They have no owner, so they stay unless pawl deletes them. */
  operandClaims: KubeObject[];
  /** All that is owned by a shipped custom resource that stays. */
  belongings: KubeObject[];
  /** What the custom resources own directly. */
  children: KubeObject[];
  /** CRDs that another release shares. */
  usedByOthers: Set<ObjectKey>;
  /** Webhook configurations and APIServices that the release did not ship, but that call only its Services. */
  runTimeExtensions: KubeObject[];
  /** The Leases that its pods hold, in the namespaces that it made. */
  leases: KubeObject[];
  /** What removing it would make Kubernetes delete or strand, were nothing kept to avert that. */
  effects: Effect[];
  /** As in `Facts`. */
  restored: Map<ObjectKey, JsonObject>;
  /** Objects that cannot be read, and CRDs whose objects cannot be listed. */
  unknowns: Wait[];
  notChecked: NotChecked[];
}

export function ownObjects(facts: UninstallFacts): KubeObject[] {
  return [...facts.live.values()].filter((object) => mayDelete(object, facts));
}
