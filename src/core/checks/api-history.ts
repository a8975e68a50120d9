import { isBefore, NEWEST_KUBE_VERSION } from "../k8s/kube-version.js";
import type { TypeRef } from "../k8s/object.js";
import type { Facts } from "../release/facts.js";

const ADMISSION = "admissionregistration.k8s.io";
const CERTIFICATES = "certificates.k8s.io";
const FLOW = "flowcontrol.apiserver.k8s.io";
const RBAC = "rbac.authorization.k8s.io";
const RESOURCE = "resource.k8s.io";

/**
 * API version, kinds (`*` is all), the first Kubernetes version without them, and what replaces them. From Kubernetes'
 * deprecation guide and, for APIs that were never on by default, from k8s.io/api: each type's `APILifecycleRemoved`, or
 * the tag at which the type is gone.
 */
const REMOVALS: readonly (readonly [string, string, string, string?])[] = [
  ["extensions/v1beta1", "DaemonSet Deployment ReplicaSet", "1.16", "apps/v1"],
  ["extensions/v1beta1", "NetworkPolicy", "1.16", "networking.k8s.io/v1"],
  ["extensions/v1beta1", "PodSecurityPolicy", "1.16"],
  ["apps/v1beta1", "*", "1.16", "apps/v1"],
  ["apps/v1beta2", "*", "1.16", "apps/v1"],
  ["settings.k8s.io/v1alpha1", "*", "1.20"],
  ["batch/v2alpha1", "*", "1.21", "batch/v1"],
  ["extensions/v1beta1", "Ingress", "1.22", "networking.k8s.io/v1"],
  ["networking.k8s.io/v1beta1", "Ingress IngressClass", "1.22", "networking.k8s.io/v1"],
  [`${ADMISSION}/v1beta1`, "MutatingWebhookConfiguration ValidatingWebhookConfiguration", "1.22", `${ADMISSION}/v1`],
  ["apiextensions.k8s.io/v1beta1", "*", "1.22", "apiextensions.k8s.io/v1"],
  ["apiregistration.k8s.io/v1beta1", "*", "1.22", "apiregistration.k8s.io/v1"],
  ["authentication.k8s.io/v1beta1", "TokenReview", "1.22", "authentication.k8s.io/v1"],
  ["authorization.k8s.io/v1beta1", "*", "1.22", "authorization.k8s.io/v1"],
  ["certificates.k8s.io/v1beta1", "CertificateSigningRequest", "1.22", "certificates.k8s.io/v1"],
  ["coordination.k8s.io/v1beta1", "Lease", "1.22", "coordination.k8s.io/v1"],
  [`${RBAC}/v1alpha1`, "*", "1.22", `${RBAC}/v1`],
  [`${RBAC}/v1beta1`, "*", "1.22", `${RBAC}/v1`],
  ["scheduling.k8s.io/v1alpha1", "PriorityClass", "1.22", "scheduling.k8s.io/v1"],
  ["scheduling.k8s.io/v1beta1", "PriorityClass", "1.22", "scheduling.k8s.io/v1"],
  ["storage.k8s.io/v1beta1", "CSIDriver CSINode StorageClass VolumeAttachment", "1.22", "storage.k8s.io/v1"],
  ["autoscaling/v2beta1", "*", "1.25", "autoscaling/v2"],
  ["batch/v1beta1", "*", "1.25", "batch/v1"],
  ["discovery.k8s.io/v1beta1", "*", "1.25", "discovery.k8s.io/v1"],
  ["events.k8s.io/v1beta1", "*", "1.25", "events.k8s.io/v1"],
  ["node.k8s.io/v1beta1", "*", "1.25", "node.k8s.io/v1"],
  ["policy/v1beta1", "PodDisruptionBudget", "1.25", "policy/v1"],
  ["policy/v1beta1", "PodSecurityPolicy", "1.25"],
  ["autoscaling/v2beta2", "*", "1.26", "autoscaling/v2"],
  [`${FLOW}/v1beta1`, "*", "1.26", `${FLOW}/v1`],
  ["storage.k8s.io/v1beta1", "CSIStorageCapacity", "1.27", "storage.k8s.io/v1"],
  [`${RESOURCE}/v1alpha1`, "*", "1.27"],
  [`${FLOW}/v1beta2`, "*", "1.29", `${FLOW}/v1`],
  ["networking.k8s.io/v1alpha1", "ClusterCIDR", "1.29"],
  [`${RESOURCE}/v1alpha2`, "*", "1.31"],
  ["authentication.k8s.io/v1alpha1", "SelfSubjectReview", "1.32", "authentication.k8s.io/v1"],
  ["coordination.k8s.io/v1alpha1", "LeaseCandidate", "1.32", "coordination.k8s.io/v1beta1"],
  [`${RESOURCE}/v1alpha3`, "PodSchedulingContext", "1.32"],
  [`${FLOW}/v1beta3`, "*", "1.32", `${FLOW}/v1`],
  [`${ADMISSION}/v1alpha1`, "ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding", "1.32", `${ADMISSION}/v1`],
  ["authentication.k8s.io/v1beta1", "SelfSubjectReview", "1.33", "authentication.k8s.io/v1"],
  [`${ADMISSION}/v1beta1`, "ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding", "1.34", `${ADMISSION}/v1`],
  ["networking.k8s.io/v1alpha1", "IPAddress ServiceCIDR", "1.34", "networking.k8s.io/v1"],
  [`${RESOURCE}/v1alpha3`, "DeviceClass ResourceClaim ResourceClaimTemplate ResourceSlice", "1.34", `${RESOURCE}/v1`],
  [`${CERTIFICATES}/v1alpha1`, "PodCertificateRequest", "1.35", `${CERTIFICATES}/v1beta1`],
  ["storage.k8s.io/v1alpha1", "VolumeAttributesClass", "1.35", "storage.k8s.io/v1"],
  ["storagemigration.k8s.io/v1alpha1", "*", "1.35", "storagemigration.k8s.io/v1beta1"],
  ["scheduling.k8s.io/v1alpha1", "Workload", "1.36"],
  [`${CERTIFICATES}/v1alpha1`, "ClusterTrustBundle", "1.37", `${CERTIFICATES}/v1`],
  ["networking.k8s.io/v1beta1", "IPAddress ServiceCIDR", "1.37", "networking.k8s.io/v1"],
  ["scheduling.k8s.io/v1alpha2", "*", "1.37", "scheduling.k8s.io/v1beta1"],
  ["storage.k8s.io/v1beta1", "VolumeAttributesClass", "1.37", "storage.k8s.io/v1"],
];

