import { crdShape } from "../../../core/k8s/crd.js";
import {
  CONFIG_MAP,
  CRD,
  guessPlural,
  isBuiltIn,
  isKind,
  NAMESPACE,
  NODE,
  SECRET,
  SERVICE_ACCOUNT,
} from "../../../core/k8s/kinds.js";
import type { KubeObject, TypeRef } from "../../../core/k8s/object.js";
import { groupKindOf, keyOf, refOf } from "../../../core/k8s/object.js";
import { isBinding, isRole } from "../../../core/k8s/rbac.js";
import { withStringDataEncoded } from "../../../core/k8s/secrets.js";
import { groupBy } from "../../../core/primitives/index.js";
import { standInCrd } from "../../../core/rehearsal/copy.js";
import {
  Access,
  Candidates,
  MAX_RESOURCES,
  sampleOf,
  samplingGap,
  shapeOf,
} from "../../../core/rehearsal/selection.js";
import { placeObject, scopeRule } from "../../../core/release/placement.js";
import type { Manifest, Release } from "../../../core/release/release.js";
import type { ChooseCast } from "./images.js";
import type { Copy } from "./read-copy.js";

/** The dump's objects, less the custom resources past the limit, and less the Secrets that the operator has no use for. */
function chosenFrom(
  dump: readonly KubeObject[],
  releases: readonly KubeObject[],
  access: Access,
): { objects: KubeObject[]; total: number } {
  const resources = dump.filter((object) => !isBuiltIn(object));
  const sample = sampleOf(
    resources.map((object) => ({ object, ref: refOf(object), shape: shapeOf(object) })),
    MAX_RESOURCES,
  );
  const sampled = new Set(sample.map(({ object }) => object));
  const leftOut = new Set(resources.filter((object) => !sampled.has(object)));
  const dependents = groupBy(dump, ({ metadata }) => metadata.ownerReferences?.[0]?.uid ?? "none");
  // The loop also visits what it adds.
  for (const { metadata } of leftOut) for (const each of dependents.get(metadata.uid ?? "") ?? []) leftOut.add(each);
  const kept = dump.filter((object) => !leftOut.has(object));
  const secrets = new Candidates(new Set(kept.flatMap(({ metadata }) => metadata.namespace ?? [])));
  for (const object of kept) if (isKind(object, SECRET)) secrets.add(object, true);
  const related = [...kept, ...releases].flatMap((object) => secrets.relatedTo(object, sampled.has(object)));
  const used = new Set([...releases, ...related].map(keyOf));
  return {
    objects: kept.filter(
      (object) => !isKind(object, SECRET) || (used.has(keyOf(object)) && access.maySee(refOf(object))),
    ),
    total: resources.length,
  };
}

/** A copy for two versions and a dump. Objects with no UID were written by hand, and are created once the old version runs. */
export function copyOfDump(
  previous: Release,
  next: Release,
  given: readonly Manifest[],
  namespace: string,
  chooseCast: ChooseCast,
): Copy & { samples: Manifest[] } {
  const [installation = [], wanted = []] = [previous, next].map(({ manifests }) =>
    manifests.map(({ object }) => object),
  );
  const byDefinition = scopeRule([...previous.manifests, ...next.manifests, ...given]);
  // An object that a server has stored shows its kind's scope.
  const stored = new Map(given.flatMap(({ object }) => (object.metadata.uid ? [[groupKindOf(object), object]] : [])));
  const isNamespaced = (type: TypeRef): boolean => {
    const example = stored.get(groupKindOf(type));
    return example ? example.metadata.namespace !== undefined : byDefinition(type);
  };
  const placed = new Map(
    given.map((manifest) => [
      withStringDataEncoded(placeObject(manifest.object, namespace, isNamespaced(manifest.object))),
      manifest,
    ]),
  );
  const dump = [...placed.keys()];
  const cast = chooseCast(installation, dump);
  const access = new Access(cast.running, [
    [...dump, ...installation],
    [...dump, ...wanted],
  ]);
  const { objects, total } = chosenFrom(dump, [...installation, ...wanted], access);

  const all = [...dump, ...installation, ...wanted];
  const plurals = new Map(
    all
      .filter((object) => isKind(object, CRD))
      .map(crdShape)
      .map(({ kind, group, plural }) => [`${kind}.${group}`, plural]),
  );
  const pluralOf = (type: TypeRef): string => plurals.get(groupKindOf(type)) ?? guessPlural(type.kind);
  const undefinedKinds = groupBy(
    all.filter((object) => !isBuiltIn(object) && !plurals.has(groupKindOf(object))),
    groupKindOf,
  );
  const standIns = [...undefinedKinds.values()].map(([object]) =>
    standInCrd({ ...refOf(object), plural: pluralOf(object), namespaced: isNamespaced(object) }),
  );
  // What the old version needs in order to start cannot wait for it.
  const isSample = (object: KubeObject): boolean =>
    !object.metadata.uid &&
    !isKind(object, CRD, NAMESPACE, SECRET, CONFIG_MAP, SERVICE_ACCOUNT, NODE) &&
    !isRole(object) &&
    !isBinding(object);
  return {
    objects: [...objects.filter((object) => !isSample(object)), ...standIns],
    samples: objects.filter(isSample).flatMap((object) => {
      const manifest = placed.get(object);
      return manifest ? { ...manifest, object } : [];
    }),
    installation,
    cast,
    access,
    resourceCount: Math.min(total, MAX_RESOURCES),
    unread: [],
    pluralOf,
    notChecked: samplingGap(total),
  };
}
