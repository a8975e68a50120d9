import { groupOf, type KubeObject, versionOf } from "../../../core/k8s/object.js";
import { InputError } from "../../../core/primitives/index.js";
import { numberAt, stringAt } from "../../../core/primitives/json.js";
import {
  compareVersions,
  type Operator,
  operatorOfCsv,
  type RankedCatalog,
  type Resolution,
  type ResolveContext,
  resolve,
} from "../../../inputs/repositories/olm/index.js";
import type { Context } from "../../../io/runtime/context.js";
import { cacheKey } from "../../../io/runtime/informer.js";
import { namespaceOf, noteOn } from "./api.js";
import type { Catalogs } from "./catalogs.js";
import { type CsvChain, hasRun, installedIn } from "./csv-chain.js";
import { CATALOG_SOURCES, CSVS } from "./views.js";

export interface CatalogCache {
  catalogs: Catalogs;
  globalNamespaces: readonly string[];
}

export function catalogKeyOf(subscription: KubeObject): string {
  const [namespace, name = ""] = ["sourceNamespace", "source"].map((field) => stringAt(subscription, "spec", field));
  return cacheKey({ namespace: namespace || namespaceOf(subscription), name });
}

/** Another namespace's catalog is not for its neighbours, and nor are its pull secrets. */
export function isVisible(key: string, viewer: KubeObject, { globalNamespaces }: CatalogCache): boolean {
  return [namespaceOf(viewer), ...globalNamespaces].includes(key.split("/")[0] ?? "");
}

/** Whether the Subscription's channel is known, and lacks this CSV. */
export function hasLeftChannel(csv: KubeObject, subscription: KubeObject, { catalogs }: CatalogCache): boolean {
  const pkg = catalogs
    .get(catalogKeyOf(subscription))
    ?.catalog?.packages.get(stringAt(subscription, "spec", "name") ?? "");
  const channel = pkg?.channels.get(stringAt(subscription, "spec", "channel") || (pkg.defaultChannel ?? ""));
  return channel !== undefined && !channel.defect && !channel.chain.includes(csv.metadata.name);
}

export async function sourcesFor(
  subscription: KubeObject,
  catalogCache: CatalogCache,
  { informer, signal }: Context,
): Promise<KubeObject[]> {
  const sources = await informer(CATALOG_SOURCES).list(signal);
  return sources.filter(({ metadata }) => isVisible(cacheKey(metadata), subscription, catalogCache));
}

function ranked(sources: readonly KubeObject[], namespace: string, catalogs: Catalogs): RankedCatalog[] {
  return sources.flatMap((source) => {
    const name = cacheKey(source.metadata);
    const catalog = catalogs.get(name)?.catalog;
    return catalog
      ? { name, catalog, priority: numberAt(source, "spec", "priority"), isLocal: namespaceOf(source) === namespace }
      : [];
  });
}

/** A catalog knows dependencies that the CSV does not state. */
function operatorOf(csv: KubeObject, packageName: string, catalogs: readonly RankedCatalog[]): Operator {
  const listed = catalogs
    .map(({ catalog }) => catalog.packages.get(packageName)?.bundles.get(csv.metadata.name))
    .find(Boolean);
  try {
    return listed ?? operatorOfCsv(csv, packageName);
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    // One broken CSV must not block every Subscription near it.
    return {
      name: csv.metadata.name,
      packageName,
      version: stringAt(csv, "spec", "version") ?? "",
      provides: [],
      requires: [],
    };
  }
}

async function neighboursOf(
  { id, packageName }: CsvChain,
  catalogs: readonly RankedCatalog[],
  { informer, signal }: Context,
): Promise<Pick<ResolveContext, "installed" | "elsewhere">> {
  const running = (await informer(CSVS).list(signal)).filter((csv) => hasRun(csv) && !csv.metadata.deletionTimestamp);
  const serves = ({ metadata }: KubeObject): boolean => {
    const targets = metadata.annotations?.["olm.targetNamespaces"];
    return targets === "" || (targets?.split(",").includes(id.namespace) ?? false);
  };
  const operators = (test: (csv: KubeObject) => boolean): Operator[] =>
    running.flatMap((csv) => {
      const name = noteOn(csv, "package");
      return name !== undefined && name !== packageName && test(csv) ? operatorOf(csv, name, catalogs) : [];
    });
  return {
    installed: operators((csv) => namespaceOf(csv) === id.namespace),
    elsewhere: operators((csv) => namespaceOf(csv) !== id.namespace && serves(csv)),
  };
}

/** What a Subscription installs next. After a version that failed, that is a newer one, whichever of the two it follows. */
export async function nextStep(
  subscription: KubeObject,
  csvChain: CsvChain,
  catalogCache: CatalogCache,
  context: Context,
): Promise<Resolution> {
  const {
    packageName,
    csvs: [newest],
  } = csvChain;
  const catalogs = ranked(
    await sourcesFor(subscription, catalogCache, context),
    csvChain.id.namespace,
    catalogCache.catalogs,
  );
  const { installed = [], elsewhere } = await neighboursOf(csvChain, catalogs, context);
  const from = async (csv: KubeObject | undefined, exclude: string[] = []): Promise<Resolution> => {
    const pin = newest ? undefined : stringAt(subscription, "spec", "startingCSV");
    const request = {
      packageName,
      catalog: catalogKeyOf(subscription),
      channel: stringAt(subscription, "spec", "channel"),
      pin,
      exclude,
    };
    const known = {
      catalogs,
      elsewhere,
      installed: csv ? [...installed, operatorOf(csv, packageName, catalogs)] : installed,
    };
    const resolution = await resolve(request, known);
    if (resolution.outcome !== "impossible") return resolution;
    // A CRD alone is the last resort, since it may be all that is left of its operator.
    const apis = await context.cluster.discover({ refresh: true });
    const servedApis = apis
      .preferred()
      .flatMap((type) => apis.versionsOf(type))
      .map(({ apiVersion, kind }) => ({ group: groupOf(apiVersion), version: versionOf(apiVersion), kind }));
    return resolve(request, { ...known, servedApis });
  };
  const onward = await from(newest);
  if (!newest || hasRun(newest) || onward.outcome !== "current") return onward;
  const around = await from(installedIn(csvChain), [newest.metadata.name]);
  const isNewer =
    around.outcome === "resolved" &&
    compareVersions(around.bundle.version, stringAt(newest, "spec", "version") ?? "") > 0;
  return isNewer || hasLeftChannel(newest, subscription, catalogCache) ? around : onward;
}
