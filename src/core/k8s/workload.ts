import { type FieldPath, type JsonObject, objectAt, objectsAt, stringAt } from "../primitives/json.js";
import { CRON_JOB, isKind, JOB, POD } from "./kinds.js";
import { groupOf, type KubeObject, type TypeRef } from "./object.js";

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
