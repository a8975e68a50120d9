import * as kinds from "../../../core/k8s/kinds.js";
import type { KubeObject } from "../../../core/k8s/object.js";
import { type JsonObject, objectAt, objectsAt, stringAt } from "../../../core/primitives/json.js";
import type { Context } from "../../../io/runtime/context.js";
import type { Selection } from "../../../io/runtime/informer.js";
import { PREFIX } from "./api.js";

// What the controller watches. Icons, examples and plans are most of these objects, and are not held in memory.

function pick(source: JsonObject | undefined, ...keys: string[]): JsonObject {
  return Object.fromEntries(keys.flatMap((key) => (source?.[key] === undefined ? [] : [[key, source[key]]])));
}

export function withBareMetadata(object: KubeObject): KubeObject {
  const { managedFields: _, annotations = {}, ...metadata } = object.metadata;
  const own = Object.entries(annotations).filter(([key]) => key.startsWith(PREFIX) || key === "olm.targetNamespaces");
  return { ...object, metadata: { ...metadata, annotations: Object.fromEntries(own) } };
}

function slimCsv(csv: KubeObject): KubeObject {
  const apis = (field: string): JsonObject => {
    const list = (side: string): JsonObject[] =>
      objectsAt(csv, "spec", field, side).map((item) => pick(item, "name", "group", "version", "kind"));
    return { [field]: { owned: list("owned"), required: list("required") } };
  };
  return {
    ...withBareMetadata(csv),
    spec: {
      ...pick(objectAt(csv, "spec"), "version", "replaces"),
      ...apis("customresourcedefinitions"),
      ...apis("apiservicedefinitions"),
    },
    status: pick(objectAt(csv, "status"), "phase", "reason", "message"),
  };
}

function slimPlan(plan: KubeObject): KubeObject {
  return { ...withBareMetadata(plan), status: pick(objectAt(plan, "status"), "phase", "conditions") };
}

/** OLM copies a CSV into each namespace that it serves. The copies install nothing. */
export const CSVS: Selection = { ...kinds.CSV, labelSelector: "!olm.copiedFrom", slim: slimCsv };
export const PLANS: Selection = { ...kinds.INSTALL_PLAN, slim: slimPlan };
export const SUBSCRIPTIONS: Selection = { ...kinds.SUBSCRIPTION, slim: withBareMetadata };
export const CATALOG_SOURCES: Selection = {
  ...kinds.CATALOG_SOURCE,
  slim: (source) => ({ ...withBareMetadata(source), spec: pick(objectAt(source, "spec"), "priority", "configMap") }),
};
export const GROUPS: Selection = { ...kinds.OPERATOR_GROUP, slim: withBareMetadata };
export const CONDITIONS: Selection = { ...kinds.OPERATOR_CONDITION, slim: withBareMetadata };
export const NAMESPACES: Selection = {
  ...kinds.NAMESPACE,
  clusterWide: true,
  metadataOnly: true,
  slim: withBareMetadata,
};

export function byAge({ metadata: a }: KubeObject, { metadata: b }: KubeObject): number {
  return `${a.creationTimestamp} ${a.name}`.localeCompare(`${b.creationTimestamp} ${b.name}`);
}

/** Oldest first, without those that are being deleted. */
export async function listIn(
  { informer, signal }: Context,
  selection: Selection,
  namespace: string,
): Promise<KubeObject[]> {
  const all = await informer(selection).list(signal);
  return all.filter(({ metadata }) => metadata.namespace === namespace && !metadata.deletionTimestamp).sort(byAge);
}

export function phaseOf(object: KubeObject | undefined): string | undefined {
  return stringAt(object, "status", "phase");
}
