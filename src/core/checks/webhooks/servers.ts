import { POD, SERVICE } from "../../k8s/kinds.js";
import { fullNameOf, type KubeObject, keyOf, nameOf, type Ref } from "../../k8s/object.js";
import { ReferenceGraph } from "../../k8s/reference-graph.js";
import { referencesOf } from "../../k8s/references.js";
import { numberAt, objectsAt, stringAt, stringMapAt } from "../../primitives/json.js";
import { ReadError } from "../../release/cluster-reader.js";
import type { Backend } from "../../release/step.js";
import { isOrdered } from "../makers.js";
import { lookUp, NO_CLUSTER, shipped } from "../neighbours.js";
import type { Upgrade } from "../rule.js";
import { prunedBy, replicasOf, serversOf } from "../workloads.js";

export function serviceRef({ namespace, name }: Backend): Ref {
  return { ...SERVICE, namespace, name };
}

/** A pod counts as a workload too. */
export function isServedBy(service: KubeObject, workload: KubeObject): boolean {
  const [selector] = referencesOf(service);
  return selector !== undefined && new ReferenceGraph([workload]).follow(selector).lack === undefined;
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
  const isServed = pods.some(({ metadata }) => isServedBy(service, { ...POD, metadata }));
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
