import { hookPhasesOf } from "../../core/k8s/hooks.js";
import { refOf } from "../../core/k8s/object.js";
import { ClusterAccessError, PawlError } from "../../core/primitives/index.js";
import type { CheckReport, Installation } from "../../core/release/installation.js";
import type { Release, ReleaseId } from "../../core/release/release.js";
import type { UpgradeMethod } from "../../core/release/upgrade-method.js";
import { INSTALLERS } from "../../inputs/installers/index.js";
import type { Source } from "../../inputs/sources/source.js";
import type { Cluster } from "../../io/kube/cluster.js";
import { type Reader, unlessForbidden } from "../../io/kube/reading.js";
import { type Survey, surveyObjects } from "../../io/kube/survey.js";
import { Ledger } from "../ledger/ledger.js";
import type { Observation } from "../observe/find-installation.js";
import { type FormerObjects, formerObjects } from "../observe/former-objects.js";
import { liveReader, withSharedReads } from "../observe/live-reader.js";
import { inherit } from "./adoption.js";
import { assess, detailsIfAsked } from "./assess.js";
import type { Checked, Known } from "./check.js";
import { assumedId, type CommonOptions, renderFailure, validateKubeVersion, withoutGeneratedKeys } from "./check.js";
import { chooseInstaller, parseInstaller } from "./installer-choice.js";
import { locate } from "./locate.js";
import { matchingDigest, storedRelease } from "./prepare-apply.js";
import { type RenderOptions, renderRelease } from "./render.js";
import { chooseValues, unknownValuesFindings, withFindings } from "./values/choose-values.js";
import {
  type CurrentValues,
  formerChartOf,
  nextRevision,
  readLedgerValues,
  requireHelmValues,
} from "./values/current-values.js";
import { valueFindings } from "./values/value-findings.js";

export type ClusterCheckOptions = CommonOptions;

interface Installed {
  current?: CurrentValues;
  ledger?: Ledger;
}

