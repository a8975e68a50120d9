import type { CrdShape } from "../k8s/crd.js";
import type { KubeObject } from "../k8s/object.js";
import { PawlError } from "../primitives/index.js";
import { objectsAt, stringAt } from "../primitives/json.js";
import type { Manifest } from "./release.js";

export interface ExistingObject {
  object: KubeObject;
  /** Where a file holds it. Absent for an object of the cluster. */
  manifest?: Manifest;
  /** An example from the old bundle, which nobody may be running. */
  standIn?: boolean;
}

/** The objects cannot be listed, or not to the end. The message says why. */
export class UnlistableError extends PawlError {
  override readonly name = "UnlistableError";
}

/** The custom resources that exist before the upgrade. */
export interface ExistingObjects {
  /** Whether these are all that there are, which holds for a cluster's and for a dump's. */
  readonly areComplete: boolean;
  /**
   * The objects of a CRD, as it is before the upgrade, in every namespace. Each call reads them anew, a page at a
   * time. A cluster gives them in `version`, or else in the stored one. Throws an `UnlistableError`.
   */
  of(crd: CrdShape, version?: string): AsyncIterable<ExistingObject>;
  /** The workloads, claims, Services, Secrets and ConfigMaps that have one of these owners. Throws likewise. */
  ownedBy(uids: ReadonlySet<string>): AsyncIterable<KubeObject>;
}

export const NO_OBJECTS: ExistingObjects = { areComplete: false, async *of() {}, async *ownedBy() {} };

export function hasOwnerAmong(object: KubeObject, uids: ReadonlySet<string>): boolean {
  return objectsAt(object.metadata, "ownerReferences").some((owner) => uids.has(stringAt(owner, "uid") ?? ""));
}
