import { hookOf, type Operation } from "../../core/k8s/hooks.js";
import { CRD, DAEMON_SET, DEPLOYMENT, isKind, NAMESPACE, SERVICE_ACCOUNT, STATEFUL_SET } from "../../core/k8s/kinds.js";
import { type KubeObject, keyOf, type ObjectKey } from "../../core/k8s/object.js";
import { isRole } from "../../core/k8s/rbac.js";
import { groupBy, InputError } from "../../core/primitives/index.js";
import { noteEffects, upgradeChanges } from "../../core/release/effects/upgrade-changes.js";
import { emptyFacts, type Facts, noteCreatedOnce } from "../../core/release/facts.js";
import type { Inventory } from "../../core/release/inventory.js";
import { showsEarlierInstall, stillRuns } from "../../core/release/ownership/earlier-install.js";
import { belongsTo, releaseOf } from "../../core/release/ownership/labels.js";
import { fieldsToReclaimOf, isRestored } from "../../core/release/ownership/restored.js";
import { pruneCandidatesOf } from "../../core/release/prune-candidates.js";
import { describeRelease, type Manifest, type Release, type ReleaseId } from "../../core/release/release.js";
import type { UpgradeMethod } from "../../core/release/upgrade-method.js";
import { INSTALLERS } from "../../inputs/installers/index.js";
import { ApiError } from "../../io/kube/api-error.js";
import type { CallOptions, Cluster } from "../../io/kube/cluster.js";
import { unlessForbidden } from "../../io/kube/reading.js";
import { Ledger, readInventory } from "../ledger/ledger.js";
import { isAnothersCrd, readSkippedCrds } from "./crds-folder.js";
import { readInstalledRelease } from "./installed-release.js";
import { findLabelledObjects, inventoryOf } from "./labelled-objects.js";
import { readLiveObjects } from "./live-objects.js";
import { liveReader } from "./live-reader.js";
import { liveResources } from "./live-resources.js";
import { observeManifest } from "./observe-manifest.js";
import { Prerequisites } from "./prerequisites.js";
import { readRelated } from "./related.js";

