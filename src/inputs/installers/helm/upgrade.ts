import { hookOf, isHelmHook, withOnlyHelmHooks } from "../../../core/k8s/hooks.js";
import { CRD, isKind } from "../../../core/k8s/kinds.js";
import { type KubeObject, keyOf, type ObjectKey, refOf } from "../../../core/k8s/object.js";
import { listed } from "../../../core/primitives/index.js";
import { stringAt } from "../../../core/primitives/json.js";
import { required } from "../../../core/release/cluster-reader.js";
import { Commands } from "../../../core/release/commands.js";
import type { Finding } from "../../../core/release/finding.js";
import { type Release, type ReleaseId, releaseRef } from "../../../core/release/release.js";
import type { UpgradeMethod } from "../../../core/release/upgrade-method.js";
import { unlessForbidden } from "../../../io/kube/reading.js";
import type { UpgradeScene } from "../installer.js";
import { markingCommands, withHelmMarks } from "./marks.js";
import {
  type HelmRevision,
  manifestsOfRecord,
  readCurrentRevision,
  releaseIn,
  revisionOf,
  statusOf,
} from "./records.js";

type Refusal = Omit<Finding, "rule">;

export const MAX_SECRET_BYTES = 2 ** 20;
/** How far the estimate of a record's size may be off. */
const SIZE_MARGIN = 0.03;

function* unfinishedRefusals({ latest, record }: HelmRevision, id: ReleaseId, commands: Commands): Iterable<Refusal> {
  const status = statusOf(latest);
  const isStuck = status.startsWith("pending-") || (status === "uninstalling" && statusOf(record) !== "deployed");
  if (!isStuck) return;
  const undo =
    statusOf(record) === "deployed"
      ? commands.helm(id.namespace, "rollback", id.name, String(revisionOf(record)))
      : commands.on("delete", latest);
  const { command } = status === "uninstalling" ? commands.helm(id.namespace, "uninstall", id.name) : undo;
  yield {
    severity: "error",
    object: releaseRef(id),
    message: `its revision ${revisionOf(latest)} is ${status}, so Helm refuses to upgrade it`,
    remedy: `Make sure that no helm is still at work on it, and then run:\n${command}`,
  };
}

function* unservedRefusals(stored: Iterable<KubeObject>, { id, cluster }: UpgradeScene): Iterable<Refusal> {
  const apis = cluster?.apis;
  const gone = [...stored].filter(
    (object) => apis && !apis.find(object) && !apis.unavailable.includes(object.apiVersion),
  );
  if (gone.length === 0) return;
  yield {
    severity: "error",
    object: releaseRef(id),
    message: `Helm cannot read its stored manifest, since the cluster no longer serves ${listed([...new Set(gone.map(({ apiVersion, kind }) => `${kind} ${apiVersion}`))])}`,
    remedy: "Rewrite the stored manifest with the mapkubeapis plugin, or install the CRD that is missing.",
  };
}

async function sizeRefusals({ recordSize }: Release, id: ReleaseId): Promise<Refusal[]> {
  const share = ((await recordSize?.()) ?? 0) / MAX_SECRET_BYTES;
  if (share < 1 - SIZE_MARGIN) return [];
  return [
    {
      severity: share > 1 + SIZE_MARGIN ? "error" : "warning",
      object: releaseRef(id),
      message: `Helm's record of the new revision would have about ${share.toFixed(2)} MiB, and a Secret holds at most 1 MiB`,
      remedy:
        "List the files that no template needs in .helmignore, or turn off large parts such as CRDs or dashboards.",
    },
  ];
}

/** Without server-side apply, Helm can only create a hook. */
function* leftHookRefusals({ manifests }: Release, live: ReadonlyMap<ObjectKey, KubeObject>): Iterable<Refusal> {
  for (const { object, origin } of manifests) {
    const hook = hookOf(object);
    const isCrd = isKind(object, CRD);
    if (!hook || (hook.deleteBeforeCreation && !isCrd) || !live.has(keyOf(object))) continue;
    if (!hook.runs.some(({ operation }) => operation === "upgrade")) continue;
    yield {
      severity: "error",
      object: refOf(object),
      origin,
      message: "is left from the hook's last run, so Helm cannot create it again",
      remedy: isCrd
        ? "Helm never deletes a CRD that is a hook. Take the upgrade events off it, or pass --no-hooks."
        : "Delete it first, or add before-hook-creation to its helm.sh/hook-delete-policy.",
    };
  }
}

function storedObjects(current: HelmRevision | undefined, scene: UpgradeScene): KubeObject[] | undefined {
  const manifests = current ? manifestsOfRecord(current.record, scene.cluster?.apis) : scene.previous?.manifests;
  return manifests?.flatMap(({ object, beforeHooks }) => (beforeHooks || isHelmHook(object) ? [] : object));
}

/** Helm 4 uses server-side apply only for a release whose latest revision did. Helm 3 never does. */
async function usesServerSide(current: HelmRevision | undefined, { cluster, major }: UpgradeScene): Promise<boolean> {
  if (major === 3 || !current || !cluster) return major !== 3;
  const latest = required(await cluster.get(refOf(current.latest)));
  return stringAt(releaseIn(latest ?? current.record), "apply_method") === "ssa";
}

/** What `helm upgrade` does with no flags. Flux runs the same code, as the field manager `manager`. */
export async function helmUpgrade(
  scene: UpgradeScene,
  controller?: { manager: string; storageNamespace?: string },
): Promise<UpgradeMethod> {
  const { id, cluster } = scene;
  const current =
    cluster &&
    (await readCurrentRevision(cluster, { ...id, namespace: controller?.storageNamespace ?? id.namespace }).catch(
      unlessForbidden,
    ));
  const commands = new Commands(cluster?.access);
  const stored = storedObjects(current, scene);
  const isServerSide = await usesServerSide(current, scene);
  const marked = (object: KubeObject): KubeObject => (hookOf(object) ? object : withHelmMarks(object, id));
  return {
    title: "Helm",
    description: `helm upgrade, with ${isServerSide ? "server" : "client"}-side apply`,
    crds: "skip",
    ...(isServerSide
      ? { serverSide: { manager: controller?.manager ?? "helm", forcesConflicts: controller !== undefined } }
      : { isLenient: true }),
    asSeen: withOnlyHelmHooks,
    marked,
    needsKindsFirst: true,
    revision: (current ? revisionOf(current.latest) : 1) + 1,
    stored: stored && new Map(stored.map((object) => [keyOf(object), object])),
    howToImport: (live) => markingCommands(live, id, commands),
    refusals: async (release, live) => [
      // A controller unlocks a release that was left pending.
      ...(current && !controller ? unfinishedRefusals(current, id, commands) : []),
      ...unservedRefusals(stored ?? [], scene),
      ...(isServerSide ? [] : leftHookRefusals(release, live)),
      ...(await sizeRefusals(release, id)),
    ],
  };
}
