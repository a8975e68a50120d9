import { crdShape, resourcesServedBy } from "../k8s/crd.js";
import { CRD, DEPLOYMENT, isKind, SERVICE } from "../k8s/kinds.js";
import { type KubeObject, keyOf, refOf } from "../k8s/object.js";
import { replicasBeforeStop, writersOf } from "../k8s/operators.js";
import { numberAt } from "../primitives/json.js";
import { backendsOf, isWebhookConfiguration } from "../release/backends.js";
import type { Facts } from "../release/facts.js";
import type { Task } from "../release/step.js";
import type { Migration, Repairs } from "./input.js";
import { removalTask } from "./recreation.js";
import type { Chain } from "./step-graph.js";

/** The release's live objects that must be out of the way while pawl rewrites custom resources. */
export interface Pause {
  /** One write through the old version would erase the new fields. */
  operators: KubeObject[];
  /** With their server stopped, they would refuse every rewrite. */
  webhooks: KubeObject[];
}

export function pauseFor(migrations: readonly Migration[], facts: Facts): Pause {
  const crds = migrations.flatMap(({ crd, rewrittenTo }) => (rewrittenTo && facts.live.get(keyOf(crd))) || []);
  if (crds.length === 0) return { operators: [], webhooks: [] };
  const own = [...facts.live.values()].filter((object) => !facts.shared.has(keyOf(object)));
  const isServedHere = (object: KubeObject): boolean =>
    backendsOf(object).some(({ backend: { namespace, name } }) =>
      facts.live.has(keyOf({ ...SERVICE, namespace, name })),
    );
  return {
    operators: writersOf(crds.map(crdShape), own),
    webhooks: own.filter((object) => isWebhookConfiguration(object) && isServedHere(object)),
  };
}

/** Only a Deployment can be scaled to nothing at no risk: a StatefulSet may delete its PVCs as it shrinks. */
export function stopsByScaling(workload: KubeObject): boolean {
  return isKind(workload, DEPLOYMENT);
}

export function stoppingTask(workload: KubeObject, repairs: Repairs): Task {
  return stopsByScaling(workload) ? { action: "stop", object: refOf(workload) } : removalTask(workload, repairs);
}

function storageMove(
  object: Migration["crd"],
  storage: string,
  by: { index?: number; edits?: Migration["edits"] },
): Chain {
  const noReturn = `the objects of ${object.name} are stored as ${storage}`;
  return [
    { action: "move-storage", object, storage, index: by.index, noReturn },
    { action: "rewrite-resources", object, storage, ...by },
    { action: "trim-stored-versions", object, storage },
  ];
}

/** What the old version's converter does, while it still runs. */
export function conversionChain({ crd, convertedTo }: Migration): Chain {
  return convertedTo ? storageMove(crd, convertedTo, {}) : [];
}

/** What surrounds the update of the CRD, which `index` picks and which drops the old version. */
export function migrationChain(migration: Migration, index: number, update: Chain): Chain {
  const { crd: object, rewrittenTo, edits, needsNewConverter } = migration;
  const rewriting = rewrittenTo ? storageMove(object, rewrittenTo, { index, edits }) : [];
  return [...rewriting, ...update, ...(needsNewConverter ? [] : [{ action: "tidy-resources" as const, object }])];
}

/** Goes before the update of a CRD that stops serving a version, which owner references may name. */
export function ownerReferenceTasks(wanted: KubeObject, live: KubeObject | undefined): Task[] {
  if (!live || !isKind(wanted, CRD)) return [];
  const servedBy = (crd: KubeObject): string[] => resourcesServedBy(crdShape(crd)).map(({ apiVersion }) => apiVersion);
  const lasting = servedBy(wanted);
  const dropsOne = servedBy(live).some((apiVersion) => !lasting.includes(apiVersion));
  return dropsOne ? [{ action: "update-owner-references", object: refOf(wanted), lasting }] : [];
}

/** What waits until the new operator runs, and until no CRD is between versions, where any write could prune. */
export function closingTasks({ crd: object, needsNewConverter }: Migration): Task[] {
  const tidying: Task[] = needsNewConverter ? [{ action: "tidy-resources", object }] : [];
  return [...tidying, { action: "update-owner-references", object }];
}

/** Undoes a stop: this plan's, or that of a migration which was given up. */
export function startingTasks(wanted: KubeObject, live: KubeObject, isStopped: boolean): Task[] {
  const remembered = replicasBeforeStop(live);
  if (!isStopped && remembered === undefined) return [];
  const isShipped = numberAt(wanted, "spec", "replicas") !== undefined;
  const replicas = isShipped ? undefined : (remembered ?? numberAt(live, "spec", "replicas"));
  return [{ action: "start", object: refOf(wanted), replicas }];
}
