import { randomUUID } from "node:crypto";
import {
  CLUSTER_ROLE,
  CONFIG_MAP,
  guessPlural,
  isKind,
  NAMESPACE,
  ROLE,
  ROLE_BINDING,
  SERVICE_ACCOUNT,
} from "../../core/k8s/kinds.js";
import { selectorMatches } from "../../core/k8s/label-selector.js";
import type { KubeObject } from "../../core/k8s/object.js";
import { keyOf, withMetadata } from "../../core/k8s/object.js";
import { permissionsOfRole, roleAllows } from "../../core/k8s/rbac.js";
import { SANDBOX_MARKER } from "../../core/k8s/sandbox-marker.js";
import { timestampOf } from "../../core/primitives/index.js";
import { objectsAt } from "../../core/primitives/json.js";
import type { Cluster } from "../kube/cluster.js";
import { nodeObjects } from "./node/registration.js";
import type { Seed } from "./seed.js";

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

/**
 * A copy with all that it needs to start. None of that can be created later, since a webhook that was copied refuses
 * writes until its pod runs. The sandbox's Node and StorageClass stand in only where none was copied.
 */
export function withBootstrapObjects(seeds: readonly Seed[], version: string): Seed[] {
  const standIns = nodeObjects(version).filter((own) => !seeds.some(({ object }) => isKind(object, own)));
  const own = [
    ...standIns,
    ...markerObjects(),
    { ...SERVICE_ACCOUNT, metadata: { name: "default", namespace: "default" } },
  ];
  const names = [...own, ...seeds.map(({ object }) => object)].flatMap(({ metadata }) => metadata.namespace ?? []);
  const namespaces = [...new Set([...names, "kube-system", "kube-node-lease"])].map((name) => ({
    ...NAMESPACE,
    metadata: { name },
    spec: { finalizers: ["kubernetes"] },
  }));
  const creationTimestamp = timestampOf(Date.now());
  const added = [...own, ...namespaces].map((object) => ({
    object: withMetadata(object, { uid: randomUUID(), creationTimestamp }),
    plural: guessPlural(object.kind),
  }));
  return [...new Map([...added, ...seeds].map((seed) => [keyOf(seed.object), seed])).values()];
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
