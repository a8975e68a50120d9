import { runChecks } from "../checks/run-checks.js";
import { hasStatus } from "../kube/api-error.js";
import type { CallOptions, Cluster } from "../kube/cluster.js";
import { ledgerRef, validateReleaseId } from "../ledger/names.js";
import type { DetailOptions } from "../model/details.js";
import { InputError } from "../model/errors.js";
import { hookOf } from "../model/hooks.js";
import type { CheckReport, Installation } from "../model/installation.js";
import { jsonEqual } from "../model/json.js";
import { isKubeVersion } from "../model/kube-version.js";
import type { KubeObject } from "../model/object.js";
import type { Manifest, Release, ReleaseId } from "../model/release.js";
import { findInstallation, type Sighting } from "../observe/find-installation.js";
import { formerObjects } from "../observe/former-objects.js";
import { offlineFacts } from "../observe/offline.js";
import type { Source } from "../sources/source.js";
import { assess, detailsIfAsked, type RuleOptions } from "./assess.js";
import { evidenceFor } from "./evidence.js";
import { renderRelease } from "./render.js";

const UNNAMED_RELEASE = "release";

interface CommonOptions extends RuleOptions, CallOptions, DetailOptions {
  /** The release's name. Against a cluster it is inferred unless given. */
  release?: string;
  namespace?: string;
  /** The Kubernetes version that the new release is to run on, such as `1.34`. A cluster's own unless given. */
  kubeVersion?: string;
}

export interface OfflineCheckOptions extends CommonOptions {
  /** What exists, as `readObjects` gives it. Without it, the old bundle's examples stand in. */
  objects?: readonly Manifest[];
}

export type ClusterCheckOptions = CommonOptions;

function assumedId({ release, namespace }: CommonOptions, defaultNamespace: string): ReleaseId {
  const id = { name: release ?? UNNAMED_RELEASE, namespace: namespace ?? defaultNamespace };
  validateReleaseId(id);
  return id;
}

export function validateKubeVersion(text: string | undefined): void {
  if (text !== undefined && !isKubeVersion(text)) {
    throw new InputError(`"${text}" is not a Kubernetes version; give one such as 1.34 or v1.34.3`);
  }
}

function withoutGeneratedKeys(release: Release): Release {
  const manifests = release.manifests.map((manifest) => ({ ...manifest, generatedKeys: undefined }));
  return { ...release, manifests, notChecked: [] };
}

/** What upgrading from one source to another would break. Needs no cluster. */
export async function checkOffline(from: Source, to: Source, options: OfflineCheckOptions = {}): Promise<CheckReport> {
  const { kubeVersion, objects, signal } = options;
  validateKubeVersion(kubeVersion);
  const id = assumedId(options, "default");
  const [previous, rendered] = await Promise.all([
    renderRelease(from, { id, isUpgrade: false, kubeVersion, signal }),
    renderRelease(to, { id, isUpgrade: true, kubeVersion, signal }),
  ]);
  // Applying the same chart with the same values again keeps what it has generated.
  const release = to.kind === "helm" && from.digest === to.digest ? withoutGeneratedKeys(rendered) : rendered;
  const facts = offlineFacts(previous, release, { id, kubeVersion, objects });
  const evidence = await evidenceFor(release, facts, options);
  const upgrade = { release, facts, evidence, options: { ...options, installs: false } };
  const result = await runChecks(upgrade, options.waivers);
  const notChecked = [...result.notChecked, ...(release.notChecked ?? [])];
  return { ...result, notChecked, ...(await detailsIfAsked(upgrade, result, options)) };
}

/** A name that the user gives is first looked for among pawl's own ledgers. */
async function recordedInstallation(
  cluster: Cluster,
  id: ReleaseId,
  options: CallOptions,
): Promise<Sighting | undefined> {
  const head = await cluster.get(ledgerRef(id), { ...options, metadataOnly: true }).catch((error: unknown) => {
    if (!hasStatus(error, 403)) throw error;
  });
  const installation: Installation = { ...id, installer: { tool: "pawl", ...id } };
  return head ? { installation, isCertain: true, notChecked: [] } : undefined;
}

/** What applying a source to a cluster would break, whatever installed what is there. Writes nothing. */
export async function checkCluster(
  cluster: Cluster,
  source: Source,
  options: ClusterCheckOptions = {},
): Promise<CheckReport> {
  const { kubeVersion, signal } = options;
  validateKubeVersion(kubeVersion);
  const given = { name: options.release, namespace: options.namespace };
  const assumed = assumedId(options, cluster.namespace);
  const render = (id: ReleaseId, isUpgrade: boolean): Promise<Release> =>
    renderRelease(source, { id, isUpgrade, cluster, kubeVersion, signal });
  const draft = await render(assumed, true);
  const {
    installation,
    isCertain,
    notChecked: doubts,
  } = (given.name === undefined ? undefined : await recordedInstallation(cluster, assumed, { signal })) ??
  (await findInstallation(cluster, draft, { given, assumed, signal }));

  const id = { name: installation.name, namespace: installation.namespace };
  const isUpgrade = installation.installer !== undefined || !isCertain;
  const placed = isUpgrade && jsonEqual(id, assumed) ? draft : await render(id, isUpgrade);
  const { inventory, notChecked } = await formerObjects(cluster, installation, placed, { signal });
  const runsHook = (hook: KubeObject): boolean =>
    hookOf(hook)?.runs.some(({ operation }) => operation === (isUpgrade ? "upgrade" : "install")) ?? false;
  const namesAbsentRelease = given.name !== undefined && !isUpgrade;
  const { result, ...observed } = await assess(cluster, placed, {
    ...options,
    id,
    inventory,
    runsHook,
    installs: false,
    namesAbsentRelease,
  });
  return {
    ...result,
    notChecked: [...doubts, ...notChecked, ...result.notChecked],
    ...(isCertain && { installation }),
    ...(await detailsIfAsked(observed, result, options)),
  };
}
