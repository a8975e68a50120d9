import { booleanAt, type JsonObject, objectAt, objectsAt, stringAt, valueAt } from "../primitives/json.js";
import { CONFIG_MAP, isKind, PVC, SECRET } from "./kinds.js";
import type { KubeObject, Ref, TypeRef } from "./object.js";
import { keyOf } from "./object.js";
import { containersOf, podSpecOf } from "./workload.js";

/** An object without which a kubelet does not start a pod. */
export interface Requirement {
  ref: Ref;
  keys: string[];
  neededBy: { volume: string } | { container: string };
}

type Need = Pick<Requirement, "keys"> & { type: TypeRef; name: string; isOptional: boolean };

// It is in every pod's token volume, and is published a moment after its namespace appears.
export const ROOT_CERTIFICATE = "kube-root-ca.crt";

function needOf(type: TypeRef, source: JsonObject | undefined, nameField = "name"): Need[] {
  const name = stringAt(source, nameField);
  if (!name || (type === CONFIG_MAP && name === ROOT_CERTIFICATE)) return [];
  const keys = [source, ...objectsAt(source, "items")].flatMap((holder) => stringAt(holder, "key") ?? []);
  return [{ type, name, keys, isOptional: booleanAt(source, "optional") ?? false }];
}

function needsOfVolume(volume: JsonObject, pod: KubeObject): Need[] {
  const ephemeral = volume.ephemeral ? { name: `${pod.metadata.name}-${stringAt(volume, "name")}` } : undefined;
  return [
    ...needOf(SECRET, objectAt(volume, "secret"), "secretName"),
    ...needOf(CONFIG_MAP, objectAt(volume, "configMap")),
    ...needOf(PVC, objectAt(volume, "persistentVolumeClaim"), "claimName"),
    ...needOf(PVC, ephemeral),
    ...objectsAt(volume, "projected", "sources").flatMap((source) => [
      ...needOf(SECRET, objectAt(source, "secret")),
      ...needOf(CONFIG_MAP, objectAt(source, "configMap")),
    ]),
  ];
}

function needsOfContainer(container: JsonObject): Need[] {
  return [
    ...objectsAt(container, "envFrom").flatMap((source) => [
      ...needOf(SECRET, objectAt(source, "secretRef")),
      ...needOf(CONFIG_MAP, objectAt(source, "configMapRef")),
    ]),
    ...objectsAt(container, "env").flatMap((variable) => [
      ...needOf(SECRET, objectAt(variable, "valueFrom", "secretKeyRef")),
      ...needOf(CONFIG_MAP, objectAt(variable, "valueFrom", "configMapKeyRef")),
    ]),
  ];
}

/** The Secrets, ConfigMaps and PVCs that a pod or a workload's pods name, be they optional. */
export function referencesOfPod(workload: KubeObject): Ref[] {
  const needs = [
    ...objectsAt(podSpecOf(workload), "volumes").flatMap((volume) => needsOfVolume(volume, workload)),
    ...containersOf(workload).flatMap(needsOfContainer),
  ];
  const refs = needs.map(({ type, name }) => ({ ...type, namespace: workload.metadata.namespace, name }));
  return [...new Map(refs.map((ref) => [keyOf(ref), ref])).values()];
}

/** In the order in which a kubelet meets them. Like a kubelet, it passes over a volume that no container mounts. */
export function requirementsOf(pod: KubeObject): Requirement[] {
  const containers = containersOf(pod);
  const mounts = containers.flatMap((one) => [...objectsAt(one, "volumeMounts"), ...objectsAt(one, "volumeDevices")]);
  const required = (needs: Need[], neededBy: Requirement["neededBy"]): Requirement[] =>
    needs
      .filter(({ isOptional }) => !isOptional)
      .map(({ type, name, keys }) => ({
        ref: { ...type, namespace: pod.metadata.namespace, name },
        keys,
        neededBy,
      }));
  return [
    ...objectsAt(pod, "spec", "volumes").flatMap((volume) => {
      const isMounted = mounts.some((mount) => mount.name === volume.name);
      // The scheduler waits for a PVC whether it is mounted or not.
      const needs = needsOfVolume(volume, pod).filter((need) => isMounted || need.type === PVC);
      return required(needs, { volume: stringAt(volume, "name") ?? "" });
    }),
    ...containers.flatMap((one) => required(needsOfContainer(one), { container: stringAt(one, "name") ?? "" })),
  ];
}

/** Why the object, as it is, does not meet the requirement. */
export function shortfallOf({ ref, keys }: Requirement, object: KubeObject | undefined): string | undefined {
  const named = `${ref.kind.toLowerCase()} "${ref.name}"`;
  if (!object) return `${named} not found`;
  if (isKind(ref, PVC)) return stringAt(object, "status", "phase") === "Bound" ? undefined : `${named} is not bound`;
  const absent = keys.find((key) => (valueAt(object, "data", key) ?? valueAt(object, "binaryData", key)) === undefined);
  return absent && `couldn't find key ${absent} in ${ref.kind} ${ref.namespace}/${ref.name}`;
}
