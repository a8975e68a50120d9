import { CLUSTER_ROLE, isKind, ROLE_BINDING } from "../../k8s/kinds.js";
import { selectorMatches } from "../../k8s/label-selector.js";
import { type KubeObject, keyOf, type ObjectKey, type Ref } from "../../k8s/object.js";
import {
  type Grant,
  identityOf,
  isBinding,
  isRole,
  type Permission,
  permissionsOfRule,
  roleRefOf,
  ruleAllows,
  type ServiceAccountRef,
  serviceAccountsBoundBy,
} from "../../k8s/rbac.js";
import { groupBy } from "../../primitives/index.js";
import { type JsonObject, objectsAt } from "../../primitives/json.js";
import type { Release } from "../../release/release.js";

/** Where a permission is wanted: a namespace's name, or one of these two, which no namespace can have. */
export type Scope = string;
export const CLUSTER_WIDE: Scope = "(cluster)";
export const ANYWHERE: Scope = "(anywhere)";

export const READ_VERBS = ["get", "list", "watch"];
const ALL_VERBS = [...READ_VERBS, "create", "update", "patch", "delete", "deletecollection"];

/** Roles that every cluster has, and whose rules do not vary. */
const WELL_KNOWN = new Map<string, JsonObject[]>([
  [
    "cluster-admin",
    [
      { apiGroups: ["*"], resources: ["*"], verbs: ["*"] },
      { nonResourceURLs: ["*"], verbs: ["*"] },
    ],
  ],
  [
    "system:auth-delegator",
    [
      { apiGroups: ["authentication.k8s.io"], resources: ["tokenreviews"], verbs: ["create"] },
      { apiGroups: ["authorization.k8s.io"], resources: ["subjectaccessreviews"], verbs: ["create"] },
    ],
  ],
  [
    "extension-apiserver-authentication-reader",
    [
      {
        apiGroups: [""],
        resources: ["configmaps"],
        resourceNames: ["extension-apiserver-authentication"],
        verbs: READ_VERBS,
      },
    ],
  ],
]);

/** One role, as one binding gives it. */
export interface GrantedRole {
  role: Ref;
  /** Absent for a ClusterRoleBinding. */
  namespace?: string;
  /** Absent if the role is not known. */
  rules?: JsonObject[];
}

/** The user and groups by which a binding can name the account. */
function subjectsFor(account: ServiceAccountRef): string[] {
  const { user, groups } = identityOf(account);
  return [`User ${user}`, ...groups.map((group) => `Group ${group}`)];
}

function subjectsIn(binding: KubeObject): string[] {
  return [
    ...serviceAccountsBoundBy(binding).map((account) => `User ${identityOf(account).user}`),
    ...objectsAt(binding, "subjects").map(({ kind, name }) => `${String(kind)} ${String(name)}`),
  ];
}

export function bindsAnyOf(accounts: readonly ServiceAccountRef[]): (binding: KubeObject) => boolean {
  const subjects = new Set(accounts.flatMap(subjectsFor));
  return (binding) => subjectsIn(binding).some((subject) => subjects.has(subject));
}

/** A set of roles and bindings, read as the API server's RBAC authorizer reads them. */
export class Policy {
  readonly bindings: KubeObject[];
  readonly #roles: Map<ObjectKey, KubeObject>;
  readonly #absent: ReadonlySet<ObjectKey>;
  /** Where in `bindings` each subject is named. */
  #mentions: Map<string, { position: number }[]> | undefined;

  /** Of two objects with one identity, the later counts. `absent` are roles that are known not to exist. */
  constructor(objects: readonly KubeObject[], absent: ReadonlySet<ObjectKey> = new Set()) {
    const byKey = (items: KubeObject[]): Map<ObjectKey, KubeObject> =>
      new Map(items.map((item) => [keyOf(item), item]));
    this.bindings = [...byKey(objects.filter(isBinding)).values()];
    this.#roles = byKey(objects.filter(isRole));
    this.#absent = absent;
  }

