import { groupKindOf, groupOf, type TypeRef } from "./object.js";

export const OLM_GROUP = "operators.coreos.com";

export const CATALOG_SOURCE: TypeRef = { apiVersion: `${OLM_GROUP}/v1alpha1`, kind: "CatalogSource" };
export const SUBSCRIPTION: TypeRef = { apiVersion: `${OLM_GROUP}/v1alpha1`, kind: "Subscription" };
export const INSTALL_PLAN: TypeRef = { apiVersion: `${OLM_GROUP}/v1alpha1`, kind: "InstallPlan" };
export const CSV: TypeRef = { apiVersion: `${OLM_GROUP}/v1alpha1`, kind: "ClusterServiceVersion" };
export const OPERATOR_GROUP: TypeRef = { apiVersion: `${OLM_GROUP}/v1`, kind: "OperatorGroup" };
export const OPERATOR_CONDITION: TypeRef = { apiVersion: `${OLM_GROUP}/v2`, kind: "OperatorCondition" };

const RBAC = "rbac.authorization.k8s.io/v1";
const ADMISSION = "admissionregistration.k8s.io/v1";

export const NAMESPACE: TypeRef = { apiVersion: "v1", kind: "Namespace" };
export const NODE: TypeRef = { apiVersion: "v1", kind: "Node" };
export const SECRET: TypeRef = { apiVersion: "v1", kind: "Secret" };
export const CONFIG_MAP: TypeRef = { apiVersion: "v1", kind: "ConfigMap" };
export const SERVICE: TypeRef = { apiVersion: "v1", kind: "Service" };
export const ENDPOINTS: TypeRef = { apiVersion: "v1", kind: "Endpoints" };
export const ENDPOINT_SLICE: TypeRef = { apiVersion: "discovery.k8s.io/v1", kind: "EndpointSlice" };
export const SERVICE_ACCOUNT: TypeRef = { apiVersion: "v1", kind: "ServiceAccount" };
export const PVC: TypeRef = { apiVersion: "v1", kind: "PersistentVolumeClaim" };
export const VOLUME: TypeRef = { apiVersion: "v1", kind: "PersistentVolume" };
export const POD: TypeRef = { apiVersion: "v1", kind: "Pod" };
export const EVENT: TypeRef = { apiVersion: "v1", kind: "Event" };
export const DEPLOYMENT: TypeRef = { apiVersion: "apps/v1", kind: "Deployment" };
export const REPLICA_SET: TypeRef = { apiVersion: "apps/v1", kind: "ReplicaSet" };
export const STATEFUL_SET: TypeRef = { apiVersion: "apps/v1", kind: "StatefulSet" };
export const DAEMON_SET: TypeRef = { apiVersion: "apps/v1", kind: "DaemonSet" };
export const JOB: TypeRef = { apiVersion: "batch/v1", kind: "Job" };
export const CRON_JOB: TypeRef = { apiVersion: "batch/v1", kind: "CronJob" };
export const ROLE: TypeRef = { apiVersion: RBAC, kind: "Role" };
export const CLUSTER_ROLE: TypeRef = { apiVersion: RBAC, kind: "ClusterRole" };
export const ROLE_BINDING: TypeRef = { apiVersion: RBAC, kind: "RoleBinding" };
export const CLUSTER_ROLE_BINDING: TypeRef = { apiVersion: RBAC, kind: "ClusterRoleBinding" };
export const CRD: TypeRef = { apiVersion: "apiextensions.k8s.io/v1", kind: "CustomResourceDefinition" };
export const API_SERVICE: TypeRef = { apiVersion: "apiregistration.k8s.io/v1", kind: "APIService" };
export const VALIDATING_WEBHOOK: TypeRef = { apiVersion: ADMISSION, kind: "ValidatingWebhookConfiguration" };
export const MUTATING_WEBHOOK: TypeRef = { apiVersion: ADMISSION, kind: "MutatingWebhookConfiguration" };
export const CLUSTER_OPERATOR: TypeRef = { apiVersion: "config.openshift.io/v1", kind: "ClusterOperator" };
export const CLUSTER_VERSION: TypeRef = { apiVersion: "config.openshift.io/v1", kind: "ClusterVersion" };
export const STORAGE_CLASS: TypeRef = { apiVersion: "storage.k8s.io/v1", kind: "StorageClass" };
export const CSI_DRIVER: TypeRef = { apiVersion: "storage.k8s.io/v1", kind: "CSIDriver" };
export const RUNTIME_CLASS: TypeRef = { apiVersion: "node.k8s.io/v1", kind: "RuntimeClass" };
export const PRIORITY_CLASS: TypeRef = { apiVersion: "scheduling.k8s.io/v1", kind: "PriorityClass" };
export const INGRESS: TypeRef = { apiVersion: "networking.k8s.io/v1", kind: "Ingress" };
export const INGRESS_CLASS: TypeRef = { apiVersion: "networking.k8s.io/v1", kind: "IngressClass" };
export const LEASE: TypeRef = { apiVersion: "coordination.k8s.io/v1", kind: "Lease" };

