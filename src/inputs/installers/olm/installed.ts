import { CATALOG_SOURCE, CONFIG_MAP, CSV, SUBSCRIPTION } from "../../../core/k8s/kinds.js";
import type { KubeObject } from "../../../core/k8s/object.js";
import { digestOf } from "../../../core/primitives/digest.js";
import { InputError } from "../../../core/primitives/index.js";
import { stringAt, stringMapAt, stringsIn, valueAt } from "../../../core/primitives/json.js";
import { required } from "../../../core/release/cluster-reader.js";
import { releaseIdOf } from "../../gitops/common.js";
import type { Catalog } from "../../repositories/olm/catalog.js";
import { loadBundle } from "../../repositories/olm/content.js";
import { offeredIn } from "../../repositories/olm/graph.js";
import { packageIn, soundChannelIn } from "../../repositories/olm/lookup.js";
import { type CatalogLocation, openCatalog } from "../../repositories/olm/open.js";
import { compareVersions } from "../../repositories/olm/range.js";
import type { PackageVersion } from "../../repositories/repository.js";
import { NoRepositoryError } from "../../repositories/repository.js";
import type { ClusterSurvey, Installed } from "../installer.js";

const catalogs = new WeakMap<ClusterSurvey, Map<string, Promise<Catalog>>>();

/** What some channels of a catalog offer of a package, or its default channel. Each catalog is read once. */
export async function listOffered(
  survey: ClusterSurvey,
  location: CatalogLocation,
  { name, channels, watchNamespaces }: { name: string; channels: readonly string[]; watchNamespaces?: string[] },
): Promise<PackageVersion[]> {
  const { env, signal } = survey.options;
  const known = catalogs.get(survey) ?? new Map<string, Promise<Catalog>>();
  const catalog = known.get(digestOf(location)) ?? openCatalog(location, { env, signal });
  catalogs.set(survey, known.set(digestOf(location), catalog));
  const found = packageIn(await catalog, name);
  const bundles = (channels.length > 0 ? channels : [undefined]).flatMap((channel) =>
    offeredIn(found, soundChannelIn(found, channel)),
  );
  return [...new Set(bundles)]
    .sort((a, b) => compareVersions(b.version, a.version))
    .map((bundle) => ({
      version: bundle.version,
      open: async () => (await loadBundle(bundle, { env, signal })).source({ watchNamespaces }),
    }));
}

async function locateCatalog({ cluster }: ClusterSurvey, { spec, metadata }: KubeObject): Promise<CatalogLocation> {
  const [name = "", namespace = metadata.namespace] = [stringAt(spec, "source"), stringAt(spec, "sourceNamespace")];
  const source = required(await cluster.get({ ...CATALOG_SOURCE, namespace, name }));
  const [image, address, configMap] = ["image", "address", "configMap"].map((field) => stringAt(source, "spec", field));
  if (image || address) return image ? `oci://${image}` : `grpc://${address}`;
  const holder =
    configMap === undefined ? undefined : required(await cluster.get({ ...CONFIG_MAP, namespace, name: configMap }));
  if (!holder) throw new InputError(`its CatalogSource ${name} in ${namespace} was not found, or has no content`);
  return { configMap: holder.metadata.name, data: stringMapAt(holder, "data") };
}

/** A ClusterServiceVersion is large, and OLM copies it into every namespace that its operator watches. */
export async function findOperators(survey: ClusterSurvey): Promise<Installed[]> {
  const versions: Installed[] = [];
  const subscriptions = await survey.list(SUBSCRIPTION);
  const note = (csv: KubeObject): boolean => {
    const { name: csvName, namespace = "", annotations = {} } = csv.metadata;
    if (["Copied", "BeingReplaced", "Replaced"].includes(stringAt(csv, "status", "reason") ?? "")) return false;
    const subscription = subscriptions.find(
      ({ metadata, status }) =>
        metadata.namespace === namespace &&
        [stringAt(status, "installedCSV"), stringAt(status, "currentCSV")].includes(csvName),
    );
    const name = stringAt(subscription, "spec", "name") ?? csvName.replace(/\.v?\d.*/, "");
    const wanted = {
      name,
      channels: stringsIn(valueAt(subscription, "spec", "channel")),
      watchNamespaces: annotations["olm.targetNamespaces"]?.split(","),
    };
    const list = async (): Promise<PackageVersion[]> => {
      if (!subscription) throw new NoRepositoryError("it has no Subscription, and so no catalog");
      return listOffered(survey, await locateCatalog(survey, subscription), wanted);
    };
    const installer = { tool: "olm", name: csvName, namespace };
    const about = {
      name: subscription?.metadata.name ?? name,
      namespace,
      release: releaseIdOf(name, namespace),
      installer,
    };
    versions.push({ ...about, package: name, version: stringAt(csv, "spec", "version"), listVersions: list });
    return false;
  };
  await survey.list(CSV, {
    labels: { matchExpressions: [{ key: "olm.copiedFrom", operator: "DoesNotExist" }] },
    keep: note,
  });
  return versions;
}
