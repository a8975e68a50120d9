import { DAEMON_SET, DEPLOYMENT, SECRET, STATEFUL_SET } from "../../../core/k8s/kinds.js";
import type { KubeObject } from "../../../core/k8s/object.js";
import { refOf } from "../../../core/k8s/object.js";
import { ClusterAccessError, PawlError } from "../../../core/primitives/index.js";
import type { ClusterReader } from "../../../core/release/cluster-reader.js";
import { ReadError } from "../../../core/release/cluster-reader.js";
import type { NotChecked } from "../../../core/release/finding.js";
import type { ReleaseId } from "../../../core/release/release.js";
import { describeRelease } from "../../../core/release/release.js";
import { INSTALLERS } from "../../../inputs/installers/index.js";
import type { ClusterSurvey, Installed } from "../../../inputs/installers/installer.js";
import { listVersions } from "../../../inputs/repositories/index.js";
import { NoRepositoryError } from "../../../inputs/repositories/repository.js";
import type { SourceOptions } from "../../../inputs/sources/source.js";
import type { Reader } from "../../../io/kube/reading.js";
import { Ledger } from "../../ledger/ledger.js";
import { LEDGER_LABEL, PART_LABEL } from "../../ledger/names.js";
import { liveReader } from "../../observe/live-reader.js";
import { currentRevisionOf } from "../values/current-values.js";

/** A cluster's installations, and what kept some from being seen. */
export interface Inventory {
  installed: Installed[];
  /** The chart repositories that its objects name. */
  repositories: string[];
  notChecked: NotChecked[];
}

/** A user who may not list every namespace still gets the context's own. */
function surveyOf(
  cluster: ClusterReader,
  home: string,
  { namespace, options }: Pick<ClusterSurvey, "namespace" | "options">,
  unread: Map<string, string>,
): ClusterSurvey {
  const list: ClusterSurvey["list"] = async (type, { everywhere, ...query } = {}) => {
    const wanted = everywhere ? undefined : namespace;
    const all = await cluster.list({ ...type, namespace: wanted }, query);
    if (!(all instanceof ReadError)) return all;
    const own = wanted === undefined ? await cluster.list({ ...type, namespace: namespace ?? home }, query) : all;
    const isForbidden = all.cause?.status === 403;
    const scope = own instanceof ReadError ? "" : ` outside ${namespace ?? home}`;
    if (own instanceof ReadError || namespace === undefined)
      unread.set(type.kind, isForbidden ? `you may not list them${scope}` : all.why);
    return own instanceof ReadError ? [] : own;
  };
  return { cluster, namespace, options, list };
}

async function readOwnRelease(reader: Reader, id: ReleaseId, options: SourceOptions): Promise<Partial<Installed>> {
  const ledger = await Ledger.open(reader.cluster, id, reader);
  const record = currentRevisionOf(ledger);
  if (!record) return {};
  const { values, bundle, objects } = await ledger.planOf(record, reader);
  const [{ repository, version }, name] = [record, values?.chart];
  const about = { package: name ?? bundle?.packageName, version, objects: objects.map(({ object }) => refOf(object)) };
  if (name && repository)
    return { ...about, listVersions: () => listVersions({ repository, name, isChart: true }, options) };
  // A chart that was applied from a file is looked for as Helm's are.
  if (name) return about;
  return {
    ...about,
    listVersions: () => Promise.reject(new NoRepositoryError("it was applied from files, and so names no repository")),
  };
}

async function findOwnReleases(reader: Reader, { list, options }: ClusterSurvey): Promise<Installed[]> {
  const heads = await list(SECRET, { labels: { matchLabels: { [PART_LABEL]: "head" } }, metadataOnly: true });
  const read = async ({ metadata }: KubeObject): Promise<Installed> => {
    const id = { name: metadata.labels?.[LEDGER_LABEL] ?? "", namespace: metadata.namespace ?? "" };
    const details = await readOwnRelease(reader, id, options).catch((error: unknown): Partial<Installed> => {
      if (!(error instanceof PawlError) || error instanceof ClusterAccessError || reader.signal?.aborted) throw error;
      return { listVersions: () => Promise.reject(error) };
    });
    return { ...id, installer: { tool: "pawl", ...id }, ...details };
  };
  return Promise.all(heads.map(read));
}

