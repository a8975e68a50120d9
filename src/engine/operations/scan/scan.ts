import { removalOf, typeNameOf } from "../../../core/checks/api-history.js";
import { withWaivers } from "../../../core/checks/waivers.js";
import { NAMESPACE } from "../../../core/k8s/kinds.js";
import type { Environment } from "../../../core/primitives/index.js";
import { InputError, PawlError } from "../../../core/primitives/index.js";
import type { Finding } from "../../../core/release/finding.js";
import { verdictOf } from "../../../core/release/finding.js";
import type { ReleaseId } from "../../../core/release/release.js";
import { releaseRef } from "../../../core/release/release.js";
import type { ScannedInstallation, ScanProgress, ScanReport } from "../../../core/release/reports/scan-report.js";
import { INSTALLERS } from "../../../inputs/installers/index.js";
import type { Installed } from "../../../inputs/installers/installer.js";
import { ChartSearch } from "../../../inputs/repositories/helm/search.js";
import type { PackageVersion } from "../../../inputs/repositories/repository.js";
import { NoRepositoryError } from "../../../inputs/repositories/repository.js";
import { isUpgradeOf, newestFirst } from "../../../inputs/sources/input/choose-version.js";
import type { SourceOptions } from "../../../inputs/sources/source.js";
import { Limiter } from "../../../io/http/limiter.js";
import type { Cluster, ConnectOptions } from "../../../io/kube/cluster.js";
import { connect } from "../../../io/kube/connect.js";
import { loadKubeconfig } from "../../../io/kube/kubeconfig.js";
import type { Reader } from "../../../io/kube/reading.js";
import { liveReader, withSharedReads } from "../../observe/live-reader.js";
import type { CommonOptions } from "../check.js";
import { validateKubeVersion } from "../check.js";
import { Candidates } from "./candidates.js";
import { findInstallations } from "./installations.js";

const CHECKS_AT_ONCE = 4;

export interface ScanOptions
  extends Pick<CommonOptions, "waivers" | "handover" | "pullImages" | "kubeVersion" | "signal"> {
  /** Every namespace unless given. */
  namespace?: string;
  /** `process.env` unless given: where Helm and its configuration are found, and proxies. */
  env?: Environment;
  onProgress?: (progress: ScanProgress) => void;
}

export interface ContextsOptions extends ScanOptions, Omit<ConnectOptions, "context"> {
  /** The current one unless given. */
  contexts?: readonly string[] | "all";
}

type Rows = Pick<ScanReport, "installations" | "notChecked">;

function idOf({ name, namespace }: Installed): ReleaseId {
  return { name, namespace };
}

function listOffered(installed: Installed, search: ChartSearch): Promise<PackageVersion[]> {
  const { installer, package: name, version, chartMetadata: metadata } = installed;
  if (installed.listVersions) return installed.listVersions();
  const { usesHelm, title } = INSTALLERS.traits(installer);
  if (name && version && (installer.tool === "pawl" || usesHelm?.(installer)))
    return search.findVersions({ name, version, metadata });
  return Promise.reject(new NoRepositoryError(`what ${title} keeps in this cluster names no repository and no values`));
}

/** What the installed version would lose on another Kubernetes version. */
async function judgeApis(
  { objects }: Installed,
  candidates: Candidates,
  kubeVersion: string | undefined,
): Promise<Pick<ScannedInstallation, "findings" | "notChecked" | "cure">> {
  if (!kubeVersion) return { findings: [], notChecked: [] };
  if (!objects)
    return {
      findings: [],
      notChecked: [{ what: `its APIs on Kubernetes ${kubeVersion}`, why: "no list of its objects could be read" }],
    };
  const lost = objects.flatMap((object) => {
    const removal = removalOf(object, { kubeVersion });
    return removal ? { object, ...removal } : [];
  });
  const cure = lost.length > 0 ? await candidates.findCure(kubeVersion) : undefined;
  const findings = lost.map(
    ({ object, since, successor }): Finding => ({
      rule: "api-removed",
      severity: "error",
      object,
      message: `is installed as ${typeNameOf(object)}, which was removed in Kubernetes ${since}, and the target is ${kubeVersion}`,
      remedy: cure
        ? `Upgrade to ${cure} or later before you upgrade Kubernetes.`
        : `No newer version is known to cure it. ${successor ? `Write it in ${successor}` : "Remove it"} before you upgrade Kubernetes.`,
    }),
  );
  return { findings, notChecked: [], cure };
}

/** Why an installation has no verdict. One that names no repository is no fault. */
function gapOf(
  installed: Installed,
  failure: PawlError,
  newest: PackageVersion | undefined,
): Pick<ScannedInstallation, "findings" | "notChecked"> {
  const notChecked = [{ what: newest ? `version ${newest.version}` : "its newer versions", why: failure.message }];
  if (failure instanceof NoRepositoryError) return { findings: [], notChecked };
  const remedy = 'Give its new version to "pawl check" yourself.';
  const object = releaseRef(idOf(installed));
  return {
    findings: [{ rule: "versions-unknown", severity: "warning", object, message: failure.message, remedy }],
    notChecked,
  };
}

function newerAmong(offered: readonly PackageVersion[], { version }: Installed): PackageVersion[] {
  if (version === undefined) throw new InputError("no version of it has been installed yet");
  if (newestFirst([version]).length === 0)
    throw new NoRepositoryError(`its version ${version} cannot be compared with others`);
  return offered.filter((each) => isUpgradeOf(version, each.version));
}

async function requireNamespace(reader: Reader, name: string | undefined): Promise<void> {
  if (name !== undefined && (await (await liveReader(reader)).get({ ...NAMESPACE, name })) === undefined)
    throw new InputError(`there is no namespace ${name}`);
}

