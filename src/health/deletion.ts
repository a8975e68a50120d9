import type { KubeObject } from "../model/object.js";
import { listed } from "../model/wording.js";

export function describeDeletion(object: KubeObject): string {
  const finalizers = object.metadata.finalizers ?? [];
  if (finalizers.length === 0) return "it is being deleted";
  return `its deletion waits for the ${finalizers.length === 1 ? "finalizer" : "finalizers"} ${listed(finalizers)}`;
}
