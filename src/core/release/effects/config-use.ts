import { isKind, SECRET } from "../../k8s/kinds.js";
import type { KubeObject } from "../../k8s/object.js";
import { containersOf, podSpecOf } from "../../k8s/workload.js";
import { type JsonObject, objectAt, objectsAt, stringAt } from "../../primitives/json.js";

/** Each place where a workload's pods refer to a Secret, or else to a ConfigMap. */
function referencesIn(workload: KubeObject, isSecret: boolean): (JsonObject | undefined)[] {
  const [source, ref, keyRef] = isSecret
    ? (["secret", "secretRef", "secretKeyRef"] as const)
    : (["configMap", "configMapRef", "configMapKeyRef"] as const);
  const volumes = objectsAt(podSpecOf(workload), "volumes");
  return [
    ...volumes
      .flatMap((volume) => [volume, ...objectsAt(volume, "projected", "sources")])
      .map((each) => objectAt(each, source)),
    ...containersOf(workload).flatMap((container) => [
      ...objectsAt(container, "envFrom").map((each) => objectAt(each, ref)),
      ...objectsAt(container, "env").map((each) => objectAt(each, "valueFrom", keyRef)),
    ]),
  ];
}

function nameIn(reference: JsonObject | undefined): string | undefined {
  return stringAt(reference, "secretName") ?? stringAt(reference, "name");
}

export function secretsReadBy(workload: KubeObject): string[] {
  return referencesIn(workload, true).flatMap((reference) => nameIn(reference) ?? []);
}

/** Whether a workload's pods read a Secret or a ConfigMap: one of these keys, or any if none are given. */
export function reads(workload: KubeObject, config: KubeObject, keys?: readonly string[]): boolean {
  if (workload.metadata.namespace !== config.metadata.namespace) return false;
  return referencesIn(workload, isKind(config, SECRET)).some((reference) => {
    if (nameIn(reference) !== config.metadata.name) return false;
    const picked = [reference, ...objectsAt(reference, "items")].flatMap((each) => stringAt(each, "key") ?? []);
    return !keys || picked.length === 0 || picked.some((key) => keys.includes(key));
  });
}
