import type { DoctorTraits } from "../../core/doctor/diagnosis.js";
import { isKind } from "../../core/k8s/kinds.js";
import type { KubeObject, TypeRef } from "../../core/k8s/object.js";
import { type ClusterReader, ReadError } from "../../core/release/cluster-reader.js";
import type { InstallerRef, InstallerTraits } from "../../core/release/ownership/installer.js";
import type { Release, ReleaseId, SourceKind } from "../../core/release/release.js";
import type { UpgradeMethod } from "../../core/release/upgrade-method.js";

/** A tool that installs software. Its readers reject with the server's error if they may not read. */
export interface Installer extends InstallerTraits, DoctorTraits {
  /** The metadata of all that an installation made. */
  listObjects?(ref: ReleaseId, cluster: ClusterReader): Promise<KubeObject[]>;
  /** The name of the release that an object's marks give, also where another tool has made that release. */
  releaseNameOf?(live: KubeObject): string | undefined;
  /** Whether the installation's values are those of a Helm release. */
  usesHelm?(ref: InstallerRef): boolean;
  /** Undefined if it could not install this kind of source, or is not known to upgrade otherwise than pawl. */
  upgradeMethod?(scene: UpgradeScene): Promise<UpgradeMethod | undefined>;
}

export interface UpgradeScene {
  id: ReleaseId;
  kind: SourceKind;
  /** Present if this tool made the installation. */
  ref?: InstallerRef;
  /** Absent offline. */
  cluster?: ClusterReader;
  /** Only offline: the old version. */
  previous?: Release;
  /** The tool's major version, if the user has named one. */
  major?: number;
}

export function isManagedBy({ metadata }: KubeObject, pattern: RegExp): boolean {
  return (
    metadata.managedFields?.some(({ manager = "", subresource }) => !subresource && pattern.test(manager)) ?? false
  );
}

export function ownerNamed({ metadata }: KubeObject, type: TypeRef): string | undefined {
  return metadata.ownerReferences?.find((owner) => isKind(owner, type))?.name;
}

/** Argo CD and Flux often manage a cluster from another one. */
export function unlessServed(type: TypeRef, title: string, { apis }: ClusterReader): ReadError | undefined {
  if (apis?.findAnyVersion(type)) return undefined;
  return new ReadError(`this cluster has no ${type.kind}s, so ${title} may be in another`);
}
