import { isExpectation } from "../k8s/cluster-operator.js";
import { crdShape } from "../k8s/crd.js";
import { runsOnce } from "../k8s/jobs.js";
import { CRD, isBuiltIn, isKind, NAMESPACE } from "../k8s/kinds.js";
import { groupKindOf, type KubeObject, versionOf } from "../k8s/object.js";
import type { Slot } from "../release/payload.js";
import { schemaOf } from "../schema/custom-resource-schema.js";
import { stageRule } from "./stages.js";
import type { Chain, StepGraph } from "./step-graph.js";

/** One manifest of a payload, and the tasks that carry it out. */
export interface Item {
  object: KubeObject;
  slot: Slot;
  chain: Chain;
  live: KubeObject | undefined;
}

/** An install has no old version to keep in step with, and correcting drift must not wait on an ailing operator. */
export type Mode = "install" | "upgrade" | "correct-drift";

/** What an object cannot be written without. */
function groundsOf(object: KubeObject): string[] {
  return [groupKindOf(object), `namespace/${object.metadata.namespace ?? ""}`];
}

function groundGivenBy({ object }: Item): string | undefined {
  if (isKind(object, CRD)) return `${crdShape(object).kind}.${crdShape(object).group}`;
  return isKind(object, NAMESPACE) ? `namespace/${object.metadata.name}` : undefined;
}

function knows(crd: KubeObject, resource: KubeObject): boolean {
  const [shape, version] = [crdShape(crd), versionOf(resource.apiVersion)];
  const isServed = shape.versions.some(({ name, served }) => served && name === version);
  return isServed && schemaOf(shape, version)?.prune(resource).pruned.length === 0;
}

/** Finds what has to come before an item: its new Namespace, and its CRD if that is new or brings what the item uses. */
function giversAmong(items: readonly Item[]): (item: Item) => Item[] {
  const givers = new Map(items.map((item) => [groundGivenBy(item), item]));
  return (item) =>
    groundsOf(item.object)
      .flatMap((ground) => givers.get(ground) ?? [])
      .filter(({ live, object }) => {
        if (!live) return true;
        return isKind(live, CRD) && !isDeletion(item) && !knows(live, item.object) && knows(object, item.object);
      });
}

/** A giver that comes after its first user moves in front of that, which could otherwise never succeed. */
function withGroundsFirst(items: readonly Item[], giversOf: (item: Item) => Item[]): Item[] {
  const placed = new Map<Item, Item>();
  for (const item of items) {
    for (const giver of giversOf(item)) if (!placed.has(giver)) placed.set(giver, { ...giver, slot: item.slot });
    if (!placed.has(item)) placed.set(item, item);
  }
  return [...placed.values()];
}

function levelsOf(items: readonly Item[]): Item[][] {
  const levels: Item[][] = [];
  for (const item of items) {
    const last = levels.at(-1);
    if (last && last[0]?.slot.level === item.slot.level) last.push(item);
    else levels.push([item]);
  }
  return levels;
}

function isDeletion({ chain }: Item): boolean {
  return chain.at(-1)?.action === "delete";
}

const stageOf = stageRule([]);

/**
 * Whether the component's next file goes on once this one is written. A Deployment may need the ConfigMap that follows
 * it, and a deletion the operator that follows it, so to wait for them there would be to wait for ever.
 */
function letsNextPass(item: Item, mode: Mode): boolean {
  const { object } = item;
  if (isDeletion(item)) return true;
  if (isExpectation(object)) return mode === "correct-drift";
  if (runsOnce(object)) return mode === "correct-drift" && item.live !== undefined;
  if (!isBuiltIn(object) || object.kind === "Ingress") return true;
  return ["workloads", "autoscalers", "webhooks"].includes(stageOf(object));
}

/** What a step starts after: steps that have ended, and steps that have sent their write. */
interface Start {
  ended: string[];
  written: string[];
}

/**
 * Adds a payload's manifests as one stage of the graph. Run levels go in sequence on an upgrade, and all at once
 * otherwise. Components run beside each other, and a component's files in order.
 */
export function addRunLevels(graph: StepGraph, all: readonly Item[], mode: Mode): void {
  const items = all.filter(({ chain }) => chain.length > 0).sort((a, b) => a.slot.position - b.slot.position);
  const giversOf = giversAmong(items);
  const lastSteps = new Map<KubeObject, string>();
  /** The steps whose end no other step awaits. */
  const unawaited = new Set(graph.frontier);
  let start: Start = { ended: graph.frontier, written: [] };
  for (const level of levelsOf(withGroundsFirst(items, giversOf))) {
    const next = new Map<string | undefined, Start>();
    const [applied, deleted]: [string[], string[]] = [[], []];
    for (const item of level) {
      const { ended, written } = next.get(item.slot.component) ?? start;
      const after = [...new Set([...ended, ...giversOf(item).flatMap(({ object }) => lastSteps.get(object) ?? [])])];
      const id = graph.chain(item.chain, after, written);
      for (const awaited of after) unawaited.delete(awaited);
      unawaited.add(id);
      lastSteps.set(item.object, id);
      next.set(
        item.slot.component,
        letsNextPass(item, mode) ? { ended: [], written: [id] } : { ended: [id], written: [] },
      );
      (isDeletion(item) ? deleted : applied).push(id);
    }
    if (mode === "upgrade") start = { ended: applied.filter((id) => unawaited.has(id)), written: deleted };
  }
  graph.advance("run levels", [...unawaited]);
}
