import type { ApiCatalog } from "../k8s/api-catalog.js";
import { crdShape } from "../k8s/crd.js";
import { hookOf } from "../k8s/hooks.js";
import { CRD, isKind, isKnownClusterScoped } from "../k8s/kinds.js";
import { fullNameOf, groupKindOf, type KubeObject, keyOf, type ObjectKey, type TypeRef } from "../k8s/object.js";
import { formatOrigin, InputError } from "../primitives/index.js";
import type { Manifest, Release } from "./release.js";

/** Which kinds are namespaced: by the release's own CRDs, else by the cluster, else by what is commonly known. */
export function scopeRule(manifests: readonly Manifest[], apis?: ApiCatalog): (type: TypeRef) => boolean {
  const shapes = manifests.filter(({ object }) => isKind(object, CRD)).map(({ object }) => crdShape(object));
  const declared = new Map(shapes.map((shape) => [`${shape.kind}.${shape.group}`, shape.namespaced]));
  return (type) =>
    declared.get(groupKindOf(type)) ?? apis?.findAnyVersion(type)?.namespaced ?? !isKnownClusterScoped(type);
}

export function placeObject(object: KubeObject, namespace: string, namespaced: boolean): KubeObject {
  const { namespace: written, ...metadata } = object.metadata;
  return { ...object, metadata: namespaced ? { ...metadata, namespace: written || namespace } : metadata };
}

/** Charts do ship a hook under the name of an ordinary object, or of a hook for another occasion. */
function mayShareName(a: KubeObject, b: KubeObject): boolean {
  const [first, second] = [hookOf(a), hookOf(b)];
  if (!first || !second) return first !== second;
  return !first.runs.some((x) => second.runs.some((y) => x.operation === y.operation && x.phase === y.phase));
}

function refuseDuplicates(manifests: readonly Manifest[]): void {
  const seen = new Map<ObjectKey, Manifest[]>();
  for (const manifest of manifests) {
    const key = keyOf(manifest.object);
    const namesakes = seen.get(key) ?? [];
    const first = namesakes.find(({ object }) => !mayShareName(object, manifest.object));
    if (first) {
      const message = `${fullNameOf(manifest.object)} is defined twice; the first is at ${formatOrigin(first.origin)}`;
      throw new InputError(message, manifest.origin);
    }
    seen.set(key, [...namesakes, manifest]);
  }
}

/**
 * Gives every object its final identity: a namespaced one without a namespace gets `namespace`, and a cluster-scoped
 * one loses any that it names. Only then can duplicates be told.
 */
export function placeRelease(release: Release, namespace: string, apis?: ApiCatalog): Release {
  const isNamespaced = scopeRule(release.manifests, apis);
  const place = (manifest: Manifest): Manifest => ({
    ...manifest,
    object: placeObject(manifest.object, namespace, isNamespaced(manifest.object)),
  });
  const manifests = release.manifests.map(place);
  const payload = release.payload && { ...release.payload, deletions: release.payload.deletions.map(place) };
  refuseDuplicates([...manifests, ...(payload?.deletions ?? [])]);
  const bundle = release.bundle && { ...release.bundle, examples: release.bundle.examples.map(place) };
  return { ...release, manifests, ...(bundle ? { bundle } : {}), ...(payload ? { payload } : {}) };
}
