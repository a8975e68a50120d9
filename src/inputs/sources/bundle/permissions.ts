import { CLUSTER_ROLE, CLUSTER_ROLE_BINDING, ROLE, ROLE_BINDING, SERVICE_ACCOUNT } from "../../../core/k8s/kinds.js";
import type { KubeObject, Ref } from "../../../core/k8s/object.js";
import type { ServiceAccountRef } from "../../../core/k8s/rbac.js";
import { bareObject } from "../../../core/release/ownership/labels.js";
import type { Manifest, ReleaseId } from "../../../core/release/release.js";
import type { Field } from "./field.js";
import type { Targets } from "./install-modes.js";
import { generatedName } from "./names.js";

const SEE_NAMESPACES = { apiGroups: [""], resources: ["namespaces"], verbs: ["get", "list", "watch"] };
const RULE_FIELDS = ["apiGroups", "resources", "resourceNames", "nonResourceURLs", "verbs"];

/** All the rules of one ServiceAccount, so that no name depends on the order of the CSV's items. */
interface Grant {
  account: string;
  item: Field;
  rules: Field[];
}

function grantsIn(list: Field): Grant[] {
  const grants = new Map<string, Grant>();
  for (const item of list.items()) {
    const account = item.at("serviceAccountName").text() || "default";
    const rules = item.at("rules").items();
    for (const rule of rules) for (const field of RULE_FIELDS) rule.at(field).texts();
    const earlier = grants.get(account);
    grants.set(account, { account, item: earlier?.item ?? item, rules: [...(earlier?.rules ?? []), ...rules] });
  }
  return [...grants.values()];
}

/** A RoleBinding beside a Role, or a ClusterRoleBinding for a ClusterRole. */
export function bindingOf(name: string, role: Ref, account: ServiceAccountRef): KubeObject {
  const binding = role.namespace ? { ...ROLE_BINDING, namespace: role.namespace } : CLUSTER_ROLE_BINDING;
  return {
    ...bareObject({ ...binding, name }),
    roleRef: { apiGroup: "rbac.authorization.k8s.io", kind: role.kind, name: role.name },
    subjects: [{ kind: "ServiceAccount", ...account }],
  };
}

function roleAndBinding(
  { account, item, rules }: Grant,
  role: Ref,
  releaseNamespace: string,
  added: unknown[] = [],
): Manifest[] {
  return [
    item.yields(
      { ...bareObject(role), rules: [...rules.map((rule) => rule.map()), ...added] },
      rules.map((rule, index) => [["rules", index], rule]),
    ),
    item.yields(bindingOf(role.name, role, { name: account, namespace: releaseNamespace })),
  ];
}

/** ServiceAccounts, roles and bindings. `shipped` are the accounts that the bundle has as objects of their own. */
export function permissionManifests(install: Field, id: ReleaseId, targets: Targets, shipped: string[]): Manifest[] {
  const [local, global] = [grantsIn(install.at("permissions")), grantsIn(install.at("clusterPermissions"))];
  const accounts = new Map([...global, ...local].map(({ account, item }) => [account, item]));
  // Kubernetes makes `default` in every namespace, so it is not the release's to own.
  for (const name of ["default", ...shipped]) accounts.delete(name);

  const inTargets = (grant: Grant): Manifest[] => {
    const name = generatedName(id, id.name, grant.account);
    if (targets === "all") return roleAndBinding(grant, { ...CLUSTER_ROLE, name }, id.namespace, [SEE_NAMESPACES]);
    // The operator's own namespace holds its leader-election Lease, whatever it watches.
    const namespaces = [...new Set([id.namespace, ...targets])];
    return namespaces.flatMap((namespace) => roleAndBinding(grant, { ...ROLE, namespace, name }, id.namespace));
  };
  const inCluster = (grant: Grant): Manifest[] =>
    roleAndBinding(
      grant,
      { ...CLUSTER_ROLE, name: generatedName(id, id.name, grant.account, "cluster") },
      id.namespace,
    );

  return [
    ...[...accounts].map(([name, item]) => item.yields(bareObject({ ...SERVICE_ACCOUNT, name }))),
    ...local.flatMap(inTargets),
    ...global.flatMap(inCluster),
  ];
}