/** Whether `subject` is of one of these kinds, in any version. */
export function isKind(subject: TypeRef, ...kinds: readonly TypeRef[]): boolean {
  return kinds.some((type) => type.kind === subject.kind && groupOf(type.apiVersion) === groupOf(subject.apiVersion));
}

// Not every group under k8s.io is built in: Gateway API and volume snapshots are CRDs.
const BUILT_IN_GROUPS = new Set([
  "",
  "apps",
  "autoscaling",
  "batch",
  "extensions",
  "policy",
  ...[
    "admissionregistration",
    "apiextensions",
    "apiregistration",
    "authentication",
    "authorization",
    "certificates",
    "coordination",
    "discovery",
    "events",
    "flowcontrol.apiserver",
    "internal.apiserver",
    "lifecycle",
    "networking",
    "node",
    "rbac.authorization",
    "resource",
    "scheduling",
    "storage",
    "storagemigration",
  ].map((prefix) => `${prefix}.k8s.io`),
]);

export function isBuiltIn(subject: TypeRef): boolean {
  return BUILT_IN_GROUPS.has(groupOf(subject.apiVersion));
}

const CLUSTER_SCOPED = new Set(
  Object.entries({
    "": "Namespace Node PersistentVolume ComponentStatus",
    "admissionregistration.k8s.io":
      "MutatingWebhookConfiguration ValidatingWebhookConfiguration MutatingAdmissionPolicy " +
      "MutatingAdmissionPolicyBinding ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding",
    "apiextensions.k8s.io": "CustomResourceDefinition",
    "apiregistration.k8s.io": "APIService",
    "certificates.k8s.io": "CertificateSigningRequest ClusterTrustBundle",
    "flowcontrol.apiserver.k8s.io": "FlowSchema PriorityLevelConfiguration",
    "networking.k8s.io": "IngressClass IPAddress ServiceCIDR",
    "node.k8s.io": "RuntimeClass",
    policy: "PodSecurityPolicy",
    "rbac.authorization.k8s.io": "ClusterRole ClusterRoleBinding",
    "resource.k8s.io": "DeviceClass DeviceTaintRule ResourcePoolStatusRequest ResourceSlice",
    "scheduling.k8s.io": "PriorityClass",
    "storage.k8s.io": "CSIDriver CSINode StorageClass VolumeAttachment VolumeAttributesClass",
    "storagemigration.k8s.io": "StorageVersionMigration",
    "cert-manager.io": "ClusterIssuer",
    "config.openshift.io": "ClusterOperator ClusterVersion",
    "helm.openshift.io": "HelmChartRepository",
    "migration.k8s.io": "StorageVersionMigration",
    "oauth.openshift.io": "OAuthClient",
    "operator.openshift.io": "Authentication Console",
    "console.openshift.io": "ConsoleCLIDownload ConsoleLink ConsolePlugin ConsoleQuickStart ConsoleYAMLSample",
    "security.openshift.io": "SecurityContextConstraints",
  }).flatMap(([group, kinds]) => kinds.split(" ").map((kind) => (group === "" ? kind : `${kind}.${group}`))),
);

/** For when no cluster can be asked: the built-in kinds, and the add-ons that bundles often carry. */
export function isKnownClusterScoped(subject: TypeRef): boolean {
  return CLUSTER_SCOPED.has(groupKindOf(subject));
}

/** Kubernetes' own guess, for when neither discovery nor a CRD gives the plural. Right for every built-in kind. */
export function guessPlural(kind: string): string {
  const singular = kind.toLowerCase();
  if (singular === "endpoints" || singular === "securitycontextconstraints") return singular;
  if (/(?:s|x|ch|sh)$/.test(singular)) return `${singular}es`;
  return /[^aeiou]y$/.test(singular) ? `${singular.slice(0, -1)}ies` : `${singular}s`;
}
