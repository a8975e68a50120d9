import { CRD, isKind } from "../../../core/k8s/kinds.js";
import { groupOf, type KubeObject } from "../../../core/k8s/object.js";
import { InputError, listed } from "../../../core/primitives/index.js";
import { type Manifest, originOf } from "../../../core/release/release.js";
import { commaList } from "./metadata.js";

export const DEFAULT_PROFILE = "self-managed-high-availability";
const DEFAULT_FEATURE_SET = "Default";
const FEATURE_SETS = [
  DEFAULT_FEATURE_SET,
  "TechPreviewNoUpgrade",
  "DevPreviewNoUpgrade",
  "CustomNoUpgrade",
  "LatencySensitive",
  "OKD",
];

const INCLUDE = "include.release.openshift.io/";
const FEATURE_SET = "release.openshift.io/feature-set";
const FEATURE_GATE = "release.openshift.io/feature-gate";
const MAJOR_VERSION = "release.openshift.io/major-version";
const DELETE = "release.openshift.io/delete";

const FEATURE_GATE_TYPE = { apiVersion: "config.openshift.io/v1", kind: "FeatureGate" };

/** An entry of a ClusterVersion's `spec.overrides`. */
export interface Override {
  group: string;
  kind: string;
  namespace?: string;
  name: string;
}

/** Which of a payload's manifests a cluster gets. */
export interface PayloadOptions {
  /** `self-managed-high-availability` unless given. */
  profile?: string;
  /** All that the payload names, unless given. */
  capabilities?: readonly string[];
  /** `Default` unless given. */
  featureSet?: string;
  featureGates?: readonly string[];
  /** Drops the manifests that have `exclude.release.openshift.io/` with this name. */
  exclude?: string;
  unmanaged?: readonly Override[];
  /** The templates' `.ReleaseImage`. An image's own name, unless given. */
  releaseImage?: string;
}

function annotationOf({ metadata }: KubeObject, key: string): string | undefined {
  return metadata.annotations?.[key];
}

function refusal(manifest: Manifest, key: string, message: string): InputError {
  return new InputError(message, originOf(manifest, ["metadata", "annotations", key]));
}

export function validateFeatureSet(featureSet: string | undefined): void {
  if (featureSet !== undefined && !FEATURE_SETS.includes(featureSet))
    throw new InputError(`there is no feature set "${featureSet}"; there are ${listed(FEATURE_SETS, 10)}`);
}

export function profilesOf({ metadata }: KubeObject): string[] {
  return Object.entries(metadata.annotations ?? {}).flatMap(([key, value]) =>
    key.startsWith(INCLUDE) && value === "true" ? key.slice(INCLUDE.length) : [],
  );
}

export function capabilitiesOf(object: KubeObject): string[] {
  return (annotationOf(object, "capability.openshift.io/name") ?? "").split("+").flatMap((name) => name.trim() || []);
}

function hasFeatures(manifest: Manifest, { featureSet = DEFAULT_FEATURE_SET, featureGates }: PayloadOptions): boolean {
  const [sets, gates] = [annotationOf(manifest.object, FEATURE_SET), annotationOf(manifest.object, FEATURE_GATE)];
  if (sets !== undefined && gates !== undefined)
    throw refusal(manifest, FEATURE_GATE, `${FEATURE_GATE} and ${FEATURE_SET} do not go together`);
  const holds = (gate: string): boolean =>
    (featureGates?.includes(gate.replace(/^-/, "")) ?? false) !== gate.startsWith("-");
  if (sets === undefined) return commaList(gates).every(holds);
  return commaList(sets).every((set) => FEATURE_SETS.includes(set)) && commaList(sets).includes(featureSet);
}

/** The cluster-version operator takes no other kind that has the annotation, whatever it says. */
function isForMajorOf(manifest: Manifest, version: string): boolean {
  const { object } = manifest;
  const text = annotationOf(object, MAJOR_VERSION);
  if (text === undefined) return true;
  const entries = commaList(text);
  if (!entries.every((entry) => /^-?\d+$/.test(entry)))
    throw refusal(manifest, MAJOR_VERSION, `${MAJOR_VERSION} must list major versions, such as "4,5" or "-4"`);
  const included = entries.filter((entry) => !entry.startsWith("-")).map(Number);
  const excluded = entries.filter((entry) => entry.startsWith("-")).map((entry) => Number(entry.slice(1)));
  const both = included.find((each) => excluded.includes(each));
  if (both !== undefined) throw refusal(manifest, MAJOR_VERSION, `${MAJOR_VERSION} both includes and excludes ${both}`);
  if (!isKind(object, CRD) && !isKind(object, FEATURE_GATE_TYPE)) return false;
  const major = Number(/\d+/.exec(version)?.[0]);
  return included.length > 0 ? included.includes(major) : !excluded.includes(major);
}

/** Whether the manifest is meant for this cluster and this version of the payload, given every capability. */
export function isMeantFor(manifest: Manifest, version: string, options: PayloadOptions): boolean {
  const { profile = DEFAULT_PROFILE, exclude } = options;
  if (exclude !== undefined && annotationOf(manifest.object, `exclude.release.openshift.io/${exclude}`) === "true")
    return false;
  return (
    profilesOf(manifest.object).includes(profile) && hasFeatures(manifest, options) && isForMajorOf(manifest, version)
  );
}

export function isEnabled(object: KubeObject, { capabilities }: PayloadOptions): boolean {
  return !capabilities || capabilitiesOf(object).every((name) => capabilities.includes(name));
}

export function isUnmanaged({ apiVersion, kind, metadata }: KubeObject, { unmanaged = [] }: PayloadOptions): boolean {
  return unmanaged.some(
    (override) =>
      override.group === groupOf(apiVersion) &&
      override.kind === kind &&
      override.name === metadata.name &&
      (!metadata.namespace || override.namespace === metadata.namespace),
  );
}

export function isCreateOnly(object: KubeObject): boolean {
  return annotationOf(object, "release.openshift.io/create-only") === "true";
}

export function isDeletion(manifest: Manifest): boolean {
  const value = annotationOf(manifest.object, DELETE);
  if (value !== undefined && value !== "true") throw refusal(manifest, DELETE, `${DELETE} must be "true", or absent`);
  return value === "true";
}
