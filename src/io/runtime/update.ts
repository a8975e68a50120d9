import { type KubeObject, refOf } from "../../core/k8s/object.js";
import { jsonEqual } from "../../core/primitives/json.js";
import { hasStatus } from "../kube/api-error.js";
import type { Cluster, WriteOptions } from "../kube/cluster.js";
import { retryOnConflict } from "../kube/conflicts.js";

export type UpdateOptions = Pick<WriteOptions, "signal" | "fieldManager" | "subresource">;

/**
 * Reads the object, changes it and writes it back, and starts again if another writer came between. So `change` may
 * run several times; it gets a copy, and returns the object as it should be. Nothing is written if that is no change.
 * Undefined if the object is gone, or another has taken its name.
 */
export async function update<T extends KubeObject>(
  cluster: Cluster,
  object: T,
  change: (current: T) => T,
  options: UpdateOptions = {},
): Promise<T | undefined> {
  const { uid } = object.metadata;
  return retryOnConflict(async () => {
    const current = (await cluster.get(refOf(object), { signal: options.signal })) as T | undefined;
    if (!current || (uid !== undefined && current.metadata.uid !== uid)) return undefined;
    const changed = change(structuredClone(current));
    if (jsonEqual(changed, current)) return current;
    const metadata = { ...changed.metadata, resourceVersion: current.metadata.resourceVersion };
    try {
      return (await cluster.replace({ ...changed, metadata }, options)) as T;
    } catch (error) {
      // A 404 may also mean that the kind lacks the subresource, which is no reason to keep quiet.
      if (hasStatus(error, 404) && !(await cluster.get(refOf(object), { signal: options.signal }))) return undefined;
      throw error;
    }
  }, options.signal);
}

/** `update`, through the status subresource. */
export function updateStatus<T extends KubeObject>(
  cluster: Cluster,
  object: T,
  change: (current: T) => T["status"],
  options: Omit<UpdateOptions, "subresource"> = {},
): Promise<T | undefined> {
  const withStatus = (current: T): T => ({ ...current, status: change(current) });
  return update(cluster, object, withStatus, { ...options, subresource: "status" });
}
