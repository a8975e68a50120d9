import { booleanAt, type JsonObject, objectAt, objectsAt, stringAt, stringsAt } from "../primitives/json.js";
import type { ApiResource } from "./api-catalog.js";
import { apiVersionOf, type KubeObject } from "./object.js";

export interface CrdVersion {
  name: string;
  served: boolean;
  storage: boolean;
  /** `openAPIV3Schema` */
  schema: JsonObject | undefined;
  hasStatusSubresource: boolean;
}

/** What a CustomResourceDefinition declares, in either of its API versions. */
export interface CrdShape {
  name: string;
  group: string;
  kind: string;
  plural: string;
  namespaced: boolean;
  versions: CrdVersion[];
  /** From the status, which only a live CRD has. */
  storedVersions: string[];
  convertsByWebhook: boolean;
  /** False where the v1beta1 API's default of keeping unknown fields holds. */
  prunes: boolean;
}

function versionsOf(spec: JsonObject | undefined): CrdVersion[] {
  const declared = objectsAt(spec, "versions");
  const sole = stringAt(spec, "version");
  const versions = declared.length === 0 && sole ? [{ name: sole, served: true, storage: true }] : declared;
  return versions.map((version) => ({
    name: stringAt(version, "name") ?? "",
    served: booleanAt(version, "served") ?? false,
    storage: booleanAt(version, "storage") ?? false,
    schema: objectAt(version, "schema", "openAPIV3Schema") ?? objectAt(spec, "validation", "openAPIV3Schema"),
    hasStatusSubresource: [version, spec].some((holder) => objectAt(holder, "subresources", "status") !== undefined),
  }));
}

export function crdShape(crd: KubeObject): CrdShape {
  const spec = objectAt(crd, "spec");
  return {
    name: crd.metadata.name,
    group: stringAt(spec, "group") ?? "",
    kind: stringAt(spec, "names", "kind") ?? "",
    plural: stringAt(spec, "names", "plural") ?? "",
    namespaced: stringAt(spec, "scope") !== "Cluster",
    versions: versionsOf(spec),
    storedVersions: stringsAt(crd, "status", "storedVersions"),
    convertsByWebhook: stringAt(spec, "conversion", "strategy") === "Webhook",
    prunes: !(booleanAt(spec, "preserveUnknownFields") ?? crd.apiVersion.endsWith("v1beta1")),
  };
}

const CUSTOM_RESOURCE_VERBS = ["create", "delete", "deletecollection", "get", "list", "patch", "update", "watch"];

/** What the server offers once this CRD is established, the storage version first. */
export function resourcesServedBy({ group, kind, plural, namespaced, versions }: CrdShape): ApiResource[] {
  return versions
    .filter((version) => version.served)
    .sort((a, b) => Number(b.storage) - Number(a.storage))
    .map(({ name }) => ({
      apiVersion: apiVersionOf(group, name),
      kind,
      plural,
      namespaced,
      verbs: CUSTOM_RESOURCE_VERBS,
    }));
}

export function storageVersionOf({ versions }: CrdShape): string {
  return versions.find(({ storage }) => storage)?.name ?? "";
}
