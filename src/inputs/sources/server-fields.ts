import { crdShape } from "../../core/k8s/crd.js";
import { CLUSTER_ROLE, CRD, isBuiltIn, isKind, JOB, PVC, SECRET, SERVICE, VOLUME } from "../../core/k8s/kinds.js";
import { groupKindOf, groupOf, type KubeObject, versionOf } from "../../core/k8s/object.js";
import { podTemplatePath } from "../../core/k8s/workload.js";
import { withoutValueAt } from "../../core/primitives/index.js";
import {
  booleanAt,
  type FieldPath,
  objectAt,
  objectsAt,
  stringAt,
  stringsAt,
  valueAt,
} from "../../core/primitives/json.js";
import { type ClusterReader, ifAllowed } from "../../core/release/cluster-reader.js";

const SERVER_METADATA = [
  "uid",
  "resourceVersion",
  "creationTimestamp",
  "deletionTimestamp",
  "deletionGracePeriodSeconds",
  "generation",
  "managedFields",
  "selfLink",
];
const LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration";
const CONTROLLER_ANNOTATIONS = [
  "deployment.kubernetes.io/revision",
  "deprecated.daemonset.template.generation",
  "pv.kubernetes.io/bind-completed",
  "pv.kubernetes.io/bound-by-controller",
  "volume.kubernetes.io/selected-node",
  "kubernetes.io/service-account.uid",
];
const JOB_UID_LABELS = ["controller-uid", "batch.kubernetes.io/controller-uid"];

export function isDumped({ metadata }: KubeObject): boolean {
  return Boolean(metadata.uid || metadata.resourceVersion);
}

/** What one cluster allotted to the object, and another would refuse or misread. */
function allottedPaths(object: KubeObject): FieldPath[] {
  if (isKind(object, SERVICE) && stringAt(object, "spec", "clusterIP") !== "None") {
    return [
      ["spec", "clusterIP"],
      ["spec", "clusterIPs"],
      ["spec", "healthCheckNodePort"],
    ];
  }
  if (isKind(object, JOB) && !booleanAt(object, "spec", "manualSelector")) {
    const labels = [
      ["metadata", "labels"],
      ["spec", "template", "metadata", "labels"],
    ];
    return [["spec", "selector"], ...labels.flatMap((path) => JOB_UID_LABELS.map((label) => [...path, label]))];
  }
  if (isKind(object, PVC) && object.metadata.annotations?.["pv.kubernetes.io/bound-by-controller"]) {
    return [["spec", "volumeName"]];
  }
  if (isKind(object, SECRET) && object.type === "kubernetes.io/service-account-token")
    return ["token", "ca.crt", "namespace"].map((key) => ["data", key]);
  if (isKind(object, VOLUME))
    return [
      ["spec", "claimRef", "uid"],
      ["spec", "claimRef", "resourceVersion"],
    ];
  return isKind(object, CLUSTER_ROLE) && objectAt(object, "aggregationRule") ? [["rules"]] : [];
}

function dumpedPaths(object: KubeObject): FieldPath[] {
  const finalizers = stringsAt(object.metadata, "finalizers");
  return [
    // An owner's UID means nothing elsewhere: the garbage collector would delete the object.
    ["metadata", "ownerReferences"],
    ...(finalizers.every((name) => name.startsWith("kubernetes.io/")) ? [["metadata", "finalizers"]] : []),
    ...CONTROLLER_ANNOTATIONS.map((annotation) => ["metadata", "annotations", annotation]),
    ...allottedPaths(object),
  ];
}

/** Without what a server writes, except `status`: see `statusRule`. */
export function withoutServerFields(object: KubeObject): KubeObject {
  const template = podTemplatePath(object);
  const paths: FieldPath[] = [
    ...SERVER_METADATA.map((field) => ["metadata", field]),
    ["metadata", "annotations", LAST_APPLIED],
    ...(template ? [[...template, "metadata", "creationTimestamp"]] : []),
    ...(isDumped(object) ? dumpedPaths(object) : []),
  ];
  const stripped = paths.filter((path) => valueAt(object, ...path) !== undefined).reduce(withoutValueAt, object);
  const emptied = ["labels", "annotations"].filter(
    (field) => Object.keys(stripped.metadata[field] ?? [0]).length === 0,
  );
  return emptied.reduce((result, field) => withoutValueAt(result, ["metadata", field]), stripped);
}

/**
 * Tells whether an object's `status` is its author's to write, which it is only for a custom kind with no status
 * subresource. Where neither the source nor the cluster shows the CRD, a status written by hand stays and a dumped one goes.
 */
export async function statusRule(
  objects: readonly KubeObject[],
  cluster: ClusterReader | undefined,
): Promise<(object: KubeObject) => boolean> {
  const shapes = objects.filter((object) => isKind(object, CRD)).map(crdShape);
  const byKind = new Map(shapes.map((shape) => [`${shape.kind}.${shape.group}`, shape]));
  const unsure = objects.filter((object) => object.status !== undefined && !isBuiltIn(object));
  for (const [groupKind, object] of new Map(unsure.map((each) => [groupKindOf(each), each]))) {
    const plural = byKind.has(groupKind) ? undefined : cluster?.apis?.findAnyVersion(object)?.plural;
    const live = plural && ifAllowed(await cluster?.get({ ...CRD, name: `${plural}.${groupOf(object.apiVersion)}` }));
    if (live) byKind.set(groupKind, crdShape(live));
  }
  return (object) => {
    if (isBuiltIn(object) || object.status === null) return false;
    const versions = byKind.get(groupKindOf(object))?.versions;
    const version = versions?.find(({ name }) => name === versionOf(object.apiVersion));
    return version ? !version.hasStatusSubresource : !isDumped(object);
  };
}

/** The object among `byUid` whose controller made this one, as a Deployment makes a ReplicaSet. */
export function makerOf(object: KubeObject, byUid: ReadonlyMap<string, KubeObject>): KubeObject | undefined {
  const controller = objectsAt(object.metadata, "ownerReferences").find((owner) => owner.controller === true);
  const uid = stringAt(controller, "uid");
  return uid ? byUid.get(uid) : undefined;
}
