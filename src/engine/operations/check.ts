import { runChecks } from "../../core/checks/run-checks.js";
import { hookOf } from "../../core/k8s/hooks.js";
import { isKubeVersion } from "../../core/k8s/kube-version.js";
import type { KubeObject } from "../../core/k8s/object.js";
import { ClusterAccessError, InputError, PawlError } from "../../core/primitives/index.js";
import type { CheckReport, Installation } from "../../core/release/installation.js";
import type { Manifest, Release, ReleaseId } from "../../core/release/release.js";
import type { DetailOptions } from "../../core/release/reports/details.js";
import { INSTALLERS } from "../../inputs/installers/index.js";
import type { Source } from "../../inputs/sources/source.js";
import { hasStatus } from "../../io/kube/api-error.js";
import type { CallOptions, Cluster } from "../../io/kube/cluster.js";
import { type Reader, unlessForbidden } from "../../io/kube/reading.js";
import { Ledger } from "../ledger/ledger.js";
import { ledgerRef, validateReleaseId } from "../ledger/names.js";
import { findInstallation, type Observation } from "../observe/find-installation.js";
import { formerObjects } from "../observe/former-objects.js";
import { offlineFacts } from "../observe/offline.js";
import { inherit } from "./adoption.js";
import { assess, detailsIfAsked, type RuleOptions } from "./assess.js";
import { evidenceFor } from "./evidence.js";
import { matchingDigest, storedRelease } from "./prepare-apply.js";
import { renderRelease } from "./render.js";
import { chooseValues, unknownValuesFindings, withFindings } from "./values/choose-values.js";
import {
  type CurrentValues,
  findChartValues,
  readHelmValues,
  readLedgerValues,
  requireHelmValues,
} from "./values/current-values.js";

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

type Render = (source: Source, id: ReleaseId, isUpgrade: boolean) => Promise<Release>;

interface Installed {
  current?: CurrentValues;
  ledger?: Ledger;
}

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
export async function checkOffline(
  from: Source,
  next: Source,
  options: OfflineCheckOptions = {},
): Promise<CheckReport> {
  const to = from.chart && next.chart?.mode === "reuse" ? next.chart.over(from.chart.values) : next;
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
): Promise<Observation | undefined> {
  const head = await cluster.get(ledgerRef(id), { ...options, metadataOnly: true }).catch((error: unknown) => {
    if (!hasStatus(error, 403)) throw error;
  });
  const installation: Installation = { ...id, installer: { tool: "pawl", ...id } };
  return head ? { installation, isCertain: true, notChecked: [] } : undefined;
}

/** The values of what runs, and its ledger if pawl installed it. */
async function readInstalled(reader: Reader, { installer, name, namespace }: Installation): Promise<Installed> {
  const id = { name, namespace };
  if (installer && INSTALLERS.traits(installer).usesHelm?.(installer))
    return { current: await requireHelmValues(reader, id) };
  if (installer?.tool !== "pawl") return {};
  const ledger = await Ledger.open(reader.cluster, id, reader).catch(unlessForbidden);
  if (!ledger) return { current: { unknown: "the release's values are unknown, since its ledger may not be read" } };
  return { ledger, current: await readLedgerValues(reader, ledger) };
}

/** The rendering that an apply would use, if the chart and its values are those of the latest revision. */
async function readStoredRendering(reader: Reader, source: Source, ledger?: Ledger): Promise<Release | undefined> {
  const latest = ledger?.revisions.at(-1);
  if (!ledger || latest?.state !== "succeeded") return undefined;
  const plan = await ledger.planOf(latest, reader);
  return matchingDigest(source, latest, plan) ? storedRelease(plan, latest.version) : undefined;
}

/** Finds what a source would upgrade. A chart may need the release's own values to render, or to name its objects. */
async function locate(
  reader: Reader,
  source: Source,
  options: ClusterCheckOptions,
  render: Render,
): Promise<Observation> {
  const { cluster, signal } = reader;
  const given = { name: options.release, namespace: options.namespace };
  const assumed = assumedId(options, cluster.namespace);
  const recorded = given.name === undefined ? undefined : await recordedInstallation(cluster, assumed, { signal });
  if (recorded) return recorded;
  const find = async (drafted: Source, id: ReleaseId): Promise<Observation> =>
    findInstallation(cluster, await render(drafted, id, true), { given, assumed, signal });
  const { chart } = source;
  if (!chart) return find(source, assumed);
  const first = await find(source, assumed).catch((error: unknown) => {
    if (error instanceof InputError) return error;
    throw error;
  });
  if (first instanceof InputError || !first.installation.installer) {
    const current = await (given.name === undefined
      ? findChartValues(reader, chart.values.chart, assumed.namespace)
      : readHelmValues(reader, assumed));
    if (current && current.unknown === undefined) {
      const id = { name: current.origin.name, namespace: current.origin.namespace };
      return find(chooseValues(id, source, current).source, id);
    }
  }
  if (first instanceof InputError) throw first;
  return first;
}

/** What applying a source to a cluster would break, whatever installed what is there. Writes nothing. */
export async function checkCluster(
  cluster: Cluster,
  source: Source,
  options: ClusterCheckOptions = {},
): Promise<CheckReport> {
  const { kubeVersion, signal } = options;
  validateKubeVersion(kubeVersion);
  const reader = { cluster, signal };
  const renderings = new Map<string, Promise<Release>>();
  const render: Render = (drafted, id, isUpgrade) => {
    const key = JSON.stringify([drafted.chart && drafted.digest, id.name, id.namespace, isUpgrade]);
    const rendering = renderings.get(key) ?? renderRelease(drafted, { id, isUpgrade, cluster, kubeVersion, signal });
    renderings.set(key, rendering);
    return rendering;
  };
  const { installation, isCertain, notChecked: uncertainties } = await locate(reader, source, options, render);

  const id = { name: installation.name, namespace: installation.namespace };
  const isUpgrade = installation.installer !== undefined || !isCertain;
  const { current, ledger } = source.chart ? await readInstalled(reader, installation) : {};
  const values = chooseValues(id, source, current);
  const stored = await readStoredRendering(reader, values.source, ledger);
  const rendered = stored && kubeVersion === undefined ? stored : await render(values.source, id, isUpgrade);
  const placed = stored ? withoutGeneratedKeys(rendered) : rendered;
  const { inventory, notChecked } = await formerObjects(cluster, installation, placed, { signal });
  if (installation.installer?.tool === "helm") {
    await inherit(reader, placed, id.namespace, inventory).catch((error: unknown) => {
      if (!(error instanceof PawlError) || error instanceof ClusterAccessError) throw error;
      notChecked.push({ what: "which objects, besides CRDs, leave the release", why: error.message });
    });
  }
  const runsHook = (hook: KubeObject): boolean =>
    hookOf(hook)?.runs.some(({ operation }) => operation === (isUpgrade ? "upgrade" : "install")) ?? false;
  const namesAbsentRelease = options.release !== undefined && !isUpgrade;
  const { result, ...observed } = await assess(cluster, placed, {
    ...options,
    id,
    inventory,
    runsHook,
    installs: false,
    namesAbsentRelease,
  });
  const aboutValues = stored ? [] : [...values.findings, ...unknownValuesFindings(id, values)];
  return {
    ...withFindings(result, aboutValues, options.waivers),
    ...(values.origin && { valuesFrom: values.origin }),
    notChecked: [...uncertainties, ...notChecked, ...result.notChecked],
    ...(isCertain && {
      installation,
      installedBy: installation.installer && INSTALLERS.describe(installation.installer),
    }),
    ...(await detailsIfAsked(observed, result, options)),
  };
}
