import {
  type FieldPath,
  type JsonObject,
  numberAt,
  objectAt,
  objectsAt,
  stringAt,
  valueAt,
} from "../primitives/json.js";
import { CRON_JOB, DEPLOYMENT, isBuiltIn, isKind, JOB, POD } from "./kinds.js";
import { groupOf, type KubeObject, keyOf, type Ref, type TypeRef } from "./object.js";
import type { ServiceAccountRef } from "./rbac.js";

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

const TEMPLATED_KINDS = new Set(["Deployment", "StatefulSet", "DaemonSet", "ReplicaSet", "ReplicationController"]);

/** Where a kind keeps its pods' `metadata` and `spec`; undefined if it runs no pods. */
export function podTemplatePath(type: TypeRef): FieldPath | undefined {
  if (isKind(type, POD)) return [];
  if (isKind(type, CRON_JOB)) return ["spec", "jobTemplate", "spec", "template"];
  const templated = TEMPLATED_KINDS.has(type.kind) && ["", "apps", "extensions"].includes(groupOf(type.apiVersion));
  return templated || isKind(type, JOB) ? ["spec", "template"] : undefined;
}

export function isWorkload(type: TypeRef): boolean {
  return podTemplatePath(type) !== undefined;
}

export function podTemplateOf(workload: KubeObject): JsonObject | undefined {
  const path = podTemplatePath(workload);
  return path && objectAt(workload, ...path);
}

export function podSpecOf(workload: KubeObject): JsonObject | undefined {
  return objectAt(podTemplateOf(workload), "spec");
}

/** Init containers first. */
export function containersOf(workload: KubeObject): JsonObject[] {
  const spec = podSpecOf(workload);
  return [...objectsAt(spec, "initContainers"), ...objectsAt(spec, "containers")];
}

export function serviceAccountNameOf(workload: KubeObject): string {
  const spec = podSpecOf(workload);
  return stringAt(spec, "serviceAccountName") || stringAt(spec, "serviceAccount") || "default";
}

export function accountOf(workload: KubeObject): ServiceAccountRef {
  return { namespace: workload.metadata.namespace ?? "", name: serviceAccountNameOf(workload) };
}