export interface ObserveOptions extends CallOptions {
  id: ReleaseId;
  inventory: Inventory;
  /** The version to check for, in place of the cluster's own. */
  kubeVersion?: string;
  adopt?: boolean;
  repair?: boolean;
  operation?: Operation;
  method?: UpgradeMethod;
  /** Objects that were just read whole. */
  known?: ReadonlyMap<ObjectKey, KubeObject>;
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

async function noteLeftBehind(cluster: Cluster, facts: Facts, { signal }: CallOptions): Promise<void> {
  const foreign = [...facts.live.values()].flatMap((live) => {
    const owner = releaseOf(live);
    return owner && !belongsTo(live, facts.id) && !isKind(live, NAMESPACE) ? { live, owner } : [];
  });
  for (const group of groupBy(foreign, ({ owner }) => describeRelease(owner)).values()) {
    const theirs = await readInventory(cluster, group[0].owner, { signal }).catch((error: unknown) => {
      if (!(error instanceof ApiError || error instanceof InputError)) throw error;
    });
    for (const key of theirs ? group.map(({ live }) => keyOf(live)) : [])
      if (!theirs?.has(key) || theirs.get(key)?.kept) facts.leftBehind.add(key);
  }
}

const LONG_RUNNING = [DEPLOYMENT, STATEFUL_SET, DAEMON_SET];

/** With its ledger lost, a release that still runs is found by its labels, so that what it drops is still pruned. */
async function recoverInventory(
  cluster: Cluster,
  release: Release,
  facts: Facts,
  options: CallOptions,
): Promise<boolean> {
  const { id, inventory, live } = facts;
  const isLost = [...inventory.values()].every(({ inherited }) => inherited);
  const isOwn = (object: KubeObject): boolean => belongsTo(object, id) && !isKind(object, NAMESPACE);
  if (!isLost || ![...live.values()].some(isOwn)) return false;
  // The new version may have renamed its workloads, so that only a search shows the old ones.
  const isInstalled =
    showsEarlierInstall(id, release, live) || stillRuns(await findLabelledObjects(cluster, id, options, LONG_RUNNING));
  if (!isInstalled) return false;
  facts.inventory = new Map([...inventory, ...inventoryOf(await findLabelledObjects(cluster, id, options))]);
  facts.isLedgerLost = true;
  return true;
}

function readInstalled(cluster: Cluster, id: ReleaseId, options: CallOptions): Promise<Release | undefined> {
  return Ledger.open(cluster, id, options)
    .then((ledger) => readInstalledRelease(ledger, options))
    .catch(unlessForbidden);
}

/** The old manifests tell what a restore has taken from pawl, what a deleted Secret held, and what is being replaced. */
async function noteInstalled(cluster: Cluster, release: Release, facts: Facts, options: CallOptions): Promise<void> {
  const restored = [...facts.live.values()].filter((live) => isRestored(live, facts.id));
  const isLost = ({ object, generatedKeys }: Manifest): boolean =>
    generatedKeys !== undefined && facts.inventory.has(keyOf(object)) && !facts.live.has(keyOf(object));
  const prunes = pruneCandidatesOf(release, facts).some(({ fate }) => fate === "delete");
  if (restored.length === 0 && !prunes && !release.manifests.some(isLost)) return;
  facts.installed = await readInstalled(cluster, facts.id, options);
  facts.restored = fieldsToReclaimOf(restored, [...release.manifests, ...(facts.installed?.manifests ?? [])], facts.id);
}

/** Reads what a placed release would replace, and has the server dry-run all that is new or changed. Writes nothing. */
export async function observe(cluster: Cluster, given: Release, options: ObserveOptions): Promise<Observation> {
  const { id, inventory, runsHook, method, signal } = options;
  const [apis, kubeVersion] = await Promise.all([
    cluster.discover({ signal }),
    options.kubeVersion ?? cluster.version({ signal }),
  ]);
  const facts = {
    ...emptyFacts(id, INSTALLERS),
    inventory,
    method,
    apis,
    kubeVersion,
    existing: liveResources(cluster, { signal }),
  };
  facts.cluster = await liveReader({ cluster, signal });
  const { release, skippedCrds, unread } = await readSkippedCrds(given, method, facts.cluster);
  const objects = release.manifests.map(({ object }) => object);
  const doomed = release.payload?.deletions.map(({ object }) => object) ?? [];
  await readLiveObjects(cluster, [...objects, ...doomed], facts, { signal, known: options.known });
  if (await recoverInventory(cluster, release, facts, { signal }))
    await readLiveObjects(cluster, [...objects, ...doomed], facts, { signal });
  noteCreatedOnce(release, facts);
  await Promise.all([noteLeftBehind(cluster, facts, { signal }), noteInstalled(cluster, release, facts, { signal })]);
  for (const object of objects) {
    const key = keyOf(object);
    const wasShared = facts.verified.has(key) && inventory.get(key)?.shared;
    if (wasShared || (!method && isCommonGround(object, facts.live.get(key), id))) facts.shared.add(key);
  }
  const othersCrds = release.manifests.filter((manifest) => isAnothersCrd(manifest, facts, options.adopt));
  for (const { object } of othersCrds) facts.shared.add(keyOf(object));
  facts.skippedCrds = [
    ...skippedCrds,
    ...othersCrds.map((manifest) => ({ manifest, live: facts.live.get(keyOf(manifest.object)) })),
  ];

  let installed: Promise<Release | undefined> | undefined;
  const scene = {
    kind: release.kind,
    isRollback: options.operation === "rollback",
    readInstalled: () => (installed ??= readInstalled(cluster, id, { signal })),
    cluster,
    facts,
    objects,
    prerequisites: new Prerequisites(objects, facts),
    // A patch removes the fields that the last version set, as an adoption does.
    adopt: method ? !method.serverSide : options.adopt,
    signal,
  };
  const needsValidation = ({ object }: Manifest): boolean =>
    hookOf(object) ? runsHook(object) : !facts.upToDate.has(keyOf(object));
  const evaluated = new Map<Manifest, Manifest>();
  // What the server can say about an object depends on whether its CRD or its role changes.
  const comesFirst = ({ object }: Manifest): boolean => isKind(object, CRD) || isRole(object);
  for (const isFirstRound of [true, false]) {
    const round = release.manifests.filter(
      (manifest) => needsValidation(manifest) && comesFirst(manifest) === isFirstRound,
    );
    await Promise.all(round.map(async (manifest) => evaluated.set(manifest, await observeManifest(manifest, scene))));
  }
  const observed = { ...release, manifests: release.manifests.map((manifest) => evaluated.get(manifest) ?? manifest) };
  const changes = upgradeChanges(observed, facts, options);
  noteEffects(facts, changes, await readRelated(cluster, changes, { signal }));
  facts.unknownEffects = [...facts.unknownEffects, ...unread];
  return { release: observed, facts };
}
