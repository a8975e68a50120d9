import { SECRET } from "../../../core/k8s/kinds.js";
import type { KubeObject } from "../../../core/k8s/object.js";
import { InputError } from "../../../core/primitives/index.js";
import { objectAt, objectsAt, stringAt } from "../../../core/primitives/json.js";
import { ifAllowed } from "../../../core/release/cluster-reader.js";
import { cacheKey } from "../../../io/runtime/informer.js";
import { listVersions } from "../../repositories/index.js";
import type { PackageVersion } from "../../repositories/repository.js";
import { NoRepositoryError } from "../../repositories/repository.js";
import type { ClusterSurvey, Installed } from "../installer.js";
import { withPostRenderers } from "./helm-release.js";
import type { Find } from "./objects.js";
import { chartOriginOf, HELM_RELEASE, loginIn, releaseOfHelmRelease, SOURCE_API } from "./objects.js";

const SOURCE_KINDS = ["HelmRepository", "OCIRepository", "GitRepository", "HelmChart", "Bucket", "ExternalArtifact"];

function repositoryOf(helmRelease: KubeObject, find: Find, { cluster, options }: ClusterSurvey): Partial<Installed> {
  try {
    if (objectAt(helmRelease, "spec", "kubeConfig")) throw new NoRepositoryError("it is installed in another cluster");
    const { source, repository, chart } = chartOriginOf(helmRelease, find);
    if (repository === undefined)
      throw new NoRepositoryError(
        `its chart comes from the ${source.kind} ${source.metadata.name}, which has no list of versions`,
      );
    const name = stringAt(source, "spec", "secretRef", "name");
    const list = async (): Promise<PackageVersion[]> => {
      const secret =
        name === undefined
          ? undefined
          : ifAllowed(await cluster.get({ ...SECRET, namespace: source.metadata.namespace, name }));
      const versions = await listVersions(
        { repository, name: chart, isChart: true },
        { ...options, login: loginIn(secret, repository) },
      );
      const renderers = objectsAt(helmRelease, "spec", "postRenderers");
      return versions.map((each) => ({
        ...each,
        open: async (more) => withPostRenderers(await each.open(more), renderers, options),
      }));
    };
    return { package: chart, listVersions: list };
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    return { listVersions: () => Promise.reject(error) };
  }
}

export async function findHelmReleases(survey: ClusterSurvey): Promise<Installed[]> {
  const helmReleases = await survey.list(HELM_RELEASE);
  if (helmReleases.length === 0) return [];
  const lists = await Promise.all(
    SOURCE_KINDS.map((kind) => survey.list({ apiVersion: SOURCE_API, kind }, { everywhere: true })),
  );
  const sources = new Map(lists.flat().map((source) => [`${source.kind} ${cacheKey(source.metadata)}`, source]));
  const find: Find = (kind, name, namespace) => sources.get(`${kind} ${cacheKey({ namespace, name })}`);
  return helmReleases.map((helmRelease) => {
    const { name, namespace = "" } = helmRelease.metadata;
    const { storageNamespace = namespace, ...release } = releaseOfHelmRelease(helmRelease);
    return {
      name,
      namespace,
      installer: { tool: "flux", kind: HELM_RELEASE.kind, name, namespace },
      release,
      record: { name: release.name, namespace: storageNamespace },
      version:
        stringAt(helmRelease, "status", "history", 0, "chartVersion") ??
        stringAt(helmRelease, "status", "lastAppliedRevision"),
      ...repositoryOf(helmRelease, find, survey),
    };
  });
}

/** One with a login is for the HelmReleases that name it. */
export async function findHelmRepositories({ list }: ClusterSurvey): Promise<string[]> {
  const sources = await list({ apiVersion: SOURCE_API, kind: "HelmRepository" }, { everywhere: true });
  return sources.flatMap(({ spec }) => (objectAt(spec, "secretRef") ? [] : (stringAt(spec, "url") ?? [])));
}
