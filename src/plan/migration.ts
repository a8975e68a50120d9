import { backendsOf, isWebhookConfiguration } from "../model/backends.js";
import { crdShape } from "../model/crd.js";
import type { Facts } from "../model/facts.js";
import { DEPLOYMENT, isKind, SERVICE } from "../model/kinds.js";
import { keyOf, type KubeObject, refOf } from "../model/object.js";
import { writersOf } from "../model/operators.js";
import type { Task } from "../model/step.js";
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

/** Only a Deployment can be scaled to nothing at no risk: a StatefulSet may delete its claims as it shrinks. */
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
export function migrationChain({ crd, rewrittenTo, edits }: Migration, index: number, update: Chain): Chain {
  const rewriting = rewrittenTo ? storageMove(crd, rewrittenTo, { index, edits }) : [];
  return [...rewriting, ...update, { action: "tidy-resources", object: crd }];
}
