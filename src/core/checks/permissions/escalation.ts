import type { KubeObject } from "../../k8s/object.js";
import {
  FULL_AUTHORITY,
  type Grant,
  isBinding,
  isRole,
  type Permission,
  permissionsOfRole,
  permissionsOfRule,
  roleRefOf,
} from "../../k8s/rbac.js";
import { ReadError } from "../../release/cluster-reader.js";
import { lookUp, shipped } from "../neighbours.js";
import type { Upgrade } from "../rule.js";
import type { Caller } from "./caller.js";
import { Policy } from "./policy.js";

const RBAC = "rbac.authorization.k8s.io";

/** RBAC lets nobody grant what they do not hold, unless they have `exemption`. */
export interface Escalation {
  unheld: Grant[];
  exemption: Grant;
}

/** Whoever writes an aggregation rule can gather any role with it. */
function writtenBy(role: KubeObject): Permission[] {
  return role.aggregationRule ? FULL_AUTHORITY : permissionsOfRole(role);
}

async function boundBy(binding: KubeObject, upgrade: Upgrade): Promise<Permission[] | ReadError> {
  const ref = roleRefOf(binding);
  const own = shipped(ref, upgrade);
  if (own) return writtenBy(own);
  const role = await lookUp(ref, upgrade);
  if (!(role instanceof ReadError)) return role ? permissionsOfRole(role) : [];
  return new Policy([]).rulesOf(ref)?.flatMap(permissionsOfRule) ?? role;
}

/** What RBAC's escalation check has against the caller's writing this object. `role` overrules a binding's. */
export async function escalationIn(
  object: KubeObject,
  caller: Caller,
  upgrade: Upgrade,
  role?: KubeObject,
): Promise<Escalation | ReadError | undefined> {
  if (!isRole(object) && !isBinding(object)) return undefined;
  const { namespace } = object.metadata;
  const { kind, name } = isRole(object) ? { kind: object.kind, name: object.metadata.name } : roleRefOf(object);
  const permission = {
    verb: isRole(object) ? "escalate" : "bind",
    group: RBAC,
    resource: `${kind.toLowerCase()}s`,
    name,
  };
  const exemption = { permission, namespace };
  if (await caller.may(exemption)) return undefined;
  const permissions = isRole(object)
    ? writtenBy(object)
    : role
      ? permissionsOfRole(role)
      : await boundBy(object, upgrade);
  if (permissions instanceof ReadError) return permissions;
  const unheld: Grant[] = [];
  for (const each of permissions) {
    const grant = { permission: each, namespace };
    if (!(await caller.holds(grant))) unheld.push(grant);
  }
  return unheld.length > 0 ? { unheld, exemption } : undefined;
}
