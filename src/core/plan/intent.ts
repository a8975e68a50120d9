import { expires, isMigration, migrationOccasion, runsOnce } from "../k8s/jobs.js";
import { keyOf, type ObjectKey, refOf } from "../k8s/object.js";
import { digestOf } from "../primitives/digest.js";
import type { Wait } from "../release/events.js";
import type { Facts } from "../release/facts.js";
import type { Inventory } from "../release/inventory.js";
import { belongsTo } from "../release/ownership/labels.js";
import { pruneCandidatesOf } from "../release/prune-candidates.js";
import type { Plan, Step } from "../release/step.js";

function keysOf(steps: readonly Step[], ...actions: Step["action"][]): Set<string> {
  return new Set(steps.flatMap(({ action, object }) => (object && actions.includes(action) ? keyOf(object) : [])));
}

/** What left the release and stays in the cluster. */
export function keptBy({ objects, payload }: Plan, facts: Facts): Wait[] {
  return pruneCandidatesOf({ manifests: objects, payload }, facts).flatMap((candidate) =>
    "why" in candidate ? { object: candidate.entry.ref, reason: candidate.why } : [],
  );
}

/**
 * A run stores the inventory only at its start and its end. After a crash, its finished steps are the only record that
 * a Job which has since vanished must not run again.
 */
export function withFinishedJobs(stored: Inventory, plan: Plan, done: ReadonlySet<number>, version: string): Inventory {
  const inventory = new Map(stored);
  for (const [position, step] of plan.steps.entries()) {
    const object = done.has(position) && "index" in step ? plan.objects[step.index ?? -1]?.object : undefined;
    if (!object || !runsOnce(object)) continue;
    const entry = { ref: refOf(object), ...inventory.get(keyOf(object)) };
    if (step.action === "run-hook" && isMigration(object)) entry.ran = migrationOccasion(object, step.phase, version);
    else if (step.action !== "run-hook" && expires(object))
      entry.verified = { resourceVersion: "", digest: digestOf(object) };
    else continue;
    inventory.set(keyOf(object), entry);
  }
  return inventory;
}

/**
 * The inventory to store before a plan's remaining steps run. An object that they may create is listed without a UID,
 * so that it is known as the release's however early pawl dies.
 */
export function intendedInventory(plan: Plan, remaining: readonly Step[], facts: Facts): Inventory {
  const staying = new Set(plan.objects.map(({ object }) => keyOf(object)));
  const inventory: Inventory = new Map(
    [...facts.inventory].filter(([key]) => staying.has(key) || facts.unreadable.has(key)),
  );
  for (const { entry, fate } of pruneCandidatesOf({ manifests: plan.objects, payload: plan.payload }, facts)) {
    if (fate !== "forget")
      inventory.set(keyOf(entry.ref), { ...entry, verified: undefined, kept: fate === "keep" || undefined });
  }
  const written = keysOf(plan.steps, "create", "update", "unchanged", "widen", "run-hook");
  const due = keysOf(remaining, "create", "update", "unchanged");
  const mayRunAgain = (key: ObjectKey): boolean => due.has(key) && !facts.verified.has(key);
  const [replaced, adopted] = [keysOf(remaining, "remove", "run-hook"), keysOf(remaining, "adopt")];
  for (const { object, shared } of plan.objects) {
    const key = keyOf(object);
    if (!written.has(key) || (facts.unreadable.has(key) && inventory.has(key))) continue;
    const live = facts.live.get(key);
    const mayBeReplaced = replaced.has(key) || (runsOnce(object) && mayRunAgain(key));
    const isOwn = live !== undefined && (belongsTo(live, facts.id) || adopted.has(key));
    const uid = live?.metadata.deletionTimestamp || (isOwn && mayBeReplaced) ? undefined : live?.metadata.uid;
    const { verified, ran } = inventory.get(key) ?? {};
    inventory.set(key, { ref: refOf(object), uid, shared, verified, ran });
  }
  return inventory;
}
