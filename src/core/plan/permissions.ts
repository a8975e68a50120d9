import { isKind, ROLE_BINDING, SERVICE_ACCOUNT } from "../k8s/kinds.js";
import { type KubeObject, keyOf } from "../k8s/object.js";
import {
  isBinding,
  isRole,
  permissionsOfRole,
  permissionsOfRule,
  roleAllows,
  roleRefOf,
  type ServiceAccountRef,
  serviceAccountsBoundBy,
} from "../k8s/rbac.js";
import { groupBy } from "../primitives/index.js";
import { objectsAt } from "../primitives/json.js";
import type { Facts } from "../release/facts.js";
import type { Probe, Task } from "../release/step.js";

function subjectKey(subject: Record<string, unknown>, binding: KubeObject): string {
  const releaseNamespace = subject.kind === "ServiceAccount" ? subject.namespace || binding.metadata.namespace : "";
  return JSON.stringify([subject.kind, releaseNamespace, subject.name]);
}

/** The rules or subjects that the new version drops, and that the old one may need for as long as it runs. */
export function retainedGrants(
  wanted: KubeObject,
  live: KubeObject,
): { field: "rules" | "subjects"; retained: unknown[] } | undefined {
  if (isRole(wanted) && wanted.aggregationRule === undefined && live.aggregationRule === undefined) {
    const retained = objectsAt(live, "rules").filter((rule) =>
      permissionsOfRule(rule).some((permission) => !roleAllows(wanted, permission)),
    );
    return retained.length > 0 ? { field: "rules", retained } : undefined;
  }
  if (!isBinding(wanted)) return undefined;
  const staying = new Set(objectsAt(wanted, "subjects").map((subject) => subjectKey(subject, wanted)));
  const retained = objectsAt(live, "subjects").filter((subject) => !staying.has(subjectKey(subject, live)));
  return retained.length > 0 ? { field: "subjects", retained } : undefined;
}

function isBoundAlready(binding: KubeObject, account: ServiceAccountRef, facts: Facts): boolean {
  const live = facts.live.get(keyOf(binding));
  if (!live || keyOf(roleRefOf(live)) !== keyOf(roleRefOf(binding))) return false;
  return serviceAccountsBoundBy(live).some(
    ({ namespace, name }) => namespace === account.namespace && name === account.name,
  );
}

/** A role takes effect as a whole, so its first and last new permissions stand for the rest. */
function probesOf(binding: KubeObject, role: KubeObject, account: ServiceAccountRef, facts: Facts): Probe[] {
  const before = isBoundAlready(binding, account, facts) ? facts.live.get(keyOf(role)) : undefined;
  const namespace = isKind(binding, ROLE_BINDING) ? binding.metadata.namespace : undefined;
  const gained = permissionsOfRole(role).filter(
    (permission) => !(namespace && "url" in permission) && !(before && roleAllows(before, permission)),
  );
  return gained
    .filter((_, index) => index === 0 || index === gained.length - 1)
    .map((permission) => ({ permission, namespace, through: [keyOf(role), keyOf(binding)] }));
}

/**
 * The authorizer learns of roles and bindings a moment after they are stored, and an operator that starts in that
 * moment may crash. These tasks wait for what `arriving` adds to the `earlier` objects.
 */
export function confirmationTasks(
  arriving: readonly KubeObject[],
  earlier: readonly KubeObject[],
  facts: Facts,
): Task[] {
  const changing = new Set(arriving.map(keyOf).filter((key) => !facts.upToDate.has(key)));
  const applied = [...earlier, ...arriving];
  const roles = new Map(applied.filter(isRole).map((role) => [keyOf(role), role]));
  const grants = applied.filter(isBinding).flatMap((binding) => {
    const role = roles.get(keyOf(roleRefOf(binding)));
    if (!role || role.aggregationRule || ![role, binding].some((object) => changing.has(keyOf(object)))) return [];
    return serviceAccountsBoundBy(binding).flatMap((account) =>
      probesOf(binding, role, account, facts).map((grant) => ({ account: { ...SERVICE_ACCOUNT, ...account }, grant })),
    );
  });
  return [...groupBy(grants, ({ account }) => keyOf(account)).values()].map((group) => ({
    action: "confirm-permissions",
    object: group[0].account,
    grants: group.map(({ grant }) => grant),
  }));
}
