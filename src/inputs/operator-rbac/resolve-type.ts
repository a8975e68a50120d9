import { guessPlural } from "../../core/k8s/kinds.js";
import { groupOf, type TypeRef } from "../../core/k8s/object.js";
import { HOLES, knownText } from "./partial-value.js";

/** Kinds, each with its short name if it has a usual one. */
const WELL_KNOWN = Object.entries({
  v1:
    "ConfigMap:cm Endpoints:ep Event LimitRange Namespace:ns Node PersistentVolume:pv PersistentVolumeClaim:pvc " +
    "Pod:po PodTemplate ReplicationController:rc ResourceQuota Secret Service:svc ServiceAccount:sa",
  "apps/v1": "ControllerRevision DaemonSet:ds Deployment:deploy ReplicaSet:rs StatefulSet:sts",
  "batch/v1": "CronJob:cj Job",
  "autoscaling/v2": "HorizontalPodAutoscaler:hpa",
  "policy/v1": "PodDisruptionBudget:pdb",
  "networking.k8s.io/v1": "Ingress:ing IngressClass NetworkPolicy:netpol",
  "rbac.authorization.k8s.io/v1": "ClusterRole ClusterRoleBinding Role RoleBinding",
  "apiextensions.k8s.io/v1": "CustomResourceDefinition:crd",
  "admissionregistration.k8s.io/v1": "MutatingWebhookConfiguration ValidatingWebhookConfiguration",
  "coordination.k8s.io/v1": "Lease",
  "scheduling.k8s.io/v1": "PriorityClass",
  "storage.k8s.io/v1": "StorageClass:sc",
  "route.openshift.io/v1": "Route",
}).flatMap(([apiVersion, kinds]) =>
  kinds.split(" ").map((entry) => {
    const [kind = "", short] = entry.split(":");
    return { apiVersion, kind, short };
  }),
);

/**
 * Finds a type as Ansible's client does: by kind, singular, plural or short name, and in any group if the version names
 * none. Undefined where only a cluster could tell.
 */
export function resolveType(
  written: { apiVersion?: string; kind?: string },
  watched: readonly TypeRef[],
): TypeRef | undefined {
  const kind = knownText(written.kind);
  if (kind === undefined || !/^[a-z][a-z\d]*$/i.test(kind)) return undefined;
  const version = written.apiVersion ?? "";
  const group = version.includes("/") ? knownText(groupOf(version)) : undefined;
  const candidates: readonly (TypeRef & { short?: string })[] = [...WELL_KNOWN, ...watched];
  const known = candidates.find(
    (type) =>
      [type.kind.toLowerCase(), guessPlural(type.kind), type.short].includes(kind.toLowerCase()) &&
      (group === undefined || group === groupOf(type.apiVersion)),
  );
  if (group === undefined) return known && { apiVersion: known.apiVersion, kind: known.kind };
  if (!/^[a-z\d.-]+$/.test(group) || (!known && !/^[A-Z]/.test(kind))) return undefined;
  return { apiVersion: version.replace(HOLES, "") === version ? version : `${group}/v1`, kind: known?.kind ?? kind };
}