/** API version, kinds, and the first Kubernetes version with them. */
const ARRIVALS: readonly (readonly [string, string, string])[] = [
  [`${ADMISSION}/v1`, "MutatingWebhookConfiguration ValidatingWebhookConfiguration", "1.16"],
  ["apiextensions.k8s.io/v1", "*", "1.16"],
  ["storage.k8s.io/v1", "CSIDriver", "1.18"],
  ["networking.k8s.io/v1", "Ingress IngressClass", "1.19"],
  ["node.k8s.io/v1", "*", "1.20"],
  ["batch/v1", "CronJob", "1.21"],
  ["discovery.k8s.io/v1", "*", "1.21"],
  ["policy/v1", "PodDisruptionBudget", "1.21"],
  ["autoscaling/v2", "*", "1.23"],
  [`${FLOW}/v1`, "*", "1.29"],
  [`${ADMISSION}/v1`, "ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding", "1.30"],
  ["networking.k8s.io/v1", "IPAddress ServiceCIDR", "1.33"],
  [`${RESOURCE}/v1`, "DeviceClass ResourceClaim ResourceClaimTemplate ResourceSlice", "1.34"],
  ["storage.k8s.io/v1", "VolumeAttributesClass", "1.34"],
  [`${ADMISSION}/v1`, "MutatingAdmissionPolicy MutatingAdmissionPolicyBinding", "1.36"],
  [`${CERTIFICATES}/v1`, "ClusterTrustBundle PodCertificateRequest", "1.37"],
  [`${RESOURCE}/v1`, "DeviceTaintRule", "1.37"],
  ["storagemigration.k8s.io/v1", "*", "1.37"],
];

/** All the kinds of the APIs that manifests use most. None of these has gained one for years. */
const KINDS: Readonly<Record<string, string>> = {
  v1:
    "Binding ComponentStatus ConfigMap Endpoints Event LimitRange Namespace Node PersistentVolume PersistentVolumeClaim " +
    "Pod PodTemplate ReplicationController ResourceQuota Secret Service ServiceAccount",
  "apps/v1": "ControllerRevision DaemonSet Deployment ReplicaSet StatefulSet",
  "autoscaling/v2": "HorizontalPodAutoscaler",
  "batch/v1": "CronJob Job",
  "policy/v1": "Eviction PodDisruptionBudget",
  [`${RBAC}/v1`]: "ClusterRole ClusterRoleBinding Role RoleBinding",
};

/** Present if this API is known to have no such kind, with the type that was probably meant. */
export function misspellingOf({ apiVersion, kind }: TypeRef): { meant?: TypeRef } | undefined {
  if (!Object.hasOwn(KINDS, apiVersion) || KINDS[apiVersion]?.split(" ").includes(kind)) return undefined;
  const types = Object.entries(KINDS).flatMap(([api, kinds]) =>
    kinds.split(" ").map((each) => ({ apiVersion: api, kind: each })),
  );
  return { meant: types.find((type) => type.kind.toLowerCase() === kind.toLowerCase()) };
}

function covers([apiVersion, kinds]: readonly [string, string, ...unknown[]], type: TypeRef): boolean {
  return apiVersion === type.apiVersion && (kinds === "*" || kinds.split(" ").includes(type.kind));
}

export function targetVersion(facts: Pick<Facts, "kubeVersion">): string {
  return facts.kubeVersion ?? NEWEST_KUBE_VERSION;
}

/** When this type left Kubernetes, if the target version is without it. */
export function removalOf(
  type: TypeRef,
  facts: Pick<Facts, "kubeVersion">,
): { since: string; successor?: string } | undefined {
  const [, , since, successor] = REMOVALS.find((row) => covers(row, type)) ?? [];
  return since && !isBefore(targetVersion(facts), since) ? { since, successor } : undefined;
}

/** When this type comes to Kubernetes, if that is after the target version. */
export function arrivalOf(type: TypeRef, facts: Facts): string | undefined {
  const since = ARRIVALS.find((row) => covers(row, type))?.[2];
  return since && isBefore(targetVersion(facts), since) ? since : undefined;
}

export function typeNameOf({ apiVersion, kind }: TypeRef): string {
  return `${apiVersion} ${kind}`;
}
