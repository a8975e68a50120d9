import type { OperandVersion } from "../../core/k8s/cluster-operator.js";
import { type NewCondition, storedConditions } from "../../core/k8s/conditions.js";
import { CLUSTER_OPERATOR } from "../../core/k8s/kinds.js";
import { groupOf, type KubeObject } from "../../core/k8s/object.js";
import { objectAt, objectsAt } from "../../core/primitives/json.js";
import type { Cluster } from "../kube/cluster.js";
import { ignoreConflict } from "../kube/conflicts.js";
import { withCondition } from "./conditions.js";
import { allow, type Rule } from "./permissions.js";
import { updateStatus } from "./update.js";

/** What is left out stays as it was. */
export interface OperatorReport {
  /** `Available`, `Progressing`, `Degraded` and `Upgradeable`. */
  conditions?: readonly NewCondition[];
  /** By name; `operator` is the main one. Report a version only once it runs, since an update goes on at that word. */
  versions?: Readonly<Record<string, string>>;
  relatedObjects?: readonly { group: string; resource: string; namespace?: string; name: string }[];
}

/** For `permissions.cluster`. RBAC cannot limit `create` by name. */
export function clusterOperatorRules(name: string): Rule[] {
  const group = groupOf(CLUSTER_OPERATOR.apiVersion);
  return [
    allow(["create"], group, "clusteroperators"),
    { ...allow(["get"], group, "clusteroperators"), resourceNames: [name] },
    { ...allow(["update"], group, "clusteroperators/status"), resourceNames: [name] },
  ];
}

function statusAfter(current: KubeObject, { conditions = [], versions = {}, relatedObjects }: OperatorReport): unknown {
  const before = objectsAt(current, "status", "versions") as unknown as OperandVersion[];
  const merged = { ...Object.fromEntries(before.map(({ name, version }) => [name, version])), ...versions };
  return {
    ...objectAt(current, "status"),
    conditions: conditions.reduce((list, condition) => withCondition(list, condition), storedConditions(current)),
    versions: Object.entries(merged).map(([name, version]) => ({ name, version })),
    ...(relatedObjects && { relatedObjects }),
  };
}

/** Reports in a ClusterOperator, which is made if it is absent. Nothing is written if nothing changes. */
export async function reportClusterOperator(
  cluster: Cluster,
  name: string,
  report: OperatorReport,
): Promise<KubeObject> {
  const object: KubeObject = { ...CLUSTER_OPERATOR, metadata: { name }, spec: {} };
  for (;;) {
    const written = await updateStatus(cluster, object, (current) => statusAfter(current, report));
    if (written) return written;
    await cluster.create(object).catch(ignoreConflict);
  }
}
