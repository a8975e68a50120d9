import { CLUSTER_ROLE, CLUSTER_ROLE_BINDING, ROLE, ROLE_BINDING, SERVICE_ACCOUNT } from "../../core/k8s/kinds.js";
import { groupOf, type KubeObject } from "../../core/k8s/object.js";

type UsualVerb = "get" | "list" | "watch" | "create" | "update" | "patch" | "delete" | "deletecollection";
export type Verb = UsualVerb | "bind" | "escalate" | "impersonate" | "use" | "approve" | "sign" | "*";

/** RBAC's PolicyRule. */
export interface Rule {
  apiGroups: readonly string[];
  resources: readonly string[];
  verbs: readonly Verb[];
  resourceNames?: readonly string[];
}

export interface Permissions {
  /** Needed in each namespace that the operator serves. */
  watched?: readonly Rule[];
  /** Needed only in the namespace where it runs. */
  home?: readonly Rule[];
  cluster?: readonly Rule[];
}

/** Where an operator runs, and which namespaces it serves: its own unless given. */
export interface Placement {
  namespace: string;
  watch?: readonly string[] | "all";
}

/** Rules for one namespace, or for the whole cluster. */
export interface Grant {
  namespace: string | undefined;
  rules: Rule[];
}

/** What an informer needs, with `get`. */
export const READ: readonly Verb[] = ["get", "list", "watch"];
/** What a server-side apply needs. */
export const APPLY: readonly Verb[] = ["create", "patch"];

/** `allow(READ, "apps", "deployments")`. The core group is `""`. */
export function allow(verbs: readonly Verb[], group: string, ...resources: string[]): Rule {
  return { apiGroups: [group], resources, verbs: [...new Set(verbs)] };
}

/** RBAC cannot limit `create` by name. */
export function leaseRules(name: string): Rule[] {
  const group = "coordination.k8s.io";
  return [allow(["create"], group, "leases"), { ...allow(["get", "update"], group, "leases"), resourceNames: [name] }];
}

/** Undefined for all. */
export function watchedNamespaces({ namespace, watch = [namespace] }: Placement): string[] | undefined {
  return watch === "all" ? undefined : [...new Set(watch)];
}

/** Where each rule applies. The roles and the check at start-up both come from this. */
export function grantsOf({ watched = [], home = [], cluster = [] }: Permissions, placement: Placement): Grant[] {
  const served: (string | undefined)[] = watchedNamespaces(placement) ?? [undefined];
  return [...new Set([placement.namespace, ...served, undefined])]
    .map((namespace) => ({
      namespace,
      rules: [
        ...(served.includes(namespace) ? watched : []),
        ...(namespace === placement.namespace ? home : []),
        ...(namespace === undefined ? cluster : []),
      ],
    }))
    .filter(({ rules }) => rules.length > 0);
}

/** The ServiceAccount `name`, and the roles and bindings that give it these permissions and no others. */
export function rbacObjects(name: string, permissions: Permissions, placement: Placement): KubeObject[] {
  const account = { name, namespace: placement.namespace };
  const roles = grantsOf(permissions, placement).flatMap(({ namespace, rules }) => {
    const [role, binding] = namespace === undefined ? [CLUSTER_ROLE, CLUSTER_ROLE_BINDING] : [ROLE, ROLE_BINDING];
    // Outside its own namespace, a name must differ from that of another copy's role.
    const roleName = namespace === account.namespace ? name : `${name}-${account.namespace}`;
    const metadata = { name: roleName, ...(namespace !== undefined && { namespace }) };
    const roleRef = { apiGroup: groupOf(role.apiVersion), kind: role.kind, name: roleName };
    return [
      { ...role, metadata, rules },
      { ...binding, metadata, roleRef, subjects: [{ kind: SERVICE_ACCOUNT.kind, ...account }] },
    ];
  });
  return [{ ...SERVICE_ACCOUNT, metadata: account }, ...roles];
}
