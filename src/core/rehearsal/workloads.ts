import { isServedBy } from "../checks/webhooks/servers.js";
import { containersIn } from "../checks/workloads.js";
import { crdShape } from "../k8s/crd.js";
import { hookOf } from "../k8s/hooks.js";
import {
  CRD,
  DAEMON_SET,
  DEPLOYMENT,
  isKind,
  MUTATING_WEBHOOK,
  POD,
  REPLICA_SET,
  SERVICE,
  STATEFUL_SET,
  VALIDATING_WEBHOOK,
} from "../k8s/kinds.js";
import type { KubeObject, Ref } from "../k8s/object.js";
import { keyOf } from "../k8s/object.js";
import { writersOf } from "../k8s/operators.js";
import { isBinding, isRole, permissionsOfRole, roleRefOf, serviceAccountsBoundBy } from "../k8s/rbac.js";
import { accountOf } from "../k8s/workload.js";
import { canonicalJson } from "../primitives/index.js";
import { jsonEqual, objectAt, objectsAt, stringAt } from "../primitives/json.js";
import type { Release } from "../release/release.js";

/** The Services that a webhook configuration, or a CRD's conversion, calls. */
export function servicesCalledBy(object: KubeObject): Ref[] {
  const hooks = [...objectsAt(object, "webhooks"), objectAt(object, "spec", "conversion", "webhook")];
  if (!isKind(object, CRD, VALIDATING_WEBHOOK, MUTATING_WEBHOOK)) return [];
  return hooks.flatMap((hook) => {
    const [namespace, name] = ["namespace", "name"].map((key) => stringAt(hook, "clientConfig", "service", key));
    return name === undefined ? [] : { ...SERVICE, namespace, name };
  });
}

/** Whether a binding names the workload's account itself, and not just a group that it is in. */
export function hasOwnRoles(workload: KubeObject, objects: readonly KubeObject[]): boolean {
  const account = accountOf(workload);
  return objects
    .filter(isBinding)
    .flatMap(serviceAccountsBoundBy)
    .some((bound) => jsonEqual(bound, account));
}

/**
 * The workloads of one version without which a rehearsal means nothing: those that manage its CRDs, and those that serve
 * its webhooks. Where it has no CRD, any that has a role is taken for a controller. `related` holds the objects outside
 * the release that give it roles or call it.
 */
export function operatorsAmong(objects: readonly KubeObject[], related: readonly KubeObject[] = []): KubeObject[] {
  const all = [...related, ...objects.filter((object) => !hookOf(object))];
  const servers = objects.filter((object) => isKind(object, DEPLOYMENT, STATEFUL_SET, DAEMON_SET) && !hookOf(object));
  const crds = all.filter((object) => isKind(object, CRD)).map(crdShape);
  const withRoles = servers.filter((server) => hasOwnRoles(server, all));
  const writers = crds.length > 0 ? writersOf(crds, all).filter((writer) => withRoles.includes(writer)) : [];
  const controllers = writers.length > 0 ? writers : withRoles;
  const called = new Set(all.flatMap(servicesCalledBy).map(keyOf));
  const services = all.filter((object) => called.has(keyOf(object)));
  const chosen = servers.filter(
    (server) => controllers.includes(server) || services.some((service) => isServedBy(service, server)),
  );
  return chosen.length > 0 ? chosen : servers;
}

/** What a release does to the roles and bindings of an installation. It `narrows` them if anything is taken away. */
export type RoleChange = "none" | "widens" | "narrows";

export function roleChangeOf(
  installation: readonly KubeObject[],
  { manifests }: Pick<Release, "manifests">,
): RoleChange {
  const wanted = new Map(manifests.map(({ object }) => [keyOf(object), object]));
  const grantsIn = (object: KubeObject | undefined): Set<string> => {
    if (!object) return new Set();
    const grants = isRole(object)
      ? permissionsOfRole(object)
      : serviceAccountsBoundBy(object).map((account) => [roleRefOf(object), account]);
    return new Set(grants.map((grant) => canonicalJson(grant)));
  };
  const pairs = installation
    .filter((old) => (isRole(old) || isBinding(old)) && !hookOf(old))
    .map((old) => [grantsIn(old), grantsIn(wanted.get(keyOf(old)))] as const);
  if (pairs.some(([old, next]) => [...old].some((grant) => !next.has(grant)))) return "narrows";
  return pairs.some(([old, next]) => old.size !== next.size) ? "widens" : "none";
}

/** The workload that made a pod. A Deployment's name is that of its ReplicaSet, less the hash. */
export function workloadOfPod({ metadata }: KubeObject): Ref | undefined {
  const owner = metadata.ownerReferences?.find(({ controller }) => controller) ?? metadata.ownerReferences?.[0];
  if (!owner) return undefined;
  const { namespace, labels } = metadata;
  const suffix = `-${labels?.["pod-template-hash"]}`;
  if (isKind(owner, REPLICA_SET) && owner.name.endsWith(suffix))
    return { ...DEPLOYMENT, namespace, name: owner.name.slice(0, -suffix.length) };
  return { apiVersion: owner.apiVersion, kind: owner.kind, namespace, name: owner.name };
}

export function isPodOf(pod: KubeObject, workloads: readonly (KubeObject | Ref)[]): boolean {
  const owner = isKind(pod, POD) ? workloadOfPod(pod) : undefined;
  return owner !== undefined && workloads.some((workload) => keyOf(workload) === keyOf(owner));
}

export function imagesOf(workload: KubeObject): string[] {
  return containersIn(workload).map(({ image }) => image);
}
