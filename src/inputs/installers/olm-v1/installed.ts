import { selectorMatches } from "../../../core/k8s/label-selector.js";
import type { KubeObject, TypeRef } from "../../../core/k8s/object.js";
import { InputError, PawlError } from "../../../core/primitives/index.js";
import type { JsonObject } from "../../../core/primitives/json.js";
import { numberAt, objectAt, stringAt, stringsAt } from "../../../core/primitives/json.js";
import { releaseIdOf } from "../../gitops/common.js";
import type { PackageVersion } from "../../repositories/repository.js";
import type { ClusterSurvey, Installed } from "../installer.js";
import { listOffered } from "../olm/installed.js";

/** The first catalog that has the package, in the order of their priority. */
async function listInCatalogs(
  survey: ClusterSurvey,
  { apiVersion }: TypeRef,
  filter: JsonObject | undefined,
): Promise<PackageVersion[]> {
  const wanted = { name: stringAt(filter, "packageName") ?? "", channels: stringsAt(filter, "channels") };
  const priorityOf = (catalog: KubeObject): number => numberAt(catalog, "spec", "priority") ?? 0;
  const catalogs = (await survey.list({ apiVersion, kind: "ClusterCatalog" }, { everywhere: true }))
    .filter(
      ({ metadata, spec }) =>
        selectorMatches(filter?.selector, metadata.labels) && stringAt(spec, "availabilityMode") !== "Unavailable",
    )
    .sort((a, b) => priorityOf(b) - priorityOf(a));
  const reasons: string[] = [];
  for (const catalog of catalogs) {
    try {
      return await listOffered(survey, `oci://${stringAt(catalog, "spec", "source", "image", "ref")}`, wanted);
    } catch (error) {
      if (!(error instanceof PawlError) || survey.options.signal?.aborted) throw error;
      reasons.push(error.message);
    }
  }
  throw new InputError(reasons.join("; ") || "no ClusterCatalog was found");
}

export async function findExtensions(survey: ClusterSurvey, type: TypeRef): Promise<Installed[]> {
  return (await survey.list(type, { everywhere: true })).flatMap((extension) => {
    const [{ name }, namespace = ""] = [extension.metadata, stringAt(extension, "spec", "namespace")];
    const filter = objectAt(extension, "spec", "source", "catalog");
    if (namespace !== (survey.namespace ?? namespace)) return [];
    return {
      name,
      namespace,
      installer: { tool: "olm-v1", name },
      release: releaseIdOf(name, namespace),
      package: stringAt(filter, "packageName"),
      version: stringAt(extension, "status", "install", "bundle", "version"),
      listVersions: () => listInCatalogs(survey, type, filter),
    };
  });
}
