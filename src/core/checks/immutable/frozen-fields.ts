import { groupKindOf, type KubeObject } from "../../k8s/object.js";
import { withoutValueAt } from "../../primitives/index.js";
import { type FieldPath, isJsonObject, objectAt, objectsAt, stringAt, valueAt } from "../../primitives/json.js";
import { normalForm } from "./normal-form.js";

/** A field that the server does not let an update change. */
export interface FrozenField {
  path: FieldPath;
  /** What the server fills in. */
  otherwise?: unknown;
  /** The cluster assigns it, so leaving it out changes nothing. */
  assigned?: boolean;
  /** It may be set once, if it is still empty. */
  setOnce?: boolean;
  /** Leaves out the parts that do not count. */
  essence?: (value: unknown) => unknown;
}

function frozen(path: string, traits: Omit<FrozenField, "path"> = {}): FrozenField {
  return { path: path.split("."), ...traits };
}

function withoutPaths(value: unknown, paths: readonly FieldPath[]): unknown {
  return paths.reduce((rest, path) => withoutValueAt(rest, path), value);
}

const JOB_LABELS = ["controller-uid", "job-name"].flatMap((name) => [name, `batch.kubernetes.io/${name}`]);
/** A Job that has never run may still be steered to other nodes. */
const STEERING: readonly FieldPath[] = [
  ["metadata"],
  ["spec", "affinity", "nodeAffinity"],
  ...["nodeSelector", "tolerations", "schedulingGates"].map((field) => ["spec", field]),
];

function failureRules(policy: unknown): unknown {
  const rules = objectsAt(policy, "rules").map((rule) => ({
    ...rule,
    onPodConditions: objectsAt(rule, "onPodConditions").map((pattern) => ({ status: "True", ...pattern })),
  }));
  return { rules };
}

const CHANGEABLE_IN_POD = ["activeDeadlineSeconds", "schedulingGates", "tolerations"];

/** Admission adds much to a live pod, so only the server can validate that. A gated pod may still be steered. */
function podFields(before: KubeObject): FrozenField[] {
  if (before.metadata.uid !== undefined) return [];
  const isGated = objectsAt(before, "spec", "schedulingGates").length > 0;
  const ignored = [...CHANGEABLE_IN_POD, ...(isGated ? ["nodeSelector", "affinity"] : [])].map((field) => [field]);
  const essence = (raw: unknown): unknown => {
    const spec = withoutPaths(normalForm({ restartPolicy: "Always", ...objectAt(raw) }, "spec"), ignored);
    // A pull policy's default follows the image, and the server keeps the first.
    const imageless = (list: string): unknown[] =>
      objectsAt(spec, list).map((container) => withoutPaths(container, [["image"], ["imagePullPolicy"]]));
    return { ...objectAt(spec), containers: imageless("containers"), initContainers: imageless("initContainers") };
  };
  return [frozen("spec", { essence })];
}

function jobFields(before: KubeObject): FrozenField[] {
  const isWaiting = valueAt(before, "spec", "suspend") === true && !valueAt(before, "status", "startTime");
  const ignored = [...JOB_LABELS.map((label) => ["metadata", "labels", label]), ...(isWaiting ? STEERING : [])];
  const isIndexed = stringAt(before, "spec", "completionMode") === "Indexed";
  return [
    frozen("spec.selector", { assigned: true }),
    frozen("spec.template", { essence: (template) => withoutPaths(template, ignored) }),
    frozen("spec.completionMode", { otherwise: "NonIndexed" }),
    // Its default depends on `parallelism`, and 1 is the only value that it ever gets.
    ...(isIndexed ? [] : [frozen("spec.completions", { otherwise: 1 })]),
    frozen("spec.backoffLimitPerIndex"),
    frozen("spec.podFailurePolicy", { essence: failureRules }),
    frozen("spec.successPolicy"),
    frozen("spec.managedBy"),
  ];
}

function claimTemplates(templates: unknown): unknown {
  return objectsAt(templates).map(({ metadata, spec }) => ({ metadata, spec }));
}

