import { ApiCatalog, type ApiResource } from "../../core/k8s/api-catalog.js";
import { apiVersionOf } from "../../core/k8s/object.js";
import {
  booleanAt,
  isJsonObject,
  type JsonObject,
  objectsAt,
  stringAt,
  stringsAt,
} from "../../core/primitives/json.js";
import type { ApiClient } from "./api-client.js";
import { ApiError, hasStatus } from "./api-error.js";
import { groupVersionPath } from "./paths.js";

const AGGREGATED = ["v2", "v2beta1"]
  .map((version) => `application/json;g=apidiscovery.k8s.io;v=${version};as=APIGroupDiscoveryList`)
  .concat("application/json")
  .join(",");

/** A dead APIService is not worth the retries that an API server gets. */
const GROUP_VERSION_MS = 10_000;

interface GroupVersion {
  apiVersion: string;
  /** Undefined if it gave no answer. */
  resources: ApiResource[] | undefined;
}

function aggregatedVersions(group: JsonObject): GroupVersion[] {
  return objectsAt(group, "versions").map((version) => {
    const apiVersion = apiVersionOf(stringAt(group, "metadata", "name") ?? "", stringAt(version, "version") ?? "");
    if (version.freshness === "Stale") return { apiVersion, resources: undefined };
    const resources = objectsAt(version, "resources").map((resource) => ({
      apiVersion,
      kind: stringAt(resource, "responseKind", "kind") ?? "",
      plural: stringAt(resource, "resource") ?? "",
      namespaced: resource.scope === "Namespaced",
      verbs: stringsAt(resource, "verbs"),
    }));
    // An entry without a kind only carries subresources.
    return { apiVersion, resources: resources.filter(({ kind }) => kind !== "") };
  });
}

/** Asks one API version itself. Empty if it is not served; an ApiError if it is registered and fails. */
export async function fetchGroupVersion(client: ApiClient, apiVersion: string): Promise<ApiResource[]> {
  const request = { method: "GET", path: groupVersionPath(apiVersion), timeoutMs: GROUP_VERSION_MS } as const;
  try {
    const { body } = await client.request({ ...request, finalStatuses: [503] });
    return objectsAt(body, "resources")
      .map((resource) => ({
        apiVersion,
        kind: stringAt(resource, "kind") ?? "",
        plural: stringAt(resource, "name") ?? "",
        namespaced: booleanAt(resource, "namespaced") ?? false,
        verbs: stringsAt(resource, "verbs"),
      }))
      .filter(({ plural }) => !plural.includes("/"));
  } catch (error) {
    if (hasStatus(error, 404)) return [];
    throw error;
  }
}

function legacyVersions(index: JsonObject): string[] {
  const ofGroups = objectsAt(index, "groups").flatMap((group) =>
    [group.preferredVersion, ...objectsAt(group, "versions")].flatMap((entry) => stringAt(entry, "groupVersion") ?? []),
  );
  return [...new Set([...stringsAt(index, "versions"), ...ofGroups])];
}

async function groupVersionsUnder(client: ApiClient, path: string): Promise<GroupVersion[]> {
  const { body } = await client.request({ method: "GET", path, accept: AGGREGATED }).catch((error: unknown) => {
    throw hasStatus(error, 404) ? client.notAnApiServer() : error;
  });
  if (!isJsonObject(body)) throw client.notAnApiServer();
  if (body.kind === "APIGroupDiscoveryList") return objectsAt(body, "items").flatMap(aggregatedVersions);
  if (body.kind !== "APIVersions" && body.kind !== "APIGroupList") throw client.notAnApiServer();
  return Promise.all(
    legacyVersions(body).map(async (apiVersion) => {
      const resources = await fetchGroupVersion(client, apiVersion).catch((error: unknown) => {
        if (error instanceof ApiError) return undefined;
        throw error;
      });
      return { apiVersion, resources };
    }),
  );
}

/** Two requests, and on a server before 1.27 one more for each API version. */
export async function fetchCatalog(client: ApiClient): Promise<ApiCatalog> {
  const versions = (await Promise.all(["/api", "/apis"].map((path) => groupVersionsUnder(client, path)))).flat();
  return new ApiCatalog(
    versions.flatMap(({ resources }) => resources ?? []),
    versions.filter(({ resources }) => !resources).map(({ apiVersion }) => apiVersion),
  );
}
