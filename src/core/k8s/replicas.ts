import { numberAt, stringAt, valueAt } from "../primitives/json.js";
import { DEPLOYMENT, isBuiltIn } from "./kinds.js";
import { type KubeObject, keyOf, type Ref } from "./object.js";
import { isWorkload } from "./workload.js";

export const REPLICAS = ["spec", "replicas"] as const;

/** What a HorizontalPodAutoscaler, or KEDA's ScaledObject, scales. */
export function scaleTargetOf(autoscaler: KubeObject): Ref | undefined {
  const field = (name: string): string | undefined => stringAt(autoscaler, "spec", "scaleTargetRef", name);
  const name = field("name");
  if (name === undefined) return undefined;
  const [apiVersion = DEPLOYMENT.apiVersion, kind = DEPLOYMENT.kind] = [field("apiVersion"), field("kind")];
  return { apiVersion, kind, namespace: autoscaler.metadata.namespace, name };
}

/**
 * The live count of an object whose manifest sets none. An apply would hand it to the server's default of one. A custom
 * resource keeps its count only under an autoscaler, since its field's absence may mean something to its operator.
 */
export function replicasToKeep(
  wanted: KubeObject,
  live: KubeObject | undefined,
  release: readonly KubeObject[],
): number | undefined {
  const replicas = numberAt(live, ...REPLICAS);
  if (replicas === undefined || valueAt(wanted, ...REPLICAS) != null) return undefined;
  if (isBuiltIn(wanted)) return isWorkload(wanted) && replicas !== 1 ? replicas : undefined;
  const targets = release.flatMap((object) => scaleTargetOf(object) ?? []);
  return targets.some((target) => keyOf(target) === keyOf(wanted)) ? replicas : undefined;
}
