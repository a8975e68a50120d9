import { crdShape } from "../k8s/crd.js";
import { hookOf } from "../k8s/hooks.js";
import { expires, isMigration } from "../k8s/jobs.js";
import { CRD, isKind } from "../k8s/kinds.js";
import { type KubeObject, keyOf, nameOf, refOf } from "../k8s/object.js";
import { isBinding } from "../k8s/rbac.js";
import { isWorkload } from "../k8s/workload.js";
import { digestOf } from "../primitives/digest.js";
import type { PlannedObject, Task } from "../release/step.js";
import { NO_REPAIRS, type PlanInput, type Repairs } from "./input.js";
import {
  closingTasks,
  migrationChain,
  ownerReferenceTasks,
  type Pause,
  startingTasks,
  stopsByScaling,
} from "./migration.js";
import { retainedGrants } from "./permissions.js";
import { bridgeFor, inheritedReplicas, reattachmentTasks, removalTask } from "./recreation.js";
import type { Chain, PlannedTask } from "./step-graph.js";
import type { Member } from "./waves.js";

function storageOf(crd: KubeObject): string | undefined {
  return crdShape(crd).versions.find(({ storage }) => storage)?.name;
}

/** Chooses the tasks that bring one object to its new state, and gathers those that must wait for the end. */
export class ObjectTasks {
  /** They take permissions away, and so run once the old version has stopped. */
  readonly trims: Task[] = [];
  readonly #input: PlanInput;
  readonly #repairs: Repairs;
  readonly #objects: PlannedObject[];
  readonly #pause: Pause;
  readonly #hasOldWorkloads: boolean;

  /** A repair's temporary objects are added to `objects`. */
  constructor(input: PlanInput, objects: PlannedObject[], pause: Pause) {
    this.#input = input;
    this.#repairs = input.repairs ?? NO_REPAIRS;
    this.#objects = objects;
    this.#pause = pause;
    this.#hasOldWorkloads = [...input.facts.live.values()].some(isWorkload);
  }

  chainFor(member: Member): Chain {
    const { object, index, hookPhase } = member;
    const target = { object: refOf(object), index };
    const noReturn = this.#noReturnOf(object);
    const main = hookPhase
      ? [{ action: "run-hook" as const, phase: hookPhase, ...target, noReturn }]
      : this.#writesFor(member, noReturn);
    const isNewRun = main.some(({ action }) => action !== "unchanged") && !hookOf(object)?.deleteOnSuccess;
    const chain: Chain = isNewRun && expires(object) ? [...main, { action: "expire", ...target }] : main;
    const migration = this.#repairs.migrations.find(({ crd }) => keyOf(crd) === keyOf(object));
    const renaming = ownerReferenceTasks(object, this.#input.facts.live.get(keyOf(object)));
    if (migration) {
      this.trims.push(...closingTasks(migration));
      return migrationChain(migration, index, [...renaming, ...chain]);
    }
    // The old operator may go on naming the old version until it has stopped.
    if (renaming.length > 0) this.trims.push({ action: "update-owner-references", object: target.object });
    return [...renaming, ...chain];
  }

  #writesFor({ object, index }: Member, noReturn: string | undefined): PlannedTask[] {
    const { facts } = this.#input;
    const key = keyOf(object);
    const target = { object: refOf(object), index };
    const create = { action: "create" as const, ...target, noReturn };
    const live = facts.live.get(key);
    if (!live) {
      const hasRun = expires(object) && facts.inventory.get(key)?.verified?.digest === digestOf(object);
      return hasRun ? [] : [create];
    }
    const isStopped = this.#pause.operators.includes(live);
    if (this.#pause.webhooks.includes(live)) return [create];
    const anew = [{ ...create, replicas: inheritedReplicas(live, object) }, ...reattachmentTasks(live, this.#repairs)];
    if (isStopped && !stopsByScaling(live)) return anew;
    if (this.#repairs.recreate.has(key))
      return [...this.#bridging(live), removalTask(live, this.#repairs, object), ...anew];
    const update = { action: "update" as const, ...target, noReturn };
    const restart = stopsByScaling(live) ? startingTasks(object, live, isStopped) : [];
    if (restart.length > 0) return [update, ...restart];
    if (facts.upToDate.has(key)) return [{ action: "unchanged", ...target }];
    const dropped = this.#hasOldWorkloads ? retainedGrants(object, live) : undefined;
    if (!dropped) return [update];
    this.trims.push({ action: "trim", ...target });
    return [{ action: "widen", ...target, ...dropped }];
  }

  #bridging(live: KubeObject): Task[] {
    if (!isBinding(live)) return [];
    const bridge = bridgeFor(live);
    const index = this.#objects.push({ object: bridge, origin: { file: "--repair", line: 1 }, temporary: true }) - 1;
    this.trims.push({ action: "delete", object: refOf(bridge) });
    return [{ action: "create", object: refOf(bridge), index }];
  }

  #noReturnOf(object: KubeObject): string | undefined {
    if (this.#input.operation === "install") return undefined;
    if (isMigration(object)) return `the migration ${nameOf(object)} has begun`;
    const live = this.#input.facts.live.get(keyOf(object));
    if (!live || !isKind(object, CRD) || storageOf(live) === storageOf(object)) return undefined;
    return `the objects of ${object.metadata.name} are stored as ${storageOf(object)}`;
  }
}
