import { crdShape } from "../../k8s/crd.js";
import { hookOf } from "../../k8s/hooks.js";
import { CRD, isKind } from "../../k8s/kinds.js";
import { type KubeObject, keyOf, type ObjectKey } from "../../k8s/object.js";
import { type Facts, isOffline } from "../facts.js";
import { pruneCandidatesOf } from "../prune-candidates.js";
import type { Manifest, Release } from "../release.js";
import { holdsData, isRecreatedHook } from "../retention.js";
import type { Changes, Related, Write } from "./effect.js";
import { effectsOf } from "./effects.js";

export function kindsDefinedBy(objects: Iterable<KubeObject>): Set<string> {
  const shapes = [...objects].filter((object) => isKind(object, CRD)).map(crdShape);
  return new Set(shapes.map(({ kind, group }) => `${kind}.${group}`));
}

export function generatedIn(release: Release | undefined): Set<ObjectKey> {
  return new Set(release?.manifests.flatMap(({ object, generatedKeys }) => (generatedKeys ? keyOf(object) : [])));
}

function isWritten(manifest: Manifest, facts: Facts): boolean {
  const hook = hookOf(manifest.object);
  if (!hook) return !facts.upToDate.has(keyOf(manifest.object));
  return isOffline(facts) ? hook.runs.some(({ operation }) => operation === "upgrade") : facts.dryRuns.has(manifest);
}

function isDeletedHook({ manifest: { object } }: Write): boolean {
  return isRecreatedHook(object) || (hookOf(object)?.deleteOnSuccess === true && !holdsData(object));
}

/** What bringing the cluster from `facts` to `release` asks of the API server. */
export function upgradeChanges(release: Release, facts: Facts, { repair = false } = {}): Changes {
  const installed = new Map(facts.installed?.manifests.map(({ object }) => [keyOf(object), object]));
  const written = release.manifests
    .filter((manifest) => isWritten(manifest, facts))
    .map((manifest): Write => {
      const dryRun = facts.dryRuns.get(manifest);
      const result = dryRun?.outcome === "accepted" ? dryRun.result : manifest.object;
      const live = facts.live.get(keyOf(manifest.object));
      return { manifest, live, lost: live ? undefined : installed.get(keyOf(manifest.object)), result };
    });
  const pruned = pruneCandidatesOf(release, facts).flatMap(({ fate, live }) => (fate === "delete" ? [live] : []));
  const liveAmong = (writes: Write[]): KubeObject[] => writes.flatMap(({ live }) => live ?? []);
  const isRefused = ({ manifest }: Write): boolean => facts.dryRuns.get(manifest)?.outcome === "refused";
  return {
    id: facts.id,
    deleted: [...pruned, ...liveAmong(written.filter(isDeletedHook))],
    recreated: repair ? liveAmong(written.filter(isRefused)) : [],
    written,
    wanted: release.manifests.map(({ object }) => object),
    generated: generatedIn(facts.installed ?? facts.previous),
    ownKinds: kindsDefinedBy([...facts.inventory.keys()].flatMap((key) => facts.live.get(key) ?? [])),
  };
}

export function noteEffects(facts: Facts, changes: Changes, related: Related): void {
  facts.effects = effectsOf(changes, related);
  facts.unknownEffects = related.gaps;
}
