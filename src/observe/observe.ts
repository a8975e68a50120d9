import { ApiError } from "../kube/api-error.js";
import type { CallOptions, Cluster } from "../kube/cluster.js";
import { ledgerRef } from "../ledger/names.js";
import { changesNothing } from "../model/content.js";
import { type DryRun, emptyFacts, type Facts, noteCreatedOnce } from "../model/facts.js";
import { groupBy } from "../model/group-by.js";
import { hookOf } from "../model/hooks.js";
import type { Inventory } from "../model/inventory.js";
import { jsonEqual } from "../model/json.js";
import { CRD, isKind, NAMESPACE, SERVICE_ACCOUNT } from "../model/kinds.js";
import { keyOf, type KubeObject } from "../model/object.js";
import { belongsTo, releaseOf } from "../model/ownership.js";
import { isRole } from "../model/rbac.js";
import type { Manifest, Release, ReleaseId } from "../model/release.js";
import { requestFor } from "../model/sharing.js";
import { dryRunOf, type DryRunScene } from "./dry-run.js";
import { readLiveObjects } from "./live-objects.js";
import { liveResources } from "./live-resources.js";
import { liveSurroundings } from "./live-surroundings.js";
import { Prerequisites } from "./prerequisites.js";

export interface ObserveOptions extends CallOptions {
  id: ReleaseId;
  inventory: Inventory;
  /** The version to check for, in place of the cluster's own. */
  kubeVersion?: string;
  adopt?: boolean;
  /** Whether a hook runs this time. One that does not is left unjudged. */
  runsHook: (hook: KubeObject) => boolean;
}

export interface Observation {
  /** A bundle's objects have lost the fields that the server cannot read, as they do under OLM. */
  release: Release;
  facts: Facts;
}

/** Namespaces and `default` ServiceAccounts are there for everyone, whoever made them. */
function isCommonGround(object: KubeObject, live: KubeObject | undefined, id: ReleaseId): boolean {
  if (live && belongsTo(live, id)) return false;
  if (isKind(object, SERVICE_ACCOUNT)) return object.metadata.name === "default";
  return live !== undefined && isKind(object, NAMESPACE);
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

async function observeManifest(manifest: Manifest, mends: boolean, scene: DryRunScene): Promise<Manifest> {
  const { facts } = scene;
  const key = keyOf(manifest.object);
  const live = facts.live.get(key);
  let { dryRun, mended } = await dryRunOf(manifest.object, scene);
  if (isSameCrdOfAnotherRelease(live, dryRun, facts.id)) {
    facts.shared.add(key);
    dryRun = { ...(await dryRunOf(mended, scene)).dryRun, malformed: dryRun.malformed };
  }
  const shared = facts.shared.has(key);
  // A namespace's admin may not write the Namespace, and need not if it already is as the release wants it.
  if (shared && live && dryRun.outcome === "refused" && dryRun.refusal.status === 403 && hasMetadataOf(live, mended)) {
    dryRun = { ...dryRun, outcome: "accepted", result: live };
  }
  const { manager } = requestFor({ object: mended, shared }, facts.id);
  const isSettled = live !== undefined && live.metadata.deletionTimestamp === undefined && !hookOf(mended);
  if (isSettled && dryRun.outcome === "accepted" && changesNothing(live, dryRun.result, manager))
    facts.upToDate.add(key);
  const judged = mends && mended !== manifest.object ? { ...manifest, object: mended } : manifest;
  facts.dryRuns.set(judged, dryRun);
  return judged;
}

async function noteLeftBehind(cluster: Cluster, facts: Facts, { signal }: CallOptions): Promise<void> {
  const foreign = [...facts.live.values()].flatMap((live) => {
    const owner = releaseOf(live);
    return owner && !belongsTo(live, facts.id) ? { live, ledger: ledgerRef(owner) } : [];
  });
  for (const group of groupBy(foreign, ({ ledger }) => keyOf(ledger)).values()) {
    const isGone = await cluster.get(group[0].ledger, { metadataOnly: true, signal }).then(
      (head) => head === undefined,
      (error: unknown) => {
        if (error instanceof ApiError) return false;
        throw error;
      },
    );
    if (isGone) for (const { live } of group) facts.leftBehind.add(keyOf(live));
  }
}

/** Reads what a placed release would replace, and has the server dry-run all that is new or changed. Writes nothing. */
export async function observe(cluster: Cluster, release: Release, options: ObserveOptions): Promise<Observation> {
  const { id, inventory, runsHook, signal } = options;
  const [apis, kubeVersion] = await Promise.all([
    cluster.discover({ signal }),
    options.kubeVersion ?? cluster.version({ signal }),
  ]);
  const facts = { ...emptyFacts(id), inventory, apis, kubeVersion, existing: liveResources(cluster, { signal }) };
  facts.surroundings = liveSurroundings(cluster, apis, { signal });
  const objects = release.manifests.map(({ object }) => object);
  const doomed = release.payload?.deletions.map(({ object }) => object) ?? [];
  await readLiveObjects(cluster, [...objects, ...doomed], facts, { signal });
  noteCreatedOnce(release, facts);
  await noteLeftBehind(cluster, facts, { signal });
  for (const object of objects) {
    const key = keyOf(object);
    const wasShared = facts.verified.has(key) && inventory.get(key)?.shared;
    if (wasShared || isCommonGround(object, facts.live.get(key), id)) facts.shared.add(key);
  }

  const scene = { cluster, facts, prerequisites: new Prerequisites(objects, facts), adopt: options.adopt, signal };
  const needsJudging = ({ object }: Manifest): boolean =>
    hookOf(object) ? runsHook(object) : !facts.upToDate.has(keyOf(object));
  const judged = new Map<Manifest, Manifest>();
  // What the server can say about an object depends on whether its CRD or its role changes.
  const comesFirst = ({ object }: Manifest): boolean => isKind(object, CRD) || isRole(object);
  for (const isFirstRound of [true, false]) {
    const round = release.manifests.filter(
      (manifest) => needsJudging(manifest) && comesFirst(manifest) === isFirstRound,
    );
    await Promise.all(
      round.map(async (manifest) =>
        judged.set(manifest, await observeManifest(manifest, release.kind === "bundle", scene)),
      ),
    );
  }
  return {
    release: { ...release, manifests: release.manifests.map((manifest) => judged.get(manifest) ?? manifest) },
    facts,
  };
}
