import { DAEMON_SET, isKind, NODE } from "../../k8s/kinds.js";
import { selectorMatches } from "../../k8s/label-selector.js";
import type { KubeObject } from "../../k8s/object.js";
import { obstacleOn } from "../../k8s/scheduling.js";
import { podSpecOf } from "../../k8s/workload.js";
import {
  booleanAt,
  type FieldPath,
  type JsonObject,
  numberAt,
  objectsAt,
  stringAt,
  stringsAt,
} from "../../primitives/json.js";
import { ReadError } from "../../release/cluster-reader.js";
import type { Upgrade } from "../rule.js";
import { containersIn, podLabelsOf, podSpecPath, replicasOf } from "../workloads.js";
import type { WaitCycle } from "./locks.js";

const REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution";

/** Keeps a new pod out of each place that holds an old one. A place is a node, or the nodes with one label value. */
interface Exclusion extends WaitCycle {
  topologyKey?: string;
}

function hostPortsOf(workload: KubeObject): { port: string; path: FieldPath }[] {
  const field = booleanAt(podSpecOf(workload), "hostNetwork") ? "containerPort" : "hostPort";
  return containersIn(workload, ["containers"]).flatMap(({ spec, path }) =>
    objectsAt(spec, "ports").flatMap((port, index) => {
      const number = numberAt(port, field);
      return number
        ? [{ port: `${number}/${stringAt(port, "protocol") ?? "TCP"}`, path: [...path, "ports", index, field] }]
        : [];
    }),
  );
}

function termAgainst(workload: KubeObject, other: KubeObject): JsonObject | undefined {
  return objectsAt(podSpecOf(workload), "affinity", "podAntiAffinity", REQUIRED).find((term) => {
    const namespaces = stringsAt(term, "namespaces");
    const reaches =
      term.namespaceSelector !== undefined ||
      namespaces.length === 0 ||
      namespaces.includes(other.metadata.namespace ?? "");
    // With this key, a term sees only the pods of its own revision.
    const sparesOthers = stringsAt(term, "matchLabelKeys").includes("pod-template-hash");
    return (
      reaches && !sparesOthers && term.labelSelector != null && selectorMatches(term.labelSelector, podLabelsOf(other))
    );
  });
}

function exclusionsOf(workload: KubeObject, old: KubeObject): Exclusion[] {
  const taken = hostPortsOf(old).map(({ port }) => port);
  const clash = hostPortsOf(workload).find(({ port }) => taken.includes(port));
  // The scheduler honours the terms of running pods too.
  const term = termAgainst(workload, old) ?? termAgainst(old, workload);
  const topologyKey = stringAt(term, "topologyKey");
  return [
    ...(clash
      ? [{ path: clash.path, cause: `an old pod holds the host port ${clash.port}`, cure: "Do without the host port" }]
      : []),
    ...(term
      ? [
          {
            path: [...podSpecPath(workload), "affinity", "podAntiAffinity"],
            topologyKey,
            cause: `anti-affinity keeps it off any ${topologyKey} that has an old pod`,
            cure: "Make the anti-affinity preferred",
          },
        ]
      : []),
  ];
}

/** A host port or an anti-affinity that leaves the new pod no node. */
export async function placementCycle(
  workload: KubeObject,
  old: KubeObject,
  { facts }: Upgrade,
): Promise<WaitCycle | undefined> {
  const exclusions = exclusionsOf(workload, old);
  const [first] = exclusions;
  if (!first || isKind(workload, DAEMON_SET)) return first;
  const nodes = await facts.cluster?.list(NODE);
  if (!nodes || nodes instanceof ReadError)
    return { ...first, cause: `${first.cause}, so it starts only if a spare node suits it` };
  const suitable = nodes.filter((node) => obstacleOn(node, podSpecOf(workload)) === undefined);
  const full = exclusions.find(({ topologyKey }) => {
    // A node without the label is in no such place, and so takes any number of pods.
    if (topologyKey && suitable.some(({ metadata }) => metadata.labels?.[topologyKey] === undefined)) return false;
    const places = new Set(
      suitable.map(({ metadata }) => (topologyKey ? metadata.labels?.[topologyKey] : metadata.name)),
    );
    return places.size <= replicasOf(old);
  });
  return full && { ...full, cause: `${full.cause}, and no other node suits it` };
}
