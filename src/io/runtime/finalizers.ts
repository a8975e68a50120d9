import type { KubeObject } from "../../core/k8s/object.js";
import type { Cluster } from "../kube/cluster.js";
import { update } from "./update.js";

export function hasFinalizer(object: KubeObject, name: string): boolean {
  return object.metadata.finalizers?.includes(name) ?? false;
}

/** An object that is being deleted is returned as it is, since the server lets it gain no finalizer. */
export function addFinalizer<T extends KubeObject>(cluster: Cluster, object: T, name: string): Promise<T | undefined> {
  return update(cluster, object, (current) => {
    if (hasFinalizer(current, name) || current.metadata.deletionTimestamp) return current;
    current.metadata.finalizers = [...(current.metadata.finalizers ?? []), name];
    return current;
  });
}

export async function removeFinalizer(cluster: Cluster, object: KubeObject, name: string): Promise<void> {
  await update(cluster, object, (current) => {
    current.metadata.finalizers &&= current.metadata.finalizers.filter((other) => other !== name);
    return current;
  });
}
