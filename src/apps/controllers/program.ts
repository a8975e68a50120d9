import type { KubeObject } from "../../core/k8s/object.js";
import type { PayloadOptions } from "../../inputs/sources/payload/selection.js";
import type { Cluster } from "../../io/kube/cluster.js";
import type { Task } from "../../io/runtime/context.js";
import { type Operator, permissionsOf } from "../../io/runtime/operator.js";
import { HEALTH_PORT } from "../../io/runtime/run.js";
import { type ManifestOptions, programManifests } from "../serve/manifests.js";
import { EVERYTHING } from "../serve/program.js";

/** What runs the controller in a cluster. The CRDs that it serves are not among them: it makes those that are absent. */
export function controllerManifests(options: ManifestOptions): KubeObject[] {
  return programManifests({
    ...options,
    name: CONTROLLER_NAME,
    subcommand: "controller",
    port: { name: "health", number: HEALTH_PORT },
    env: { HEALTH_PORT: String(HEALTH_PORT) },
    permissions: permissionsOf(controllerOperator([])),
  });
}

const CONTROLLER_NAME = "pawl-controller";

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
export interface ServedApi {
  /** Runs in every replica before the election, and rejects if this API must not start. */
  prepare(cluster: Cluster): Promise<void>;
  tasks: Task[];
}

export function controllerOperator(apis: readonly ServedApi[]): Operator {
  return {
    name: CONTROLLER_NAME,
    permissions: EVERYTHING,
    tasks: apis.flatMap(({ tasks }) => tasks),
    // An interrupted rollout records how far it came.
    stopGraceMs: 10_000,
  };
}
