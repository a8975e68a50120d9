import { crdShape, resourcesServedBy } from "../../src/core/k8s/crd.js";
import { CRD, isKind } from "../../src/core/k8s/kinds.js";
import { fullNameOf, groupKindOf, keyOf, refOf, withMetadata } from "../../src/core/k8s/object.js";
import { isJsonObject, isList, type JsonObject, valueAt } from "../../src/core/primitives/json.js";
import type { Manifest } from "../../src/core/release/release.js";
import type { Cluster, KubeObject } from "../../src/engine/index.js";
import { ApiError, UnknownKindError } from "../../src/io/kube/api-error.js";
import type { Side } from "./scene.js";

export interface Example {
  submitted: Manifest;
  stored: KubeObject;
}

export interface Examples {
  present: Example[];
  /** How many could not be created, since that takes a conversion webhook. */
  unconvertible: number;
}

export function crdOf({ objects }: Side, resource: KubeObject): KubeObject | undefined {
  return objects.find((object) => {
    const shape = isKind(object, CRD) && crdShape(object);
    return shape && `${shape.kind}.${shape.group}` === groupKindOf(resource);
  });
}

/** The examples of the bundle's own kinds, in its namespace and under distinct names. */
function candidatesOf(side: Side, home: string): Manifest[] {
  const taken = new Set(side.objects.map(keyOf));
  return (side.release.bundle?.examples ?? []).flatMap((example, index) => {
    if (!crdOf(side, example.object)) return [];
    const { name, namespace, labels, annotations } = example.object.metadata;
    // No operator runs that could clear a finalizer, and no owner exists.
    let object: KubeObject = {
      ...example.object,
      metadata: { name, namespace: namespace && home, labels, annotations },
    };
    if (taken.has(keyOf(object))) object = withMetadata(object, { name: `${name}-${index}` });
    taken.add(keyOf(object));
    return { ...example, object };
  });
}

/** Creates an installed bundle's `alm-examples`. Those that their own CRD refuses are passed over. */
export async function createExamples(cluster: Cluster, side: Side, namespace: string): Promise<Examples> {
  const examples: Examples = { present: [], unconvertible: 0 };
  for (const submitted of candidatesOf(side, namespace)) {
    try {
      const stored = await cluster.create(submitted.object, { fieldManager: "example", fieldValidation: "Ignore" });
      examples.present.push({ submitted, stored });
    } catch (error) {
      if (error instanceof UnknownKindError) continue;
      if (!(error instanceof ApiError)) throw error;
      if (error.message.includes("conversion webhook")) examples.unconvertible++;
      else if (![400, 404, 422].includes(error.status)) throw error;
    }
  }
  return examples;
}

/** The paths of the values that `after` lacks or has changed. A value that was added, such as a default, is no loss. */
export function lostPaths(before: unknown, after: unknown, path = ""): string[] {
  if (isList(before) && isList(after) && before.length === after.length)
    return before.flatMap((item, index) => lostPaths(item, after[index], `${path}[${index}]`));
  if (isJsonObject(before) && isJsonObject(after))
    return Object.entries(before).flatMap(([key, value]) => lostPaths(value, valueAt(after, key), `${path}.${key}`));
  return before === after ? [] : [path];
}

function essenceOf(object: KubeObject): JsonObject {
  const { uid, labels, annotations } = object.metadata;
  return { ...object, apiVersion: undefined, metadata: { uid, labels, annotations } };
}

/** How the examples differ from what was stored, read in the version that `side` stores. */
export async function damageTo(cluster: Cluster, examples: readonly Example[], side: Side): Promise<string[]> {
  const damage = examples.map(async ({ stored }) => {
    const crd = crdOf(side, stored);
    const { apiVersion } = (crd && resourcesServedBy(crdShape(crd))[0]) ?? stored;
    const live = await cluster.get({ ...refOf(stored), apiVersion });
    if (!live) return [`${fullNameOf(stored)} is gone`];
    return lostPaths(essenceOf(stored), essenceOf(live)).map((path) => `${fullNameOf(stored)} has lost ${path}`);
  });
  return (await Promise.all(damage)).flat();
}

/** What the examples lack once each has been written again, in the version in which it was created. */
export async function lostAtNextWrite(cluster: Cluster, examples: readonly Example[]): Promise<string[]> {
  const touch = { type: "merge" as const, body: { metadata: { annotations: { touched: "yes" } } } };
  const losses = examples.map(async ({ stored }) => {
    const live = await cluster.patch(refOf(stored), touch, { fieldManager: "example" });
    return lostPaths({ spec: stored.spec }, live).map((path) => `${fullNameOf(stored)} has lost ${path}`);
  });
  return (await Promise.all(losses)).flat();
}
