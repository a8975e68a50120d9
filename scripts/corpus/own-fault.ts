import { isBuiltIn } from "../../src/core/k8s/kinds.js";
import { keyOf, nameOf, withMetadata } from "../../src/core/k8s/object.js";
import type { Cluster, Finding } from "../../src/engine/index.js";
import { hasStatus, UnknownKindError } from "../../src/io/kube/api-error.js";
import type { Side } from "./scene.js";

/**
 * Why a bundle that pawl refused cannot be installed by anyone: the API server's own answer to a dry run of an object
 * that a finding names. Undefined if the server takes them all, since a false alarm must not excuse an edge.
 */
export async function ownFaultOf(
  cluster: Cluster,
  side: Side,
  errors: readonly Finding[],
): Promise<string | undefined> {
  const named = new Set(errors.map(({ object }) => keyOf(object)));
  for (const object of side.objects.filter((each) => isBuiltIn(each) && named.has(keyOf(each)))) {
    const placed = withMetadata(object, { namespace: object.metadata.namespace && "default" });
    try {
      await cluster.create(placed, { dryRun: true, fieldValidation: "Ignore" });
    } catch (error) {
      if (error instanceof UnknownKindError || hasStatus(error, 400, 422)) return `${nameOf(object)}: ${error.message}`;
      throw error;
    }
  }
  return undefined;
}
