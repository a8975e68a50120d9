import { capabilitiesOf } from "../../core/k8s/api-catalog.js";
import { crdShape, resourcesServedBy } from "../../core/k8s/crd.js";
import { hookOf } from "../../core/k8s/hooks.js";
import { API_SERVICE, CRD, isKind } from "../../core/k8s/kinds.js";
import { apiVersionOf, groupKindOf, keyOf, refOf } from "../../core/k8s/object.js";
import { groupBy } from "../../core/primitives/index.js";
import { jsonEqual, stringAt } from "../../core/primitives/json.js";
import { NOTHING_RELATED } from "../../core/release/effects/effect.js";
import { noteEffects, upgradeChanges } from "../../core/release/effects/upgrade-changes.js";
import { type ExistingObject, type ExistingObjects, hasOwnerAmong } from "../../core/release/existing-objects.js";
import { emptyFacts, type Facts, noteCreatedOnce } from "../../core/release/facts.js";
import { withReleaseLabels } from "../../core/release/ownership/labels.js";
import { placeObject, scopeRule } from "../../core/release/placement.js";
import type { Manifest, Release, ReleaseId } from "../../core/release/release.js";
import { INSTALLERS } from "../../inputs/installers/index.js";

export interface OfflineOptions {
  id: ReleaseId;
  kubeVersion?: string;
  /** A dump of what exists. Without one, the old bundle's examples stand in. */
  objects?: readonly Manifest[];
}

/** The APIs that a dump shows to be served. */
export function apisIn(dump: readonly Manifest[] = []): string[] {
  const objects = dump.map(({ object }) => object);
  const defined = objects.filter((object) => isKind(object, CRD)).flatMap((crd) => resourcesServedBy(crdShape(crd)));
  const aggregated = objects
    .filter((object) => isKind(object, API_SERVICE))
    .map(({ spec }) => apiVersionOf(stringAt(spec, "group") ?? "", stringAt(spec, "version") ?? ""));
  return [...capabilitiesOf([...objects, ...defined]), ...aggregated];
}

function existingObjects(previous: Release, dump: readonly Manifest[] | undefined): ExistingObjects {
  const dumped = new Set(dump?.map(({ object }) => keyOf(object)));
  const shipped = previous.manifests.filter(({ object }) => !dumped.has(keyOf(object)));
  const examples = dump ? [] : (previous.bundle?.examples ?? []);
  const all: ExistingObject[] = [
    ...[...(dump ?? []), ...shipped].map((manifest) => ({ object: manifest.object, manifest })),
    ...examples.map((manifest) => ({ object: manifest.object, manifest, standIn: true })),
  ];
  const byKind = groupBy(all, ({ object }) => groupKindOf(object));
  return {
    areComplete: dump !== undefined,
    async *of({ kind, group }) {
      yield* byKind.get(`${kind}.${group}`) ?? [];
    },
    async *ownedBy(uids) {
      yield* all.map(({ object }) => object).filter((object) => hasOwnerAmong(object, uids));
    },
  };
}

/** The facts of a cluster in which pawl has installed `previous`. An object of the dump overrules its manifest. */
export function offlineFacts(previous: Release, next: Release, options: OfflineOptions): Facts {
  const { id, kubeVersion } = options;
  const isNamespaced = scopeRule([...next.manifests, ...previous.manifests, ...(options.objects ?? [])]);
  const dump = options.objects?.map((manifest) => ({
    ...manifest,
    object: placeObject(manifest.object, id.namespace, isNamespaced(manifest.object)),
  }));
  const facts: Facts = {
    ...emptyFacts(id, INSTALLERS),
    kubeVersion,
    previous,
    existing: existingObjects(previous, dump),
  };

  for (const { object } of previous.manifests) {
    const key = keyOf(object);
    const hook = hookOf(object);
    if (hook && (hook.deleteOnSuccess || facts.live.has(key))) continue;
    facts.live.set(key, object);
    facts.inventory.set(key, { ref: refOf(object) });
  }
  const wanted = new Map(next.manifests.map(({ object }) => [keyOf(object), object]));
  for (const { object } of dump ?? []) facts.live.set(keyOf(object), object);
  for (const [key, live] of facts.live) {
    if (!hookOf(live) && jsonEqual(live, wanted.get(key))) facts.upToDate.add(key);
    if (facts.inventory.has(key) || wanted.has(key)) facts.live.set(key, withReleaseLabels(live, id));
  }
  noteCreatedOnce(next, facts);
  noteEffects(facts, upgradeChanges(next, facts), { ...NOTHING_RELATED, objects: [...facts.live.values()] });
  return facts;
}
