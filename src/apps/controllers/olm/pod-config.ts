import { type KubeObject, withMetadata } from "../../../core/k8s/object.js";
import { withValueAt } from "../../../core/primitives/index.js";
import { type JsonObject, jsonEqual, objectAt, objectsAt, stringMapAt } from "../../../core/primitives/json.js";

const TEMPLATE = ["spec", "template"] as const;

function mergedByName(own: readonly JsonObject[], added: readonly JsonObject[]): JsonObject[] {
  const kept = own.map((item) => added.findLast(({ name }) => name === item.name) ?? item);
  return [
    ...kept,
    ...added.filter(
      (item) =>
        !own.some(({ name }) => name === item.name) && item === added.findLast(({ name }) => name === item.name),
    ),
  ];
}

function appended(own: readonly JsonObject[], added: readonly JsonObject[]): JsonObject[] {
  return [...own, ...added.filter((item) => !own.some((other) => jsonEqual(item, other)))];
}

type Combine = (own: readonly JsonObject[], added: readonly JsonObject[]) => JsonObject[];

function withLists(target: JsonObject, config: JsonObject, lists: Record<string, Combine>): JsonObject {
  const changed = Object.entries(lists)
    .filter(([field]) => objectsAt(config, field).length > 0)
    .map(([field, combine]): [string, unknown] => [field, combine(objectsAt(target, field), objectsAt(config, field))]);
  return { ...target, ...Object.fromEntries(changed) };
}

/** Each kind of affinity replaces the operator's own, and an empty one removes it. */
function withAffinity({ affinity, ...pod }: JsonObject, wanted: JsonObject | undefined): JsonObject {
  const isEmpty = (value: unknown): boolean => Object.keys(value ?? {}).length === 0;
  if (!wanted) return affinity === undefined ? pod : { ...pod, affinity };
  const parts = Object.entries({ ...objectAt(affinity), ...wanted }).filter(([, part]) => !isEmpty(part));
  return isEmpty(wanted) || parts.length === 0 ? pod : { ...pod, affinity: Object.fromEntries(parts) };
}

/** A Deployment with a Subscription's `config`, merged as OLM merges it. */
export function withConfig(deployment: KubeObject, config: JsonObject): KubeObject {
  const { resources, nodeSelector } = config;
  const shipped = objectAt(deployment, ...TEMPLATE, "spec") ?? {};
  const containers = objectsAt(shipped, "containers").map((container) => ({
    ...withLists(container, config, { env: mergedByName, envFrom: appended, volumeMounts: mergedByName }),
    ...(resources ? { resources } : {}),
  }));
  const pod = {
    ...withAffinity(
      withLists(shipped, config, { volumes: mergedByName, tolerations: appended }),
      objectAt(config, "affinity"),
    ),
    ...(nodeSelector ? { nodeSelector } : {}),
    containers,
  };
  const configured = withValueAt(deployment, [...TEMPLATE, "spec"], pod);
  const added = stringMapAt(config, "annotations");
  if (Object.keys(added).length === 0) return configured;
  const path = [...TEMPLATE, "metadata", "annotations"];
  const annotated = withValueAt(configured, path, { ...added, ...stringMapAt(configured, ...path) });
  return withMetadata(annotated, { annotations: { ...added, ...deployment.metadata.annotations } });
}