  static of({ manifests }: Pick<Release, "manifests">): Policy {
    return new Policy(manifests.map(({ object }) => object));
  }

  rolesGrantedTo(account: ServiceAccountRef): GrantedRole[] {
    const mentions = (this.#mentions ??= groupBy(
      this.bindings.flatMap((binding, position) => subjectsIn(binding).map((subject) => ({ subject, position }))),
      ({ subject }) => subject,
    ));
    const positions = subjectsFor(account)
      .flatMap((subject) => mentions.get(subject) ?? [])
      .map(({ position }) => position);
    return [...new Set(positions)]
      .sort((a, b) => a - b)
      .map((position) => this.bindings[position] as KubeObject)
      .map((binding) => ({
        role: roleRefOf(binding),
        namespace: isKind(binding, ROLE_BINDING) ? binding.metadata.namespace : undefined,
        rules: this.rulesOf(roleRefOf(binding)),
      }));
  }

  rulesOf(ref: Ref): JsonObject[] | undefined {
    const role = this.#roles.get(keyOf(ref));
    if (role) return this.#aggregated(role, new Set());
    return this.#absent.has(keyOf(ref)) ? [] : WELL_KNOWN.get(ref.name);
  }

  #aggregated(role: KubeObject, seen: Set<KubeObject>): JsonObject[] {
    if (seen.has(role)) return [];
    seen.add(role);
    const selectors = objectsAt(role, "aggregationRule", "clusterRoleSelectors");
    if (selectors.length === 0) return objectsAt(role, "rules");
    return [...this.#roles.values()]
      .filter(
        (part) => isKind(part, CLUSTER_ROLE) && selectors.some((each) => selectorMatches(each, part.metadata.labels)),
      )
      .flatMap((part) => this.#aggregated(part, seen));
  }
}

export function reaches({ namespace }: GrantedRole, scope: Scope): boolean {
  return namespace === undefined || scope === ANYWHERE || scope === namespace;
}

export function allows(grantedRoles: readonly GrantedRole[], permission: Permission, scope: Scope): boolean {
  return grantedRoles.some(
    (granted) => reaches(granted, scope) && granted.rules?.some((rule) => ruleAllows(rule, permission)),
  );
}

export function withoutNames(grantedRoles: readonly GrantedRole[]): GrantedRole[] {
  return grantedRoles.map((granted) => ({
    ...granted,
    rules: granted.rules?.map((rule) => (rule.resourceNames ? { ...rule, resourceNames: [] } : rule)),
  }));
}

/** Like `allows`, but a rule that is limited to some names counts, where the verb can be limited so. */
export function allowsForSomeName(grantedRoles: readonly GrantedRole[], permission: Permission, scope: Scope): boolean {
  if ("url" in permission || (permission.verb === "create" && !permission.resource.includes("/"))) {
    return allows(grantedRoles, permission, scope);
  }
  return allows(withoutNames(grantedRoles), permission, scope);
}

/** A `*` verb as the verbs that it stands for in practice, so that it compares equal to their list. */
export function withVerbsSpelled(permission: Permission): Permission[] {
  if (permission.verb !== "*") return [permission];
  return ("url" in permission ? ["get"] : ALL_VERBS).map((verb) => ({ ...permission, verb }));
}

/** Each distinct permission, with the role that gives it. */
export function grantsIn(grantedRoles: readonly GrantedRole[]): (Grant & { role: Ref })[] {
  const grants = grantedRoles.flatMap(({ role, namespace, rules = [] }) =>
    rules
      .flatMap(permissionsOfRule)
      // A RoleBinding gives no URL.
      .filter((permission) => namespace === undefined || !("url" in permission))
      .map((permission) => ({ permission, namespace, role })),
  );
  return [...new Map(grants.map((grant) => [JSON.stringify([grant.permission, grant.namespace]), grant])).values()];
}