/** What a workload's marks say of its installation. One that no known tool made, or that an operator made, has none. */
function installationOfWorkload(workload: KubeObject): Installed | undefined {
  const { name, namespace = "", labels = {}, ownerReferences = [] } = workload.metadata;
  const installer = INSTALLERS.of(workload);
  const traits = INSTALLERS.all.find(({ tool }) => tool === installer.tool);
  if (!traits || (ownerReferences.length > 0 && !traits.isExclusive)) return undefined;
  const isItsOwn = traits.hasReleases ?? installer.kind !== undefined;
  const id = { name: installer.name ?? name, namespace: (isItsOwn ? installer.namespace : undefined) ?? namespace };
  const releaseName = INSTALLERS.all.map((each) => each.releaseNameOf?.(workload)).find(Boolean);
  return {
    ...id,
    installer,
    release: traits.hasReleases ? id : { name: releaseName ?? id.name, namespace },
    record:
      installer.tool !== "helm" && releaseName && traits.usesHelm?.(installer)
        ? { name: releaseName, namespace: id.namespace }
        : undefined,
    package: INSTALLERS.packageOf(workload),
    version:
      INSTALLERS.all.map((each) => each.versionOf?.(workload)).find(Boolean) ?? labels["app.kubernetes.io/version"],
  };
}

/** The installations that workloads' marks tell of. They need no record, which may be unreadable or in another cluster. */
async function findByMarks({ list }: ClusterSurvey): Promise<Installed[]> {
  const found: Installed[] = [];
  const note = (workload: KubeObject): boolean => {
    const installed = installationOfWorkload(workload);
    if (installed) found.push(installed);
    return false;
  };
  for (const type of [DEPLOYMENT, STATEFUL_SET, DAEMON_SET]) await list(type, { metadataOnly: true, keep: note });
  return found;
}

/** An Application's own namespace is missing from most marks. */
function identityOf({ installer: { tool, kind, name, namespace }, ...own }: Installed): string {
  if (name === undefined) return `${tool} ${describeRelease(own)}`;
  return [tool, kind, name, tool === "argo-cd" ? "" : namespace].join(" ");
}

/** With what `other` knows and it does not. */
function completed(known: Installed, other: Installed | undefined): Installed {
  const { package: name, version, objects, chartMetadata } = other ?? {};
  return {
    ...known,
    package: known.package ?? name,
    version: known.version ?? version,
    objects: known.objects ?? objects,
    chartMetadata: known.chartMetadata ?? chartMetadata,
  };
}

/** Each installation once. A Helm release that a controller works through is that controller's, and gives it details. */
function merged(found: readonly Installed[]): Installed[] {
  const all = new Map<string, Installed>();
  for (const each of found) all.set(identityOf(each), completed(all.get(identityOf(each)) ?? each, each));
  for (const [identity, each] of all) {
    const inner = each.record && identityOf({ ...each.record, installer: { tool: "helm", ...each.record } });
    if (!inner) continue;
    const release = all.get(inner);
    all.set(identity, { ...completed(each, release), version: release?.version ?? each.version });
    all.delete(inner);
  }
  return [...all.values()].sort((a, b) => a.namespace.localeCompare(b.namespace) || a.name.localeCompare(b.name));
}

/** Every installation in a cluster, or in one namespace, by whichever tool. */
export async function findInstallations(
  reader: Reader,
  namespace: string | undefined,
  options: SourceOptions,
): Promise<Inventory> {
  const unread = new Map<string, string>();
  const survey = surveyOf(await liveReader(reader), reader.cluster.namespace, { namespace, options }, unread);
  const [recorded, marked, named] = await Promise.all([
    Promise.all([
      findOwnReleases(reader, survey),
      ...INSTALLERS.all.flatMap((each) => each.findInstalled?.(survey) ?? []),
    ]),
    findByMarks(survey),
    Promise.all(INSTALLERS.all.flatMap((each) => each.findChartRepositories?.(survey) ?? [])),
  ]);
  const installed = merged([...recorded.flat(), ...marked]);
  const consequenceOf = (kind: string): string =>
    kind === SECRET.kind
      ? ", so releases of Helm and pawl are known only by their workloads, and their values not at all"
      : "";
  return {
    installed,
    repositories: [...new Set([...named.flat(), ...installed.flatMap(({ repository }) => repository ?? [])])],
    notChecked: [...unread].map(([kind, why]) => ({
      what: `the installations that ${kind} objects tell of`,
      why: why + consequenceOf(kind),
    })),
  };
}
