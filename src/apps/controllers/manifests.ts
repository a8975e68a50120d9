import type { KubeObject } from "../../core/k8s/object.js";
import { permissionsOf } from "../../io/runtime/operator.js";
import { HEALTH_PORT } from "../../io/runtime/run.js";
import { type ManifestOptions, programManifests } from "../serve/manifests.js";
import { CONTROLLER_NAME, controllerOperator } from "./program.js";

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
