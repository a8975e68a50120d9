import { CLUSTER_ROLE, isKind, ROLE, ROLE_BINDING } from "../../k8s/kinds.js";
import { type KubeObject, keyOf, nameOf, type Ref } from "../../k8s/object.js";
import { isRole, type Permission, permissionsOfRole, permissionsOfRule, ruleAllows } from "../../k8s/rbac.js";
import { formatOrigin } from "../../primitives/index.js";
import { ReadError } from "../../release/cluster-reader.js";
import type { Delegated, Delegation } from "../../release/need.js";
import { listKnown, lookUp, shipped } from "../neighbours.js";
import type { Upgrade } from "../rule.js";
import { prunedBy } from "../workloads.js";
import { ANYWHERE, CLUSTER_WIDE, Policy, type Scope } from "./policy.js";
import { type Granting, type RequiredPermission, severityOf, workScopesOf } from "./requirement.js";

/** What a cluster gives to everyone who has logged in. No manifest shows it. */
const COMMON_RULES = [
  {
    apiGroups: ["authorization.k8s.io"],
    resources: ["selfsubjectaccessreviews", "selfsubjectrulesreviews"],
    verbs: ["create"],
  },
  { apiGroups: ["authentication.k8s.io"], resources: ["selfsubjectreviews"], verbs: ["create"] },
  { nonResourceURLs: ["/api", "/api/*", "/apis", "/apis/*", "/openapi", "/openapi/*"], verbs: ["get"] },
  { nonResourceURLs: ["/healthz", "/livez", "/readyz", "/version", "/version/"], verbs: ["get"] },
];

function isCommon({ permission }: Delegated): boolean {
  return COMMON_RULES.some((rule) => ruleAllows(rule, permission));
}

/** A role such as `view` gathers the release's own ClusterRoles too, once they are applied. */
async function gatheredBy(role: KubeObject, upgrade: Upgrade): Promise<Permission[] | ReadError> {
  const parts = upgrade.facts.cluster && (await listKnown(CLUSTER_ROLE, upgrade));
  if (!parts || parts instanceof ReadError) {
    return role.metadata.uid ? permissionsOfRole(role) : (parts ?? new ReadError("it gathers the cluster's roles"));
  }
  const gone = new Set(prunedBy(upgrade).map(keyOf));
  const wanted = upgrade.release.manifests.map(({ object }) => object);
  const policy = new Policy([...parts.filter((part) => !gone.has(keyOf(part))), ...wanted]);
  return (policy.rulesOf({ ...CLUSTER_ROLE, name: role.metadata.name }) ?? []).flatMap(permissionsOfRule);
}

/** What a role that the operator does not write will hold once the upgrade is done. */
async function permissionsIn(ref: Ref, upgrade: Upgrade): Promise<Permission[] | ReadError> {
  if (ref.namespace === ANYWHERE) return new ReadError("its namespace is known only at run time");
  const role = shipped(ref, upgrade) ?? (await lookUp(ref, upgrade));
  if (role instanceof ReadError) return new Policy([]).rulesOf(ref)?.flatMap(permissionsOfRule) ?? role;
  if (!role) return new ReadError("that role does not exist yet");
  return role.aggregationRule ? gatheredBy(role, upgrade) : permissionsOfRole(role);
}

async function requirementsIn(
  scope: Scope,
  workload: KubeObject,
  delegation: Delegation,
  upgrade: Upgrade,
): Promise<RequiredPermission[]> {
  const { type, role, guard, reason, origin } = delegation;
  const exemption = {
    verb: isRole(type) ? "escalate" : "bind",
    group: "rbac.authorization.k8s.io",
    resource: `${role.kind.toLowerCase()}s`,
    ...(role.name !== undefined && { name: role.name }),
  };
  const name = role.name ?? "";
  const ref = role.kind === ROLE.kind ? { ...ROLE, namespace: scope, name } : { ...CLUSTER_ROLE, name };
  const found = delegation.isForeign ? await permissionsIn(ref, upgrade) : [];
  const granting: Granting = {
    exemption,
    anyName: role.anyName,
    isForeign: delegation.isForeign,
    what: `a ${type.kind}${delegation.isForeign ? ` to ${nameOf(ref)}` : ""}`,
    by: `${reason} (${formatOrigin(origin)})`,
  };
  const common = { workload, scope, origin, granting };
  const requirementOf = (each: Delegated): RequiredPermission => ({
    ...common,
    permission: each.permission,
    anyName: each.anyName,
    severity: severityOf(each.guard),
    guard: each.guard,
    reason: each.guard?.text ?? "",
  });
  const foreign = (found instanceof ReadError ? [] : found).map((permission) => ({ permission, guard }));
  const partial = delegation.isPartial ? "not all that it grants is known before run time" : undefined;
  const unknown = found instanceof ReadError ? found.why : partial;
  return [
    ...[...delegation.permissions, ...foreign].filter((each) => !isCommon(each)).map(requirementOf),
    ...(unknown === undefined ? [] : [{ ...requirementOf({ permission: exemption, guard }), unknown }]),
  ];
}

/** RBAC lets an operator write a role or a binding only if it holds all that this grants, in the same scope. */
export async function delegatedRequirements(
  workload: KubeObject,
  delegations: readonly Delegation[],
  upgrade: Upgrade,
): Promise<RequiredPermission[]> {
  const scopesOf = ({ type, namespace }: Delegation): Scope[] => {
    if (!isKind(type, ROLE, ROLE_BINDING)) return [CLUSTER_WIDE];
    return namespace === undefined ? workScopesOf(workload) : [namespace];
  };
  const requirements = delegations.flatMap((each) =>
    scopesOf(each).map((scope) => requirementsIn(scope, workload, each, upgrade)),
  );
  return (await Promise.all(requirements)).flat();
}
