import { placeOfField } from "../../core/checks/leniency.js";
import { changesNothing } from "../../core/k8s/content.js";
import { hookOf } from "../../core/k8s/hooks.js";
import { CRD, isKind } from "../../core/k8s/kinds.js";
import { type KubeObject, keyOf } from "../../core/k8s/object.js";
import { jsonEqual } from "../../core/primitives/json.js";
import { type DryRun } from "../../core/release/facts.js";
import { belongsTo, releaseOf } from "../../core/release/ownership/labels.js";
import { type Manifest, type Release, type ReleaseId } from "../../core/release/release.js";
import { type DryRunScene, dryRunOf, trialRequestFor } from "./dry-run.js";

interface ManifestScene extends DryRunScene {
  kind: Release["kind"];
  isRollback?: boolean;
  readInstalled(): Promise<Release | undefined>;
}

function hasMetadataOf(live: KubeObject, { metadata, ...rest }: KubeObject): boolean {
  const covers = (field: "labels" | "annotations"): boolean =>
    Object.entries(metadata[field] ?? {}).every(([key, value]) => live.metadata[field]?.[key] === value);
  return (
    covers("labels") &&
    covers("annotations") &&
    Object.entries(rest).every(([key, value]) => key === "spec" || jsonEqual(live[key], value))
  );
}

/** Two releases may ship one CRD, as long as they agree on it. */
function isSameCrdOfAnotherRelease(live: KubeObject | undefined, dryRun: DryRun, id: ReleaseId): boolean {
  if (!live || !isKind(live, CRD) || !releaseOf(live) || belongsTo(live, id)) return false;
  return dryRun.outcome === "accepted" && jsonEqual(dryRun.result.spec, live.spec);
}

/** What Helm 3 installed with a warning goes on without that field: at its adoption, and for as long as the chart has it. */
async function droppedFieldsOf(manifest: Manifest, { malformed }: DryRun, scene: ManifestScene): Promise<string[]> {
  const { facts, adopt, isRollback } = scene;
  const key = keyOf(manifest.object);
  const places = malformed.filter(({ problem }) => problem !== "mistyped").map(placeOfField);
  if (places.length === 0 || facts.method || scene.kind !== "helm") return [];
  const live = facts.live.get(key);
  if (isRollback || (adopt && (live ? !belongsTo(live, facts.id) : hookOf(manifest.object)))) return places;
  const earlier = (await scene.readInstalled())?.manifests.find(({ object }) => keyOf(object) === key);
  return places.filter((place) => earlier?.droppedFields?.includes(place));
}

/** Has the server dry-run one manifest, and gives it as it will be applied. */
export async function observeManifest(manifest: Manifest, scene: ManifestScene): Promise<Manifest> {
  const { facts } = scene;
  const key = keyOf(manifest.object);
  const live = facts.live.get(key);
  let { dryRun, fixed } = await dryRunOf(manifest.object, scene);
  if (!facts.method && isSameCrdOfAnotherRelease(live, dryRun, facts.id)) {
    facts.shared.add(key);
    dryRun = { ...(await dryRunOf(fixed, scene)).dryRun, malformed: dryRun.malformed };
  }
  const shared = facts.shared.has(key);
  // A namespace's admin may not write the Namespace, and need not if it already is as the release wants it.
  if (shared && live && dryRun.outcome === "refused" && dryRun.refusal.status === 403 && hasMetadataOf(live, fixed)) {
    dryRun = { ...dryRun, outcome: "accepted", result: live };
  }
  const { manager } = trialRequestFor(fixed, facts);
  const isSettled = live !== undefined && live.metadata.deletionTimestamp === undefined && !hookOf(fixed);
  if (isSettled && dryRun.outcome === "accepted" && changesNothing(live, dryRun.result, manager))
    facts.upToDate.add(key);
  const droppedFields = await droppedFieldsOf(manifest, dryRun, scene);
  const fixes = fixed !== manifest.object && (scene.kind === "bundle" || droppedFields.length > 0);
  const evaluated = fixes
    ? { ...manifest, object: fixed, ...(droppedFields.length > 0 && { droppedFields }) }
    : manifest;
  facts.dryRuns.set(evaluated, dryRun);
  return evaluated;
}
