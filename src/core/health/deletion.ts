import type { KubeObject } from "../k8s/object.js";
import { listed } from "../primitives/wording.js";

export function describeDeletion(object: KubeObject): string {
  const finalizers = object.metadata.finalizers ?? [];
  if (finalizers.length === 0) return "it is being deleted";
  return `its deletion waits for the ${finalizers.length === 1 ? "finalizer" : "finalizers"} ${listed(finalizers)}`;
}
