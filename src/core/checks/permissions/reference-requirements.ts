import { type KubeObject, keyOf } from "../../k8s/object.js";
import { type Permission, ruleAllows } from "../../k8s/rbac.js";
import { accountOf } from "../../k8s/workload.js";
import { formatOrigin } from "../../primitives/index.js";
import { jsonEqual, objectsAt } from "../../primitives/json.js";
import { originOf, type Release } from "../../release/release.js";
import type { Upgrade } from "../rule.js";
import { mainContainersIn, programOf, runsSameProgram, serversOf, tagVersionOf } from "../workloads.js";
import { ANYWHERE, CLUSTER_WIDE, grantsIn, Policy, type Scope, withVerbsSpelled } from "./policy.js";
import { type RequiredPermission, watchedBy, workScopesOf } from "./requirement.js";
import { crdsOf, isExpectedGroup } from "./resources.js";

/** The reference's workload that does the same job. A kustomization may have renamed it, or mirrored its image. */
export function counterpartIn(reference: Release, workload: KubeObject): KubeObject | undefined {
  const { name } = workload.metadata;
  const servers = serversOf(reference).map(({ object }) => object);
  const alike = servers.filter((other) => runsSameProgram(other, workload));
  const containers = (object: KubeObject): string[] => mainContainersIn(object).map((container) => container.name);
  const only = (items: KubeObject[]): KubeObject | undefined => (items.length === 1 ? items[0] : undefined);
  return (
    servers.find((other) => other.metadata.name === name) ??
    only(alike) ??
    only(alike.filter((other) => name.includes(other.metadata.name))) ??
    only(alike.filter((other) => jsonEqual(containers(other), containers(workload))))
  );
}

/** The counterpart's image, if its tag shows it to be of another minor version. */
export function otherVersionIn(counterpart: KubeObject, workload: KubeObject): string | undefined {
  return mainContainersIn(counterpart).find(({ image }) =>
    mainContainersIn(workload).some((own) => {
      const [theirs, ours] = [tagVersionOf(image), tagVersionOf(own.image)];
      return programOf(own.image) === programOf(image) && theirs && ours && !jsonEqual(theirs, ours);
    }),
  )?.image;
}

/** A `*` for the resources of the operator's own group stands for its CRDs. */
function spelledOut(permission: Permission, reference: Release): Permission[] {
  if ("url" in permission || permission.resource !== "*") return withVerbsSpelled(permission);
  const own = crdsOf(reference).filter(({ group }) => group === permission.group);
  const targets = own.length > 0 ? own.map(({ plural }) => ({ ...permission, resource: plural })) : [permission];
  return targets.flatMap(withVerbsSpelled);
}

/** Why the operator may do without a grant of the reference. */
function uncertaintyAbout(permission: Permission, reference: Release, upgrade: Upgrade): string | undefined {
  if ("url" in permission) return "it may not use it";
  const { group, resource, name } = permission;
  if (group === "*" || resource === "*") return "it may use less than the wildcard";
  if (name !== undefined) return "the name may differ here";
  if (isExpectedGroup(group, reference, upgrade)) return undefined;
  return `it matters only where ${group} is served`;
}

/** What the upstream release grants to the workload's counterpart. */
export function referenceRequirements(
  workload: KubeObject,
  counterpart: KubeObject,
  reference: Release,
  upgrade: Upgrade,
): RequiredPermission[] {
  const otherVersion = otherVersionIn(counterpart, workload);
  // An operator that was confined to some namespaces needs there what upstream grants everywhere.
  const isConfined = Array.isArray(watchedBy(workload)) && !Array.isArray(watchedBy(counterpart));
  const scopesOf = (namespace: string | undefined): Scope[] => {
    if (namespace === undefined) return isConfined ? workScopesOf(workload) : [CLUSTER_WIDE];
    if (namespace === counterpart.metadata.namespace) return [workload.metadata.namespace ?? ANYWHERE];
    const watched = watchedBy(counterpart);
    return Array.isArray(watched) && watched.includes(namespace) ? workScopesOf(workload) : [namespace];
  };
  const roles = new Map(reference.manifests.map((manifest) => [keyOf(manifest.object), manifest]));
  return grantsIn(Policy.of(reference).rolesGrantedTo(accountOf(counterpart))).flatMap(
    ({ permission: granted, namespace, role }) => {
      const manifest = roles.get(keyOf(role));
      if (!manifest) return [];
      const index = objectsAt(manifest.object, "rules").findIndex((rule) => ruleAllows(rule, granted));
      const origin = originOf(manifest, index === -1 ? [] : ["rules", index]);
      return spelledOut(granted, reference).flatMap((permission) => {
        const uncertainty = otherVersion
          ? `the reference runs another version, ${otherVersion}`
          : uncertaintyAbout(permission, reference, upgrade);
        const reason = `the reference grants it (${formatOrigin(origin)})${uncertainty ? `, though ${uncertainty}` : ""}`;
        return scopesOf(namespace).map(
          (scope): RequiredPermission => ({
            workload,
            permission,
            scope,
            severity: uncertainty ? "warning" : "error",
            reason,
            origin,
          }),
        );
      });
    },
  );
}
