import { hookOf } from "../../core/k8s/hooks.js";
import { imageRefOf } from "../../core/k8s/image.js";
import { CRD, DAEMON_SET, DEPLOYMENT, isKind, NAMESPACE, STATEFUL_SET } from "../../core/k8s/kinds.js";
import { type KubeObject, keyOf, nameOf, refOf, type TypeRef } from "../../core/k8s/object.js";
import { containersOf } from "../../core/k8s/workload.js";
import { groupBy, InputError, listed } from "../../core/primitives/index.js";
import { stringAt } from "../../core/primitives/json.js";
import type { NotChecked } from "../../core/release/finding.js";
import type { Installation } from "../../core/release/installation.js";
import type { InstallerRef } from "../../core/release/ownership/installer.js";
import type { Release, ReleaseId } from "../../core/release/release.js";
import { INSTALLERS } from "../../inputs/installers/index.js";
import { ApiError } from "../../io/kube/api-error.js";
import type { CallOptions, Cluster, Collection } from "../../io/kube/cluster.js";
import { surveyObjects } from "../../io/kube/survey.js";

export interface SearchOptions extends CallOptions {
  /** What the user said. */
  given: Partial<ReleaseId>;
  /** What the release was rendered under: `given`, with defaults. */
  assumed: ReleaseId;
}

export interface Observation {
  installation: Installation;
  /** False if nothing was found, but not all could be read. */
  isCertain: boolean;
  notChecked: NotChecked[];
}

const RUNNERS = [DEPLOYMENT, STATEFUL_SET, DAEMON_SET];

/** Without registry and owner, which change between versions, and without the sidecar that most operators share. */
function programsOf(workload: KubeObject): string[] {
  return containersOf(workload)
    .flatMap(
      (container) =>
        imageRefOf(stringAt(container, "image") ?? "")
          ?.repository.split("/")
          .slice(-1) ?? [],
    )
    .filter((name) => !name.endsWith("rbac-proxy"));
}

/** A name alone proves nothing: many operators are called `controller-manager`. */
function isVersionOf(live: KubeObject, wanted: KubeObject): boolean {
  return (
    INSTALLERS.areNamesakes(live, wanted) && programsOf(live).some((program) => programsOf(wanted).includes(program))
  );
}

async function versionsIn(
  cluster: Cluster,
  collection: Collection,
  wanted: KubeObject[],
  { signal }: CallOptions,
): Promise<KubeObject[] | undefined> {
  const found: KubeObject[] = [];
  try {
    for await (const live of cluster.list(collection, { pageSize: 100, signal })) {
      if (wanted.some((runner) => isVersionOf(live, runner))) found.push(live);
    }
  } catch (error) {
    if (error instanceof ApiError) return undefined;
    throw error;
  }
  return found;
}

/** The workloads that run this software under another name, or in another namespace. */
async function runningElsewhere(
  cluster: Cluster,
  runners: KubeObject[],
  options: SearchOptions,
): Promise<KubeObject[]> {
  const search = async (type: TypeRef): Promise<KubeObject[]> => {
    const wanted = runners.filter((runner) => isKind(runner, type));
    if (wanted.length === 0) return [];
    const within = (namespace?: string): Promise<KubeObject[] | undefined> =>
      versionsIn(cluster, { ...type, namespace }, wanted, options);
    const everywhere = options.given.namespace === undefined ? await within() : undefined;
    // A reader may be confined to one namespace.
    return everywhere ?? (await within(options.assumed.namespace)) ?? [];
  };
  return (await Promise.all(RUNNERS.map(search))).flat();
}

/** The name under which its chart was rendered, or its ledger is kept. */
function releaseNameOf(installer: InstallerRef, live: KubeObject): string | undefined {
  if (installer.tool === "pawl") return installer.name;
  const names = INSTALLERS.all.map((each) => each.releaseNameOf?.(live));
  return names.find(Boolean) ?? live.metadata.labels?.["app.kubernetes.io/instance"];
}

function installationOf(live: KubeObject, kind: Release["kind"], { given, assumed }: SearchOptions): Installation {
  const installer = INSTALLERS.of(live);
  const { hasReleases } = INSTALLERS.traits(installer);
  const releaseNamespace = hasReleases ? installer.namespace : undefined;
  const isNamed = hasReleases || kind === "helm";
  return {
    name: (isNamed ? releaseNameOf(installer, live) : undefined) ?? assumed.name,
    namespace: releaseNamespace ?? given.namespace ?? live.metadata.namespace ?? assumed.namespace,
    installer,
  };
}

/** Those that fit what the user said, the one with most objects first. */
function candidatesAmong(objects: KubeObject[], kind: Release["kind"], options: SearchOptions): Installation[] {
  const { name, namespace } = options.given;
  const fitting = objects
    .map((live) => installationOf(live, kind, options))
    .filter((each) => (name ?? each.name) === each.name && (namespace ?? each.namespace) === each.namespace);
  return [...groupBy(fitting, (each) => JSON.stringify(each)).values()]
    .sort((a, b) => b.length - a.length)
    .map(([first]) => first);
}

function soleOf(candidates: Installation[], { assumed }: SearchOptions): Installation | undefined {
  const near = candidates.filter(({ namespace }) => namespace === assumed.namespace);
  const pool = near.length > 0 ? near : candidates;
  if (new Set(pool.map(({ name, namespace }) => `${namespace}/${name}`)).size <= 1) return pool[0];
  const names = pool.map(({ installer = { tool: "unknown" }, namespace }) =>
    installer.namespace ? INSTALLERS.describe(installer) : `${INSTALLERS.describe(installer)} in ${namespace}`,
  );
  throw new InputError(`this software is installed more than once (${listed(names, 5)}); choose with -n or --release`);
}

/** Finds what a source would upgrade, and which tool installed that. */
export async function findInstallation(
  cluster: Cluster,
  release: Pick<Release, "kind" | "manifests">,
  options: SearchOptions,
): Promise<Observation> {
  const { assumed, signal } = options;
  const objects = release.manifests.map(({ object }) => object).filter((each) => !hookOf(each));
  const refs = objects.filter((object) => !isKind(object, NAMESPACE)).map(refOf);
  const apis = await cluster.discover({ signal });
  const { found, unreadable } = await surveyObjects(cluster, refs, { apis, signal });
  const among = (live: Iterable<KubeObject>): Installation[] => candidatesAmong([...live], release.kind, options);

  // Workloads speak first: a CRD may be shared, or left over from another installer.
  const runners = objects.filter((object) => isKind(object, ...RUNNERS));
  const [inPlace] = among(runners.flatMap((runner) => found.get(keyOf(runner)) ?? []));
  const crds = objects.filter((object) => isKind(object, CRD)).map(keyOf);
  const mayRun = crds.length === 0 || crds.some((key) => found.has(key) || unreadable.has(key));
  const elsewhere = inPlace || !mayRun ? [] : await runningElsewhere(cluster, runners, options);
  const running = inPlace ?? soleOf(among(elsewhere), options);
  const installation: Installation = running ?? among(found.values())[0] ?? assumed;
  const isCertain = installation.installer !== undefined || unreadable.size === 0;
  // The sign of a wrong name or namespace, which would otherwise pass for a clean upgrade.
  const unmatched = running || !installation.installer ? [] : runners.filter((runner) => !found.has(keyOf(runner)));
  const what = `what ${listed(unmatched.map(nameOf))} would replace`;
  const why = `no earlier version was found in ${installation.namespace}; if one runs, name it with --release and -n`;
  return { installation, isCertain, notChecked: unmatched.length > 0 ? [{ what, why }] : [] };
}
