import { type KubeObject, refOf, type TypeRef } from "../../core/k8s/object.js";
import { PawlError } from "../../core/primitives/index.js";
import type { JsonObject } from "../../core/primitives/json.js";
import { pause } from "../../io/http/abort.js";
import type { Cluster } from "../../io/kube/cluster.js";
import { ignoreConflict } from "../../io/kube/conflicts.js";

export const TEXT = { type: "string" };
export const TEXTS = { type: "array", items: TEXT };
export const OPEN = { type: "object", "x-kubernetes-preserve-unknown-fields": true };

/** Fields that pawl does not read are kept, so that a manifest for any version of the API's original applies. */
export function fields(properties: JsonObject, required?: string[]): JsonObject {
  return { ...OPEN, properties, required };
}

const ATTEMPTS = 150;

/** Makes the CRDs that are absent, and waits until `types` are served. `hint` explains a CRD that lacks a version. */
export async function installCrds(
  cluster: Cluster,
  crds: readonly KubeObject[],
  types: readonly TypeRef[],
  hint: string,
): Promise<void> {
  for (const crd of crds) {
    if (await cluster.get(refOf(crd), { metadataOnly: true })) continue;
    await cluster.create(crd).catch(ignoreConflict);
  }
  for (let attempt = 1; ; attempt++) {
    const apis = await cluster.discover({ refresh: true });
    const unserved = types.find((type) => !apis.find(type));
    if (!unserved) return;
    if (attempt === ATTEMPTS)
      throw new PawlError(`the cluster's CRD of ${unserved.kind} does not serve ${unserved.apiVersion}; ${hint}`);
    await pause(200);
  }
}
