import { hasStatus } from "../kube/api-error.js";
import type { Cluster } from "../kube/cluster.js";
import { NAMESPACE } from "../model/kinds.js";
import type { Task } from "../operator/context.js";
import type { Operator } from "../operator/operator.js";
import { allow, type Permissions } from "../operator/permissions.js";
import type { PayloadOptions } from "../sources/payload/selection.js";

export const CONTROLLER_NAME = "pawl-controller";

/** What `pawl controller run` was told. */
export interface ControllerSettings {
  /** Their CatalogSources offer dependencies to every namespace. */
  globalCatalogNamespaces: readonly string[];
  settleMs?: number;
  /** For one install or upgrade. */
  timeoutMs: number;
  /** What kind of cluster this is, for a payload. */
  payload: PayloadOptions;
  /** Evaluates the risks of conditional updates. */
  prometheus?: URL;
}

/** One API that the controller serves. */
export interface Front {
  /** Runs in every replica before the election, and rejects if the front must not start. */
  prepare(cluster: Cluster): Promise<void>;
  tasks: Task[];
}

/** An installer can grant only what it holds, and a release may ask for anything. */
export const EVERYTHING: Permissions = { cluster: [allow(["*"], "*", "*")] };

export function controllerOperator(fronts: readonly Front[]): Operator {
  return {
    name: CONTROLLER_NAME,
    permissions: EVERYTHING,
    tasks: fronts.flatMap(({ tasks }) => tasks),
    // An interrupted rollout records how far it came.
    stopGraceMs: 10_000,
  };
}

/** A server on a workstation has no manifests that would make its namespace. */
export async function ensureNamespace(cluster: Cluster, name: string): Promise<void> {
  if (await cluster.get({ ...NAMESPACE, name }, { metadataOnly: true })) return;
  await cluster.create({ ...NAMESPACE, metadata: { name } }).catch((error: unknown) => {
    if (!hasStatus(error, 409)) throw error;
  });
}
