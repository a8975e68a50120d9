import { isKind, PVC, STATEFUL_SET } from "../../k8s/kinds.js";
import { selectorMatches } from "../../k8s/label-selector.js";
import { type KubeObject, keyOf, type ObjectKey, type Ref } from "../../k8s/object.js";
import { containersOf, podSpecOf } from "../../k8s/workload.js";
import { type JsonObject, numberAt, objectAt, objectsAt, stringAt, stringMapAt } from "../../primitives/json.js";
import { areClaimsListed, type Related } from "./effect.js";

/** A volume of a workload's pods. */
export interface Volume {
  name: string;
  /** One PVC, or one for each pod of a StatefulSet. None for a volume of another type. */
  claims: Ref[];
  /** The entry of `volumes`, or of `volumeClaimTemplates`. */
  source: JsonObject;
  isTemplate: boolean;
  /** The `subPath` that is mounted at each path, or the empty string. */
  mounts: Map<string, string>;
}

/** A hostile count must not fill the memory. The first PVCs tell as much as all would. */
const MAX_ORDINALS = 10_000;

export function replicasOf(workload: KubeObject): number {
  return numberAt(workload, "spec", "replicas") ?? 1;
}

/** The PVCs that one of a StatefulSet's templates gives to so many pods. */
export function claimsOfTemplate(set: KubeObject, template: JsonObject, replicas: number): Ref[] {
  const { name, namespace } = set.metadata;
  const start = numberAt(set, "spec", "ordinals", "start") ?? 0;
  return Array.from({ length: Math.min(replicas, MAX_ORDINALS) }, (_, index) => ({
    ...PVC,
    namespace,
    name: `${stringAt(template, "metadata", "name")}-${name}-${start + index}`,
  }));
}

export function claimTemplatesOf(workload: KubeObject): JsonObject[] {
  return isKind(workload, STATEFUL_SET) ? objectsAt(workload, "spec", "volumeClaimTemplates") : [];
}

function mountsOf(workload: KubeObject, volume: string): Map<string, string> {
  const mounts = containersOf(workload)
    .flatMap((container) => [...objectsAt(container, "volumeMounts"), ...objectsAt(container, "volumeDevices")])
    .filter(({ name }) => name === volume);
  return new Map(
    mounts.map((mount) => [
      (stringAt(mount, "mountPath") ?? stringAt(mount, "devicePath") ?? "").replace(/\/$/, ""),
      stringAt(mount, "subPath") ?? "",
    ]),
  );
}

export function volumesOf(workload: KubeObject): Volume[] {
  // A StatefulSet that is scaled to nothing still has the data of its first pod.
  const replicas = Math.max(1, replicasOf(workload));
  const templates = claimTemplatesOf(workload).map((source): Volume => {
    const name = stringAt(source, "metadata", "name") ?? "";
    const claims = claimsOfTemplate(workload, source, replicas);
    return { name, claims, source, isTemplate: true, mounts: mountsOf(workload, name) };
  });
  const plain = objectsAt(podSpecOf(workload), "volumes").map((source): Volume => {
    const [name = "", claim] = [stringAt(source, "name"), stringAt(source, "persistentVolumeClaim", "claimName")];
    const claims = claim ? [{ ...PVC, namespace: workload.metadata.namespace, name: claim }] : [];
    return { name, claims, source, isTemplate: false, mounts: mountsOf(workload, name) };
  });
  // A template takes the place of a volume of its name.
  return [...templates, ...plain.filter(({ name }) => !templates.some((template) => template.name === name))];
}

export function claimsOf(workload: KubeObject): Ref[] {
  return volumesOf(workload).flatMap(({ claims }) => claims);
}

/**
 * Those of `claims` that a StatefulSet made from its templates. Beyond its present pods, a name alone does not tell: a
 * backup may be called `data-db-20240101`.
 */
export function claimsMadeBy(set: KubeObject, claims: readonly KubeObject[]): KubeObject[] {
  const { name, namespace } = set.metadata;
  const stems = claimTemplatesOf(set).map((template) => `${stringAt(template, "metadata", "name")}-${name}`);
  if (stems.length === 0) return [];
  const end = (numberAt(set, "spec", "ordinals", "start") ?? 0) + replicasOf(set);
  const matchLabels = stringMapAt(objectAt(set, "spec", "selector"), "matchLabels");
  return claims.filter(({ metadata }) => {
    const [, stem = "", ordinal] = /^(.*)-(\d+)$/.exec(metadata.name) ?? [];
    const isLabelled = Object.keys(matchLabels).length > 0 && selectorMatches({ matchLabels }, metadata.labels);
    return metadata.namespace === namespace && stems.includes(stem) && (Number(ordinal) < end || isLabelled);
  });
}

/** The PVCs that are known to exist. */
export class Claims {
  readonly all: KubeObject[];
  readonly #related: Related;
  readonly #byKey: Map<ObjectKey, KubeObject>;

  constructor(related: Related) {
    this.all = related.objects.filter((object) => isKind(object, PVC) && !object.metadata.deletionTimestamp);
    this.#related = related;
    this.#byKey = new Map(this.all.map((claim) => [keyOf(claim), claim]));
  }

  get(claim: Ref): KubeObject | undefined {
    return this.#byKey.get(keyOf(claim));
  }

  mayExist(claim: Ref): boolean {
    return this.#byKey.has(keyOf(claim)) || !areClaimsListed(this.#related, claim.namespace);
  }
}
