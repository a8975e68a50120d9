import type { DoctorTraits } from "../../core/doctor/diagnosis.js";
import { hookOf } from "../../core/k8s/hooks.js";
import { isKind } from "../../core/k8s/kinds.js";
import type { KubeObject, Ref, TypeRef } from "../../core/k8s/object.js";
import { keyOf } from "../../core/k8s/object.js";
import type { JsonObject } from "../../core/primitives/json.js";
import type { ListQuery } from "../../core/release/cluster-reader.js";
import { type ClusterReader, ReadError } from "../../core/release/cluster-reader.js";
import type { InstallerRef, InstallerTraits } from "../../core/release/ownership/installer.js";
import type { Release, ReleaseId, SourceKind } from "../../core/release/release.js";
import type { UpgradeMethod } from "../../core/release/upgrade-method.js";
import type { DeclarationReader } from "../gitops/declaration.js";
import type { PackageVersion } from "../repositories/repository.js";
import type { SourceOptions } from "../sources/source.js";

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
  /** The namespace of the Helm record behind an installation, where that is not the release's own. */
  storageNamespaceOf?(ref: InstallerRef, cluster: ClusterReader): Promise<string | undefined>;
  /** How its installations are declared in a repository. */
  loadDeclarationReader?(): Promise<DeclarationReader>;
  /** Its installations in a cluster. */
  findInstalled?(survey: ClusterSurvey): Promise<Installed[]>;
  /** The chart repositories that its objects name, in which any release's chart may be found. */
  findChartRepositories?(survey: ClusterSurvey): Promise<string[]>;
}

/** What a search of a cluster gives each tool. */
export interface ClusterSurvey {
  cluster: ClusterReader;
  /** Every namespace unless given. */
  namespace?: string;
  options: SourceOptions;
  /** What is listed. A kind that may not be read is noted, and has no objects. */
  list: (type: TypeRef, query?: ListQuery & { everywhere?: boolean }) => Promise<KubeObject[]>;
}

/** One installation in a cluster. */
export interface Installed extends ReleaseId {
  installer: InstallerRef;
  /** The release that it installs, where that has another name or namespace. */
  release?: ReleaseId;
  /** The Helm release that it works through, which is then no installation of its own. */
  record?: ReleaseId;
  package?: string;
  version?: string;
  /** A chart's `Chart.yaml`, by which its repository is recognised. */
  chartMetadata?: JsonObject;
  /** The chart repository that it names, in which other charts may be found too. */
  repository?: string;
  /** The versions that its own repository offers, the newest first. Absent if it names none. */
  listVersions?: () => Promise<PackageVersion[]>;
  /** Its objects, in the API versions in which they were written. */
  objects?: Ref[];
}

export interface UpgradeScene {
  id: ReleaseId;
  kind: SourceKind;
  /** Present if this tool made the installation. */
  ref?: InstallerRef;
  /** Absent offline. */
  cluster?: ClusterReader;
  /** Its Flux or Argo CD object, where a repository has a newer one than the cluster. */
  declared?: KubeObject;
  /** The old version, offline or where a repository has it. */
  previous?: Release;
  /** The installation itself is deleted, and with it what its tool would not prune otherwise. */
  uninstalls?: boolean;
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

/** The old version's objects that a tool which prunes would delete if they left, for an `UpgradeMethod`. */
export function prunableIn({ manifests }: Release, isKept: (object: KubeObject) => boolean): UpgradeMethod["stored"] {
  const objects = manifests.map(({ object }) => object).filter((object) => !hookOf(object) && !isKept(object));
  return new Map(objects.map((object) => [keyOf(object), object]));
}