function serviceFields(before: KubeObject, after: KubeObject): FrozenField[] {
  const types = [before, after].map((service) => stringAt(service, "spec", "type"));
  return [
    ...(types.includes("ExternalName") ? [] : [frozen("spec.clusterIP", { assigned: true })]),
    ...(types.every((type) => type === "LoadBalancer") ? [frozen("spec.loadBalancerClass", { assigned: true })] : []),
  ];
}

function contentFields(before: KubeObject): FrozenField[] {
  return before.immutable === true ? [frozen("immutable"), frozen("data"), frozen("binaryData")] : [];
}

const CHANGEABLE_IN_VOLUME =
  "accessModes capacity claimRef mountOptions persistentVolumeReclaimPolicy storageClassName volumeAttributesClassName";

function volumeFields(before: KubeObject, after: KubeObject): FrozenField[] {
  const fields = Object.keys({ ...objectAt(before, "spec"), ...objectAt(after, "spec") });
  // What is left is its source. A CSI source may still gain the Secret for expansion.
  const essence = (source: unknown): unknown => withoutValueAt(source, ["controllerExpandSecretRef"]);
  return fields
    .filter((field) => !CHANGEABLE_IN_VOLUME.split(" ").includes(field))
    .map((field) => {
      if (field === "volumeMode") return frozen("spec.volumeMode", { otherwise: "Filesystem" });
      return { path: ["spec", field], essence, setOnce: field === "nodeAffinity" };
    });
}

const selector = (): FrozenField[] => [frozen("spec.selector", { assigned: true })];
const roleRef = (): FrozenField[] => [
  frozen("roleRef", { essence: (ref) => (isJsonObject(ref) ? { kind: ref.kind, name: ref.name } : ref) }),
];

const BY_KIND: Readonly<Record<string, (before: KubeObject, after: KubeObject) => FrozenField[]>> = {
  "Deployment.apps": selector,
  "DaemonSet.apps": selector,
  "ReplicaSet.apps": selector,
  "StatefulSet.apps": () => [
    ...selector(),
    frozen("spec.serviceName"),
    frozen("spec.podManagementPolicy", { otherwise: "OrderedReady" }),
    frozen("spec.volumeClaimTemplates", { essence: claimTemplates }),
  ],
  "Job.batch": jobFields,
  Pod: podFields,
  "RoleBinding.rbac.authorization.k8s.io": roleRef,
  "ClusterRoleBinding.rbac.authorization.k8s.io": roleRef,
  Service: serviceFields,
  Secret: (before) => [frozen("type", { otherwise: "Opaque" }), ...contentFields(before)],
  ConfigMap: contentFields,
  PersistentVolumeClaim: () => [
    frozen("spec.accessModes"),
    frozen("spec.selector"),
    frozen("spec.volumeMode", { otherwise: "Filesystem" }),
    frozen("spec.storageClassName", { assigned: true }),
    frozen("spec.volumeName", { assigned: true, setOnce: true }),
    frozen("spec.dataSource", { assigned: true }),
  ],
  PersistentVolume: volumeFields,
  "CustomResourceDefinition.apiextensions.k8s.io": () => [
    frozen("spec.scope", { otherwise: "Namespaced" }),
    frozen("spec.names.kind"),
  ],
  "PriorityClass.scheduling.k8s.io": () => [
    frozen("value", { otherwise: 0 }),
    frozen("preemptionPolicy", { otherwise: "PreemptLowerPriority" }),
  ],
  "StorageClass.storage.k8s.io": () => [
    frozen("provisioner"),
    frozen("parameters"),
    frozen("reclaimPolicy", { otherwise: "Delete" }),
    frozen("volumeBindingMode", { otherwise: "Immediate" }),
  ],
  "CSIDriver.storage.k8s.io": () => [
    frozen("spec.attachRequired", { otherwise: true }),
    frozen("spec.volumeLifecycleModes", { otherwise: ["Persistent"] }),
  ],
  "IngressClass.networking.k8s.io": () => [frozen("spec.controller")],
  "RuntimeClass.node.k8s.io": () => [frozen("handler")],
};

export function frozenFieldsOf(before: KubeObject, after: KubeObject): FrozenField[] {
  const kind = groupKindOf(after);
  return (Object.hasOwn(BY_KIND, kind) && BY_KIND[kind]?.(before, after)) || [];
}
