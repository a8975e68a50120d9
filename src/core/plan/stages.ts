import { crdShape } from "../k8s/crd.js";
import { API_SERVICE, CRD, isBuiltIn, isKind, NAMESPACE, PVC, SERVICE, SERVICE_ACCOUNT } from "../k8s/kinds.js";
import { groupKindOf, groupOf, type KubeObject } from "../k8s/object.js";
import { isBinding, isRole } from "../k8s/rbac.js";
import { isWorkload } from "../k8s/workload.js";
import { stringAt } from "../primitives/json.js";
import { extendsApiServer } from "../release/backends.js";

/** In the order in which they are applied. */
export const STAGES = [
  "namespaces",
  "definitions",
  "roles",
  "bindings",
  "configuration",
  "workloads",
  "autoscalers",
  "webhooks",
  "custom resources",
] as const;

export type Stage = (typeof STAGES)[number];

function builtInStage(object: KubeObject): Stage {
  if (isKind(object, NAMESPACE)) return "namespaces";
  if (isKind(object, CRD)) return "definitions";
  if (isRole(object) || isKind(object, SERVICE_ACCOUNT)) return "roles";
  if (isBinding(object)) return "bindings";
  if (extendsApiServer(object) || object.kind.endsWith("AdmissionPolicyBinding")) return "webhooks";
  if (object.kind === "HorizontalPodAutoscaler") return "autoscalers";
  // A PVC may be bound, and a load balancer given its address, only once a pod runs.
  const isBalanced = isKind(object, SERVICE) && stringAt(object, "spec", "type") === "LoadBalancer";
  return isWorkload(object) || isKind(object, PVC) || isBalanced ? "workloads" : "configuration";
}

/**
 * Sorts objects into stages. A custom resource waits for the workloads only if this release serves its kind. Others,
 * such as a Certificate, are often what the workloads wait for.
 */
export function stageRule(objects: readonly KubeObject[]): (object: KubeObject) => Stage {
  const shapes = objects.filter((object) => isKind(object, CRD)).map(crdShape);
  const ownKinds = new Set(shapes.map(({ kind, group }) => `${kind}.${group}`));
  const ownGroups = new Set(
    objects.filter((object) => isKind(object, API_SERVICE)).map((object) => stringAt(object, "spec", "group")),
  );
  return (object) => {
    if (isBuiltIn(object)) return builtInStage(object);
    const isOwn = ownKinds.has(groupKindOf(object)) || ownGroups.has(groupOf(object.apiVersion));
    return isOwn ? "custom resources" : "workloads";
  };
}
