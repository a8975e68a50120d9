import type { KubeObject, Ref, TypeRef } from "../k8s/object.js";
import { InputError, type Origin } from "../primitives/index.js";
import type { FieldPath } from "../primitives/json.js";
import type { Finding, NotChecked } from "./finding.js";
import type { PayloadInfo, Slot } from "./payload.js";
import type { ChartValues } from "./values/chart-values.js";

export type SourceKind = "manifests" | "kustomize" | "helm" | "bundle" | "payload";

/** One object of a release, and where it came from. */
export interface Manifest {
  object: KubeObject;
  origin: Origin;
  /** The line of a field, or of its nearest ancestor that the file has. Lost when a release is stored. */
  lineOf?: (path: FieldPath) => number;
  /** From a chart's `crds/`, which Helm installs even before its hooks. */
  beforeHooks?: boolean;
  /** The keys of a Secret's or ConfigMap's `data` whose values the chart generates anew each time it is rendered. */
  generatedKeys?: string[];
  /** The fields that the server cannot read, and that were left out since the release was adopted with them. */
  droppedFields?: string[];
  /** Present in a payload. */
  slot?: Slot;
}

/** An API that a bundle declares it needs from the cluster. */
export interface RequiredApi extends TypeRef {
  origin: Origin;
}

/** What a ClusterServiceVersion says beyond the objects that it becomes. */
export interface BundleInfo {
  csvName: string;
  packageName?: string;
  origin: Origin;
  minKubeVersion?: string;
  /** Required CRDs, required APIServices, `nativeAPIs`, and `olm.gvk` dependencies. */
  requiredApis: RequiredApi[];
  /** Names of the CRDs that it owns. */
  ownedCrds: string[];
  /** `alm-examples`: sample custom resources, which are not installed. */
  examples: Manifest[];
}

/** One version of a piece of software, as plain objects. */
export interface Release {
  kind: SourceKind;
  version: string;
  manifests: Manifest[];
  /** What reading the source found worth saying, such as a hook that is not installed. */
  notes: Finding[];
  /** What rendering it with no cluster leaves open about an upgrade. */
  notChecked?: NotChecked[];
  /** Present for a chart. */
  values?: ChartValues;
  /** A chart's NOTES.txt as rendered, with credentials hidden. */
  chartNotes?: string;
  /** The address of the repository that a chart came from. */
  repository?: string;
  /** Present if a chart was rendered without `lookup`: what the caller may not read. */
  lookupDenial?: string;
  /** A shell command that applies a chart's `crds/`. */
  crdsCommand?: string;
  /** About how many bytes Helm's record of this rendering would have. */
  recordSize?: () => Promise<number>;
  /** The manifest files of a folder that hold no object, by their path in it. */
  emptyFiles?: string[];
  bundle?: BundleInfo;
  payload?: PayloadInfo;
}

/** A release's name and namespace, which together are unique in a cluster. */
export interface ReleaseId {
  name: string;
  namespace: string;
}

export function originOf(manifest: Manifest, path: FieldPath = []): Origin {
  const { file, line } = manifest.origin;
  return { file, line: path.length > 0 && manifest.lineOf ? manifest.lineOf(path) : line };
}

/** Stands for the release where a finding or a failure is about no one object. No such kind is served. */
export function releaseRef({ name, namespace }: ReleaseId): Ref {
  return { apiVersion: "pawl.dev/v1", kind: "Release", name, namespace };
}

export function describeRelease({ name, namespace }: ReleaseId): string {
  return `${name} in ${namespace}`;
}

export class UnknownReleaseError extends InputError {
  constructor(id: ReleaseId) {
    super(`there is no release ${describeRelease(id)}; "pawl status -A" lists the releases`);
  }
}
