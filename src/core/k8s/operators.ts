import { listAt, objectsAt } from "../primitives/json.js";
import type { CrdShape } from "./crd.js";
import { DAEMON_SET, DEPLOYMENT, isKind, STATEFUL_SET } from "./kinds.js";
import { type KubeObject, keyOf } from "./object.js";
import { inGroupsOf, isBinding, roleAllows, roleRefOf, serviceAccountsBoundBy } from "./rbac.js";
import { serviceAccountNameOf } from "./workload.js";

function mayWrite(role: KubeObject, { group, plural }: CrdShape): boolean {
  return [plural, `${plural}/status`].some((resource) =>
    ["create", "update", "patch"].some((verb) => roleAllows(role, { verb, group, resource })),
  );
}

/**
 * The workloads among `objects` that may write these CRDs' objects. One that is bound to a role from elsewhere counts,
 * and all but the databases do if the roles name none, since their permissions then come from elsewhere.
 */
export function writersOf(crds: readonly CrdShape[], objects: readonly KubeObject[]): KubeObject[] {
  const byKey = new Map(objects.map((object) => [keyOf(object), object]));
  const accounts = objects
    .filter(isBinding)
    .filter((binding) => {
      const role = byKey.get(keyOf(roleRefOf(binding)));
      return (
        !role ||
        role.aggregationRule !== undefined ||
        inGroupsOf(objectsAt(role, "rules"), crds).some((crd) => mayWrite(role, crd))
      );
    })
    .flatMap(serviceAccountsBoundBy);
  const workloads = objects.filter((object) => isKind(object, DEPLOYMENT, STATEFUL_SET, DAEMON_SET));
  const names = new Set(accounts.map(({ namespace, name }) => `${namespace}/${name}`));
  const writers = workloads.filter((workload) =>
    names.has(`${workload.metadata.namespace}/${serviceAccountNameOf(workload)}`),
  );
  if (writers.length > 0) return writers;
  const stateless = workloads.filter((workload) => listAt(workload, "spec", "volumeClaimTemplates").length === 0);
  return stateless.length > 0 ? stateless : workloads;
}

/** On a Deployment that pawl has scaled to nothing, with the count that it had. Any later revision starts it again. */
export const STOPPED_ANNOTATION = "pawl.dev/replicas-before-stop";

export function replicasBeforeStop({ metadata }: KubeObject): number | undefined {
  const text = metadata.annotations?.[STOPPED_ANNOTATION] ?? "";
  return /^\d+$/.test(text) ? Number(text) : undefined;
}
