import { typeNameOf } from "../../src/core/checks/api-history.js";
import { podOf } from "../../src/core/checks/pods/pod-of.js";
import { crdShape } from "../../src/core/k8s/crd.js";
import {
  CLUSTER_ROLE,
  CLUSTER_ROLE_BINDING,
  CRD,
  isBuiltIn,
  isKind,
  isKnownClusterScoped,
  PVC,
  SERVICE_ACCOUNT,
} from "../../src/core/k8s/kinds.js";
import { groupKindOf, groupOf, keyOf, nameOf, type TypeRef, versionOf } from "../../src/core/k8s/object.js";
import { type Requirement, requirementsOf } from "../../src/core/k8s/pod-requirements.js";
import { isWorkload, serviceAccountNameOf } from "../../src/core/k8s/workload.js";
import { groupBy } from "../../src/core/primitives/group-by.js";
import type { Release } from "../../src/core/release/release.js";
import type { Finding, KubeObject, Ref } from "../../src/engine/index.js";

/** Something that a release needs from outside, in its emptiest form. */
export interface StandIn {
  objects: KubeObject[];
  /** The rule that reports its absence, and how a finding of that rule names it. */
  rule: string;
  names: string[];
}

function pluralOf(kind: string): string {
  return `${kind
    .toLowerCase()
    .replace(/([^aeiou])y$/, "$1ie")
    .replace(/(s|x|ch)$/, "$1e")}s`;
}

function crdFor(type: TypeRef, versions: readonly string[]): KubeObject {
  const [group, plural] = [groupOf(type.apiVersion), pluralOf(type.kind)];
  const schema = { openAPIV3Schema: { type: "object", "x-kubernetes-preserve-unknown-fields": true } };
  // Groups under k8s.io are refused without this.
  const annotations = { "api-approved.kubernetes.io": "unapproved, a stand-in" };
  return {
    ...CRD,
    metadata: { name: `${plural}.${group}`, annotations },
    spec: {
      group,
      names: { kind: type.kind, plural },
      scope: isKnownClusterScoped(type) ? "Cluster" : "Namespaced",
      versions: versions.map((name, index) => ({ name, served: true, storage: index === 0, schema })),
    },
  };
}

function forApis(objects: readonly KubeObject[], required: readonly TypeRef[]): StandIn[] {
  const shapes = objects.filter((object) => isKind(object, CRD)).map(crdShape);
  const own = new Set(shapes.map(({ kind, group }) => `${kind}.${group}`));
  const foreign = [...objects, ...required].filter((type) => !isBuiltIn(type) && !own.has(groupKindOf(type)));
  return [...groupBy(foreign, groupKindOf).values()].flatMap((types) => {
    const versions = [...new Set(types.map(({ apiVersion }) => versionOf(apiVersion)))];
    return types[0] ? { objects: [crdFor(types[0], versions)], rule: "api-missing", names: types.map(typeNameOf) } : [];
  });
}

/** Whoever provides an account provides its permissions too: a leader's lock, and reading the release's own kinds. */
function grantTo(name: string, namespace: string | undefined, release: readonly KubeObject[]): KubeObject[] {
  const metadata = { name: `stand-in:${namespace}:${name}` };
  const shapes = release.filter((object) => isKind(object, CRD)).map(crdShape);
  const rules = [
    { apiGroups: ["coordination.k8s.io"], resources: ["leases"], verbs: ["get", "create", "update"] },
    ...shapes.map(({ group, plural }) => ({
      apiGroups: [group],
      resources: [plural],
      verbs: ["get", "list", "watch"],
    })),
  ];
  const roleRef = { apiGroup: "rbac.authorization.k8s.io", kind: "ClusterRole", ...metadata };
  return [
    { ...CLUSTER_ROLE, metadata, rules },
    { ...CLUSTER_ROLE_BINDING, metadata, roleRef, subjects: [{ kind: "ServiceAccount", namespace, name }] },
  ];
}

function inputFor(
  { name, namespace, ...type }: Ref,
  keys: readonly string[],
  release: readonly KubeObject[],
): KubeObject[] {
  const object = { ...type, metadata: { name, namespace } };
  if (isKind(type, SERVICE_ACCOUNT)) return [object, ...grantTo(name, namespace, release)];
  if (!isKind(type, PVC)) return [{ ...object, data: Object.fromEntries(keys.map((key) => [key, ""])) }];
  return [{ ...object, spec: { accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "1Mi" } } } }];
}

function forPods(objects: readonly KubeObject[]): StandIn[] {
  const shipped = new Set(objects.map(keyOf));
  const needs = objects.filter(isWorkload).flatMap((workload): Pick<Requirement, "ref" | "keys">[] => {
    const account = {
      ...SERVICE_ACCOUNT,
      namespace: workload.metadata.namespace,
      name: serviceAccountNameOf(workload),
    };
    return [{ ref: account, keys: [] }, ...requirementsOf(podOf(workload))];
  });
  const outside = needs.filter(({ ref }) => !shipped.has(keyOf(ref)) && nameOf(ref) !== "serviceaccount/default");
  return [...groupBy(outside, ({ ref }) => keyOf(ref)).values()].flatMap((same) => {
    const [ref, keys] = [same[0]?.ref, same.flatMap((need) => need.keys)];
    return ref ? { objects: inputFor(ref, keys, objects), rule: "pod-refused", names: [`${nameOf(ref)} `] } : [];
  });
}

/** The APIs, and the pods' accounts, Secrets, ConfigMaps and claims, that a release uses and does not bring. */
export function standInsFor({ manifests, bundle }: Release): StandIn[] {
  const objects = manifests.map(({ object }) => object);
  return [...forApis(objects, bundle?.requiredApis ?? []), ...forPods(objects)];
}

/** Only what pawl asks for is made, so a prerequisite that it overlooks shows as a failed install. */
export function askedFor(standIns: readonly StandIn[], findings: readonly Finding[]): KubeObject[] {
  const isNamed = ({ rule, names }: StandIn): boolean =>
    findings.some((finding) => finding.rule === rule && names.some((name) => finding.message.includes(name)));
  return standIns.filter(isNamed).flatMap(({ objects }) => objects);
}
