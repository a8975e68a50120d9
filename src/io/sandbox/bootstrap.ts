import { CLUSTER_ROLE, CONFIG_MAP, ROLE, ROLE_BINDING, SERVICE_ACCOUNT } from "../../core/k8s/kinds.js";
import { selectorMatches } from "../../core/k8s/label-selector.js";
import type { KubeObject } from "../../core/k8s/object.js";
import { permissionsOfRole, roleAllows } from "../../core/k8s/rbac.js";
import { SANDBOX_MARKER } from "../../core/k8s/sandbox-marker.js";
import { objectsAt } from "../../core/primitives/json.js";
import type { Cluster } from "../kube/cluster.js";

const RBAC_GROUP = "rbac.authorization.k8s.io";

/** The marker, and every authenticated user's right to read it. */
export function markerObjects(): KubeObject[] {
  const metadata = { name: SANDBOX_MARKER.name, namespace: SANDBOX_MARKER.namespace };
  return [
    { ...CONFIG_MAP, metadata, data: { notice: "This cluster is a pawl sandbox. No container runs in it." } },
    {
      ...ROLE,
      metadata,
      rules: [{ apiGroups: [""], resources: ["configmaps"], resourceNames: [metadata.name], verbs: ["get"] }],
    },
    {
      ...ROLE_BINDING,
      metadata,
      roleRef: { apiGroup: RBAC_GROUP, kind: "Role", name: metadata.name },
      subjects: [{ apiGroup: RBAC_GROUP, kind: "Group", name: "system:authenticated" }],
    },
  ];
}

/** `admin` gathers `edit`, which gathers `view`, so a role can have rules and still be incomplete. */
function isAggregated(role: KubeObject, all: readonly KubeObject[]): boolean {
  return objectsAt(role, "aggregationRule", "clusterRoleSelectors")
    .flatMap((selector) => all.filter((part) => selectorMatches(selector, part.metadata.labels)))
    .every((part) => permissionsOfRole(part).every((permission) => roleAllows(role, permission)));
}

/** Whether the controllers have made what users of a new cluster take for granted. */
export async function controllersHaveSettled(cluster: Cluster, signal: AbortSignal): Promise<boolean> {
  if (!(await cluster.get({ ...SERVICE_ACCOUNT, namespace: "default", name: "default" }, { signal }))) return false;
  const roles: KubeObject[] = [];
  for await (const role of cluster.list(CLUSTER_ROLE, { signal })) roles.push(role);
  return roles.every((role) => isAggregated(role, roles));
}
