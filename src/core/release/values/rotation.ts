import { isCredential } from "../../k8s/credentials/names.js";
import { dataOf, withData } from "../../k8s/data-keys.js";
import { hookOf } from "../../k8s/hooks.js";
import { API_SERVICE, CRD, isKind, MUTATING_WEBHOOK, SECRET, VALIDATING_WEBHOOK } from "../../k8s/kinds.js";
import { FIELD_MANAGER, type KubeObject, keyOf, type ObjectKey, refOf } from "../../k8s/object.js";
import { listed } from "../../primitives/index.js";
import { isJsonObject, isList, valueAt } from "../../primitives/json.js";
import type { Finding, Severity } from "../finding.js";
import type { Manifest, Release } from "../release.js";

/** A credential was replaced in the cluster, so what the revisions before `revision` hold for it is revoked. */
export interface Rotation {
  object: ObjectKey;
  key: string;
  revision: number;
}

type Live = ReadonlyMap<ObjectKey, KubeObject>;

/** One key of a Secret or ConfigMap. */
export interface DataKey {
  manifest: Manifest;
  key: string;
  value: string;
  /** Absent if the cluster lacks the object or the key. */
  liveValue?: string;
}

/** A key that keeps `kept` in place of the manifest's value. */
export type KeptKey = DataKey & { kept: string };

/** An empty value is left out: it is there for others to fill, and an apply yields it anyway. */
export function keysDifferingFrom(live: Live, manifests: readonly Manifest[]): DataKey[] {
  return manifests.flatMap((manifest) => {
    const data = [...dataOf(manifest.object)];
    const current = dataOf(data.length > 0 ? live.get(keyOf(manifest.object)) : undefined);
    return data
      .map(([key, value]) => ({ manifest, key, value, liveValue: current.get(key) }))
      .filter(({ value, liveValue }) => value !== "" && value !== liveValue);
  });
}

/** Gives the values that these renderings have for a key, in their order. */
export function valuesIn(renderings: readonly (readonly Manifest[])[]): (object: KubeObject, key: string) => string[] {
  const indexes = renderings.map(
    (manifests) =>
      new Map(
        manifests.filter(({ object }) => !hookOf(object)).map(({ object }) => [keyOf(object), dataOf(object)] as const),
      ),
  );
  return (object, key) => indexes.flatMap((index) => index.get(keyOf(object))?.get(key) ?? []);
}

export function isGenerated({ manifest, key }: Pick<DataKey, "manifest" | "key">): boolean {
  return manifest.generatedKeys?.includes(key) ?? false;
}

export function holdsCredential(dataKey: DataKey): boolean {
  const { manifest, key, value } = dataKey;
  return isKind(manifest.object, SECRET) || isGenerated(dataKey) || isCredential(key, value);
}

/** Whether a manager other than pawl has set a Secret's key to the value that it has now. */
export function isSetByOthers(live: KubeObject | undefined, key: string): boolean {
  return (live?.metadata.managedFields ?? []).some(
    ({ manager, fieldsV1 }) => manager !== FIELD_MANAGER && valueAt(fieldsV1, "f:data", `f:${key}`) !== undefined,
  );
}

/** The credentials that the cluster has changed since pawl `applied` them, and that `next` does not change back. */
export function rotatedKeys(
  applied: readonly (readonly Manifest[])[],
  next: readonly Manifest[],
  live: Live,
): Omit<Rotation, "revision">[] {
  const [appliedValues, nextValues] = [valuesIn(applied), valuesIn([next])];
  const isRotated = (dataKey: DataKey): boolean => {
    const { manifest, key, liveValue } = dataKey;
    const known = appliedValues(manifest.object, key);
    const values = [liveValue, ...nextValues(manifest.object, key)];
    return holdsCredential(dataKey) && known.length > 0 && values.every((value) => value && !known.includes(value));
  };
  return keysDifferingFrom(live, applied.at(-1) ?? [])
    .filter(isRotated)
    .map(({ manifest, key }) => ({ object: keyOf(manifest.object), key }));
}

function withCaBundles(value: unknown, successors: ReadonlyMap<unknown, string>): unknown {
  if (isList(value)) return value.map((item) => withCaBundles(item, successors));
  if (!isJsonObject(value)) return value;
  return Object.fromEntries(
    Object.entries(value).map(([field, inner]) => [
      field,
      field === "caBundle" ? (successors.get(inner) ?? inner) : withCaBundles(inner, successors),
    ]),
  );
}

/** The release with these keys as they are kept, and with a note on each object that has one. */
export function withKeysKept(release: Release, keys: readonly KeptKey[], severity: Severity, why: string): Release {
  const byManifest = new Map<Manifest, Map<string, string>>();
  for (const { manifest, key, kept } of keys)
    byManifest.set(manifest, (byManifest.get(manifest) ?? new Map<string, string>()).set(key, kept));
  // With the old CA, the API server would refuse the certificate that stays.
  const successors = new Map(keys.map(({ value, kept }) => [value, kept]));
  const manifests = release.manifests.map((manifest) => {
    const [{ object }, values] = [manifest, byManifest.get(manifest)];
    if (values) return { ...manifest, object: withData(object, values) };
    const mayHoldCa = isKind(object, VALIDATING_WEBHOOK, MUTATING_WEBHOOK, API_SERVICE, CRD);
    return mayHoldCa ? { ...manifest, object: withCaBundles(object, successors) as KubeObject } : manifest;
  });
  const notes = [...byManifest].map(
    ([{ object, origin }, values]): Finding => ({
      rule: "credential-kept",
      severity,
      object: refOf(object),
      message: `keeps its current ${listed([...values.keys()], 10)}: ${why}`,
      remedy: "To change a value, edit the object, or apply a source that states it.",
      origin,
    }),
  );
  return { ...release, manifests, notes: [...release.notes, ...notes] };
}
