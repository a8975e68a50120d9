import { POD, SERVICE } from "../../k8s/kinds.js";
import { selectorMatches } from "../../k8s/label-selector.js";
import { fullNameOf, type KubeObject, keyOf, nameOf, type Ref } from "../../k8s/object.js";
import { isWorkload } from "../../k8s/workload.js";
import { numberAt, objectsAt, stringAt, stringMapAt } from "../../primitives/json.js";
import { ReadError } from "../../release/cluster-reader.js";
import type { Backend } from "../../release/step.js";
import { isOrdered } from "../makers.js";
import { lookUp, NO_CLUSTER, shipped } from "../neighbours.js";
import type { Upgrade } from "../rule.js";
import { podLabelsOf, prunedBy, replicasOf, serversOf } from "../workloads.js";

export function serviceRef({ namespace, name }: Backend): Ref {
  return { ...SERVICE, namespace, name };
}

function selects(
  service: KubeObject,
  namespace: string | undefined,
  labels: Record<string, string> | undefined,
): boolean {
  const matchLabels = stringMapAt(service, "spec", "selector");
  return (
    namespace === service.metadata.namespace &&
    Object.keys(matchLabels).length > 0 &&
    selectorMatches({ matchLabels }, labels)
  );
}

export function isServedBy(service: KubeObject, workload: KubeObject): boolean {
  return isWorkload(workload) && selects(service, workload.metadata.namespace, podLabelsOf(workload));
}

async function lackOfPods(service: KubeObject, upgrade: Upgrade): Promise<string | ReadError | undefined> {
  const { release, facts } = upgrade;
  const named = fullNameOf(service);
  const own = serversOf(release)
    .map(({ object }) => object)
    .filter((workload) => isServedBy(service, workload));
  if (own.some((workload) => replicasOf(workload, facts.live.get(keyOf(workload))) > 0)) return undefined;
  if (own[0]) return `${named} leads only to ${nameOf(own[0])}, which has no replicas`;
  const former = facts.live.get(keyOf(service)) ?? service;
  const old = [...facts.live.values()].find(
    (live) => isServedBy(former, live) && (facts.inventory.has(keyOf(live)) || shipped(live, upgrade)),
  );
  const lost = old && `${named} led to the old ${nameOf(old)}, and selects none of the new version's pods`;
  if (old && isServedBy(service, old)) return lost;
  const pods = await facts.cluster?.list({ ...POD, namespace: service.metadata.namespace }, { metadataOnly: true });
  if (!pods) return lost ?? new ReadError(`${named} selects no pod of the release, and ${NO_CLUSTER}`);
  if (pods instanceof ReadError) return pods;
  const isServed = pods.some(({ metadata }) => selects(service, metadata.namespace, metadata.labels));
  return isServed ? undefined : (lost ?? `${named} selects no pod`);
}

/** Why nothing will answer at a backend once the release is applied. */
export async function lackOfServer(backend: Backend, upgrade: Upgrade): Promise<string | ReadError | undefined> {
  const ref = serviceRef(backend);
  if (prunedBy(upgrade).some((object) => keyOf(object) === keyOf(ref)))
    return `${fullNameOf(ref)} left the release, and so will be deleted`;
  const service = shipped(ref, upgrade) ?? (await lookUp(ref, upgrade));
  if (service instanceof ReadError) return service;
  if (!service)
    return isOrdered(ref, upgrade) ? undefined : `${fullNameOf(ref)} does not exist, and is not in the release`;
  if (stringAt(service, "spec", "type") === "ExternalName") return undefined;
  if (!objectsAt(service, "spec", "ports").some((port) => numberAt(port, "port") === backend.port)) {
    return `${fullNameOf(ref)} has no port ${backend.port}`;
  }
  // Without a selector, someone else keeps its endpoints.
  return Object.keys(stringMapAt(service, "spec", "selector")).length > 0 ? lackOfPods(service, upgrade) : undefined;
}