/** One run, over one cluster or several. */
class Scan {
  readonly #options: ScanOptions;
  readonly #sourceOptions: SourceOptions;
  readonly #limiter = new Limiter(CHECKS_AT_ONCE);
  readonly #progress = { done: 0, total: 0 };

  constructor(options: ScanOptions) {
    validateKubeVersion(options.kubeVersion);
    this.#options = options;
    this.#sourceOptions = { env: options.env, signal: options.signal, indexes: new Map() };
  }

  async readCluster(cluster: Cluster, context: string): Promise<Rows> {
    const { namespace, signal = new AbortController().signal } = this.#options;
    const reader = await withSharedReads({ cluster, signal });
    const { installed, repositories, notChecked } = await findInstallations(reader, namespace, this.#sourceOptions);
    if (installed.length === 0) await requireNamespace(reader, namespace);
    const search = new ChartSearch(repositories, this.#sourceOptions);
    this.#advance({ total: installed.length, done: 0 });
    const read = async (each: Installed): Promise<ScannedInstallation> => {
      // A repository that does not answer holds up no other's check.
      const offered = await this.#orFailure(listOffered(each, search).then((all) => newerAmong(all, each)));
      const row = await this.#limiter.run(signal, () => this.#judge(reader, each, offered));
      this.#advance({ total: 0, done: 1 });
      return { context, ...row };
    };
    const installations = await Promise.all(installed.map(read));
    const unread = [...search.failures].map(([place, why]) => ({ what: `the charts of ${place}`, why }));
    return { installations, notChecked: [...notChecked, ...unread] };
  }

  conclude({ installations, notChecked }: Rows): ScanReport {
    const verdict = verdictOf(
      installations.flatMap(({ findings, newest }) => [...findings, ...(newest?.findings ?? [])]),
    );
    const { kubeVersion } = this.#options;
    return {
      verdict: verdict === "pass" && notChecked.length > 0 ? "warn" : verdict,
      installations,
      notChecked,
      kubeVersion,
    };
  }

  #advance({ done, total }: ScanProgress): void {
    this.#progress.done += done;
    this.#progress.total += total;
    this.#options.onProgress?.({ ...this.#progress });
  }

  #orFailure<T>(work: Promise<T>): Promise<T | PawlError> {
    return work.catch((error: unknown) => {
      if (!(error instanceof PawlError) || this.#options.signal?.aborted) throw error;
      return error;
    });
  }

  async #judge(
    reader: Reader,
    installed: Installed,
    offered: PackageVersion[] | PawlError,
  ): Promise<Omit<ScannedInstallation, "context">> {
    const { kubeVersion, waivers = [], handover, pullImages, signal } = this.#options;
    const { installer, version } = installed;
    const newer = offered instanceof PawlError ? [] : offered;
    const candidates = new Candidates(reader, installed, newer, { kubeVersion, waivers, handover, pullImages, signal });
    const chosen = offered instanceof PawlError ? offered : await this.#orFailure(candidates.choose());
    const gap = chosen instanceof PawlError ? gapOf(installed, chosen, newer[0]) : undefined;
    const apis = await judgeApis(installed, candidates, kubeVersion);
    return {
      ...idOf(installed),
      installer: INSTALLERS.publicNameOf(installer),
      package: installed.package,
      version,
      ...(chosen instanceof PawlError ? {} : chosen),
      isUpToDate: !gap && newer.length === 0,
      hasKnownApis: installed.objects !== undefined,
      cure: apis.cure,
      findings: [...apis.findings, ...(gap?.findings ?? [])].map((finding) => withWaivers(finding, waivers)),
      notChecked: [...(gap?.notChecked ?? []), ...candidates.notChecked, ...apis.notChecked],
    };
  }
}

/** Every installation in a cluster, its newer versions, and the verdict on each upgrade. Writes nothing. */
export async function scan(cluster: Cluster, options: ScanOptions = {}): Promise<ScanReport> {
  const run = new Scan(options);
  return run.conclude(await run.readCluster(cluster, cluster.access.context ?? ""));
}

/** `scan` of a kubeconfig's contexts. A cluster that cannot be read costs only its own rows, unless none can. */
export async function scanContexts(options: ContextsOptions = {}): Promise<ScanReport> {
  const run = new Scan(options);
  const config = await loadKubeconfig(options.kubeconfig, options.env ?? process.env);
  const named = options.contexts === "all" ? [...config.context.keys()].sort() : [...new Set(options.contexts)];
  const unknown = named.find((name) => !config.context.has(name));
  // A context that does not exist is a slip of the user's, which `connect` puts into words.
  const contexts = unknown === undefined ? (named.length > 0 ? named : [undefined]) : [unknown];
  const read = async (context: string | undefined): Promise<Rows> => {
    const cluster = await connect({ ...options, context });
    return run.readCluster(cluster, context ?? config.currentContext ?? "").finally(() => cluster.close());
  };
  const outcomes = await Promise.allSettled(contexts.map(read));
  const isLost = outcomes.every(({ status }) => status === "rejected");
  const parts = outcomes.map((outcome, index): Rows => {
    const label = contexts.length > 1 ? `in the context ${contexts[index]}, ` : "";
    if (outcome.status === "fulfilled")
      return {
        ...outcome.value,
        notChecked: outcome.value.notChecked.map(({ what, why }) => ({ what: label + what, why })),
      };
    if (isLost || !(outcome.reason instanceof PawlError) || options.signal?.aborted) throw outcome.reason;
    return { installations: [], notChecked: [{ what: `the context ${contexts[index]}`, why: outcome.reason.message }] };
  });
  return run.conclude({
    installations: parts.flatMap((part) => part.installations),
    notChecked: parts.flatMap((part) => part.notChecked),
  });
}