/** The values of what runs, and its ledger if pawl installed it. */
async function readInstalled(reader: Reader, { installer, name, namespace }: Installation): Promise<Installed> {
  const id = { name, namespace };
  const traits = installer && INSTALLERS.traits(installer);
  if (installer && traits?.usesHelm?.(installer)) {
    const storage = await traits.storageNamespaceOf?.(installer, await liveReader(reader));
    return { current: await requireHelmValues(reader, { name, namespace: storage ?? namespace }) };
  }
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

/** The objects of the installer's stored manifest, as the cluster has them. */
async function readStoredObjects(
  { cluster, signal }: Reader,
  method: UpgradeMethod | undefined,
): Promise<Survey["found"] | undefined> {
  if (!method?.stored) return undefined;
  const options = { apis: await cluster.discover({ signal }), readsWhole: () => true, signal };
  return (await surveyObjects(cluster, [...method.stored.values()].map(refOf), options)).found;
}

/** What runs now, so that the rules know which objects leave the release. */
async function readFormerObjects(
  reader: Reader,
  installation: Installation,
  release: Release,
  stored: Survey["found"] | undefined,
): Promise<FormerObjects> {
  const { cluster, signal } = reader;
  const { inventory, notChecked } = await formerObjects(cluster, installation, release, { signal });
  if (stored) {
    for (const [key, live] of stored) inventory.set(key, { ref: refOf(live), uid: live.metadata.uid, inherited: true });
  } else if (installation.installer?.tool === "helm") {
    await inherit(reader, release, installation.namespace, inventory).catch((error: unknown) => {
      if (!(error instanceof PawlError) || error instanceof ClusterAccessError) throw error;
      notChecked.push({ what: "which objects, besides CRDs, leave the release", why: error.message });
    });
  }
  return { inventory, notChecked };
}

/** One check of one source. */
class ClusterCheck {
  readonly #reader: Reader;
  readonly #source: Source;
  readonly #options: ClusterCheckOptions;
  readonly #known: Known;
  /** Locating a release may take the very rendering that is then checked. */
  readonly #renderings = new Map<string, Promise<Release>>();
  /** What is known so far, for a report that a chart's failure cuts short. */
  #id: ReleaseId;
  #about: Partial<CheckReport> = {};
  #upgrade: Checked["upgrade"];

  constructor(reader: Reader, source: Source, options: ClusterCheckOptions, known: Known) {
    this.#known = known;
    this.#reader = reader;
    this.#source = source;
    this.#options = options;
    this.#id = assumedId(options, reader.cluster.namespace);
  }

  async run(): Promise<Checked> {
    const { release: name, namespace } = this.#options;
    try {
      const naming = { given: { name, namespace }, assumed: this.#id };
      const { installation } = this.#known;
      const found = installation
        ? { installation, isCertain: true, notChecked: [] }
        : await locate(this.#reader, this.#source, naming, (source, id) =>
            this.#render(source, { id, isUpgrade: true }),
          );
      const result = await this.#checkAgainst(found);
      const report = { ...result, notChecked: [...found.notChecked, ...result.notChecked], ...this.#about };
      return { report, upgrade: this.#upgrade };
    } catch (error) {
      return { report: { ...renderFailure(error, this.#id, this.#options), ...this.#about } };
    }
  }

  #renderOptions(options: RenderOptions): RenderOptions {
    return { ...this.#reader, kubeVersion: this.#options.kubeVersion, ...options };
  }

  #render(source: Source, options: RenderOptions): Promise<Release> {
    const { id, isUpgrade, revision, method } = options;
    const key = JSON.stringify([id, isUpgrade, source.chart && [source.digest, revision, method?.title]]);
    const rendering = this.#renderings.get(key) ?? renderRelease(source, this.#renderOptions(options));
    this.#renderings.set(key, rendering);
    return rendering;
  }

  async #chooseMethod({ installer }: Installation): Promise<UpgradeMethod | undefined> {
    const scene = { ...this.#known, id: this.#id, kind: this.#source.kind, cluster: await liveReader(this.#reader) };
    const { method, ...choice } = await chooseInstaller(this.#options.installer, installer, scene);
    Object.assign(this.#about, choice);
    return method;
  }

  async #checkAgainst({ installation, isCertain }: Observation): Promise<CheckReport> {
    const { name, namespace, installer } = installation;
    const id = (this.#id = { name, namespace });
    if (isCertain) this.#about = { installation, installedBy: installer && INSTALLERS.describe(installer) };
    const isUpgrade = installer !== undefined || !isCertain;
    const method = isUpgrade ? await this.#chooseMethod(installation) : undefined;
    const { current, ledger } = this.#source.chart ? await readInstalled(this.#reader, installation) : {};
    const values = chooseValues(id, this.#source, current);
    if (values.origin) this.#about.valuesFrom = values.origin;

    const rendering = { id, isUpgrade, method, revision: method?.revision ?? nextRevision(ledger, current) };
    const stored = method ? undefined : await readStoredRendering(this.#reader, values.source, ledger);
    if (stored) {
      const release = this.#options.kubeVersion === undefined ? stored : await this.#render(values.source, rendering);
      return this.#assess(installation, withoutGeneratedKeys(release), rendering);
    }
    const [result, ignored] = await Promise.all([
      Promise.all([this.#render(values.source, rendering), readStoredObjects(this.#reader, method)]).then(
        ([release, known]) => this.#assess(installation, release, rendering, known),
      ),
      formerChartOf(current).then((former) => valueFindings(values.source, former, this.#renderOptions(rendering))),
    ]);
    const aboutValues = [...values.findings, ...unknownValuesFindings(id, values), ...ignored];
    return withFindings(result, aboutValues, this.#options.waivers);
  }

  async #assess(
    installation: Installation,
    release: Release,
    { id, isUpgrade, method }: RenderOptions,
    known?: Survey["found"],
  ): Promise<CheckReport> {
    const options = this.#options;
    const { inventory, notChecked } = await readFormerObjects(this.#reader, installation, release, known);
    const operation = isUpgrade ? "upgrade" : "install";
    const { result, ...observed } = await assess(this.#reader.cluster, release, {
      ...options,
      id,
      inventory,
      operation,
      method,
      known,
      runsHook: (hook) => hookPhasesOf(hook, operation).length > 0,
      adopt: this.#about.upgradedBy?.installer === "pawl" && installation.installer?.tool !== "pawl",
      installs: false,
      namesAbsentRelease: options.release !== undefined && !isUpgrade,
    });
    this.#upgrade = { ...observed, source: this.#source };
    return {
      ...result,
      notChecked: [...notChecked, ...result.notChecked],
      ...(release.chartNotes && { notes: release.chartNotes }),
      ...(await detailsIfAsked(observed, result, options)),
    };
  }
}

/** One of several checks that share what they read of a cluster. `reader` comes from `withSharedReads`. */
export function examineWith(
  reader: Reader,
  source: Source,
  options: ClusterCheckOptions,
  known: Known = {},
): Promise<Checked> {
  return new ClusterCheck(reader, source, options, known).run();
}

/** `checkCluster`, with the upgrade that it judged. */
export async function examineCluster(
  cluster: Cluster,
  source: Source,
  options: ClusterCheckOptions = {},
): Promise<Checked> {
  const { kubeVersion, installer, signal } = options;
  validateKubeVersion(kubeVersion);
  if (installer !== undefined) parseInstaller(installer);
  return examineWith(await withSharedReads({ cluster, signal }), source, options);
}

/** What upgrading a cluster to a source would break, under the installer that made what is there. Writes nothing. */
export async function checkCluster(
  cluster: Cluster,
  source: Source,
  options: ClusterCheckOptions = {},
): Promise<CheckReport> {
  return (await examineCluster(cluster, source, options)).report;
}
