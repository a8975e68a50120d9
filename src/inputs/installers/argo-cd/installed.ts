import { posix } from "node:path";
import { bytesOf } from "../../../core/k8s/container-env.js";
import { SECRET } from "../../../core/k8s/kinds.js";
import type { KubeObject } from "../../../core/k8s/object.js";
import { apiVersionOf, refOf } from "../../../core/k8s/object.js";
import { InputError } from "../../../core/primitives/index.js";
import type { JsonObject } from "../../../core/primitives/json.js";
import { objectAt, objectsAt, stringAt } from "../../../core/primitives/json.js";
import { ifAllowed } from "../../../core/release/cluster-reader.js";
import { listVersions } from "../../repositories/index.js";
import type { PackageVersion } from "../../repositories/repository.js";
import { fetchChart } from "../../sources/helm/fetch-chart.js";
import type { RepositoryLogin } from "../../sources/helm/repositories.js";
import type { Source } from "../../sources/source.js";
import type { ClusterSurvey, Installed } from "../installer.js";
import { releaseOfApplication } from "./application.js";
import type { ReadFile } from "./helm-values.js";
import { sourceWithValues } from "./helm-values.js";
import { APPLICATION, chartOfSource, revisionOfSource, sourcesOf } from "./objects.js";

const REPOSITORY_SECRETS = {
  matchExpressions: [{ key: "argocd.argoproj.io/secret-type", operator: "In", values: ["repository", "repo-creds"] }],
};

/** Argo CD keeps a login in a Secret that names the repository, or the start of its address. */
async function readLogin(
  { cluster }: ClusterSurvey,
  namespace: string,
  repository: string,
): Promise<RepositoryLogin | undefined> {
  const secrets = ifAllowed(await cluster.list({ ...SECRET, namespace }, { labels: REPOSITORY_SECRETS })) ?? [];
  const bare = (url: string): string => `${url.replace(/^oci:\/\/|\/+$/g, "")}/`;
  const urlOf = (secret: KubeObject): string => bytesOf(secret).get("url")?.toString() ?? " ";
  const [secret] = secrets
    .filter((each) => bare(repository).startsWith(bare(urlOf(each))))
    .sort((a, b) => urlOf(b).length - urlOf(a).length);
  const [username, password] = ["username", "password"].map((key) => bytesOf(secret).get(key)?.toString());
  return username && password ? { username, password } : undefined;
}

/** `status.sync` names the revision that is wanted, which a failed sync has not reached. */
function syncedVersionOf(status: unknown, source: JsonObject, index: number): string | undefined {
  const last = objectsAt(status, "history").at(-1);
  const sync = objectAt(status, "sync");
  if (!last && sync?.status === "OutOfSync") return undefined;
  const revision = stringAt(last ?? sync, "revisions", index) ?? stringAt(last ?? sync, "revision");
  if (revision && !revision.startsWith("sha256:")) return revision;
  return revisionOfSource(objectAt(last, "sources", index) ?? objectAt(last, "source") ?? source);
}

function chartOf(application: KubeObject, survey: ClusterSurvey): Partial<Installed> {
  const { spec, status, metadata } = application;
  const sources = sourcesOf(spec);
  const index = sources.findIndex(chartOfSource);
  const source = sources[index];
  const packaged = source && chartOfSource(source);
  if (!source || !packaged) return {};
  const { repository, name } = packaged;
  const list = async (): Promise<PackageVersion[]> => {
    const options = { ...survey.options, login: await readLogin(survey, metadata.namespace ?? "", repository) };
    const open = async (chartVersion: string): Promise<Source> => {
      const chart = await fetchChart(repository, name, { ...options, chartVersion });
      const read: ReadFile = (path) =>
        /^\$|:\/\//.test(path)
          ? Promise.reject(
              new InputError(`its values file ${path} is not in the cluster; "pawl check --base" reads it from git`),
            )
          : Promise.resolve(chart.files.get(posix.normalize(path)));
      return sourceWithValues(chart, source, read, survey.options);
    };
    return (await listVersions({ repository, name, isChart: true }, options)).map((each) => ({
      ...each,
      open: () => open(each.version),
    }));
  };
  return { package: name, version: syncedVersionOf(status, source, index), repository, listVersions: list };
}

function isForThisCluster({ spec }: KubeObject): boolean {
  const [server, name] = [stringAt(spec, "destination", "server"), stringAt(spec, "destination", "name")];
  return server ? server.startsWith("https://kubernetes.default.svc") : (name ?? "in-cluster") === "in-cluster";
}

export async function findApplications(survey: ClusterSurvey): Promise<Installed[]> {
  const applications = (await survey.list(APPLICATION, { everywhere: true })).filter(isForThisCluster);
  return applications.flatMap((application) => {
    const { name, namespace: home } = application.metadata;
    const release = releaseOfApplication(application);
    if (survey.namespace !== undefined && ![home, release.namespace].includes(survey.namespace)) return [];
    const objects = objectsAt(application, "status", "resources").map((each) => {
      const [group = "", version = "", kind = "", own = "", namespace] = [
        "group",
        "version",
        "kind",
        "name",
        "namespace",
      ].map((key) => stringAt(each, key));
      return refOf({ apiVersion: apiVersionOf(group, version), kind, name: own, namespace });
    });
    return {
      name,
      namespace: release.namespace,
      installer: { tool: "argo-cd", name, namespace: home },
      release,
      objects,
      ...chartOf(application, survey),
    };
  });
}
