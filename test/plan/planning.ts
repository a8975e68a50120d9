import { emptyFacts, type Facts } from "../../src/model/facts.js";
import { hookOf, type Operation } from "../../src/model/hooks.js";
import { jsonEqual } from "../../src/model/json.js";
import { keyOf, nameOf, refOf, withMetadata } from "../../src/model/object.js";
import { withReleaseLabels } from "../../src/model/ownership.js";
import { placeObject, scopeRule } from "../../src/model/placement.js";
import type { Release } from "../../src/model/release.js";
import type { Plan, Step } from "../../src/model/step.js";
import { planRelease } from "../../src/plan/plan-release.js";
import { namespace } from "../apply/objects.js";

export const ID = { name: "demo", namespace: "shop" };
export const GROUP = "shop.test";

export const placed = (object: any): any => placeObject(object, ID.namespace, scopeRule([])(object));

export function releaseOf(objects: readonly any[]): Release {
  const manifests = objects.map((object, index) => ({
    object: placed(object),
    origin: { file: "in.yaml", line: index + 1 },
  }));
  return { kind: "manifests", version: "2", manifests, notes: [] };
}

/** The facts of a cluster in which pawl has installed `older`, for an upgrade to `newer`. */
export function factsAfter(older: readonly any[], newer: readonly any[]): Facts {
  const facts = emptyFacts(ID);
  facts.live.set(keyOf(namespace(ID.namespace)), namespace(ID.namespace));
  for (const object of older.map(placed)) {
    const [key, uid] = [keyOf(object), `uid of ${nameOf(object)}`];
    facts.live.set(key, withMetadata(withReleaseLabels(object, ID), { uid }));
    facts.inventory.set(key, { ref: refOf(object), uid });
    if (!hookOf(object) && newer.some((wanted) => jsonEqual(placed(wanted), object))) facts.upToDate.add(key);
  }
  return facts;
}

export function planned(older: readonly any[], newer: readonly any[], runsHooks = true) {
  const [release, facts] = [releaseOf(newer), factsAfter(older, newer)];
  const operation: Operation = older.length === 0 ? "install" : "upgrade";
  return { release, facts, plan: planRelease({ release, facts, operation, runsHooks }) };
}

/** `create deployment/web` */
export const titleOf = ({ action, object }: Step): string => (object ? `${action} ${nameOf(object)}` : action);

/** For each step, all that must have ended before it starts. */
export function ancestry({ steps }: Plan): Map<string, Set<string>> {
  const ancestors = new Map<string, Set<string>>();
  for (const { id, after } of steps) ancestors.set(id, new Set(after.flatMap((one) => [one, ...ancestors.get(one)!])));
  return ancestors;
}

/** One line for the steps of each depth, without the checkpoints. */
export function outline(plan: Plan): string[] {
  const depths = new Map<string, number>();
  const lines: string[][] = [];
  for (const step of plan.steps) {
    const depth = Math.max(-1, ...step.after.map((id) => depths.get(id)!)) + 1;
    depths.set(step.id, depth);
    if (step.action !== "checkpoint") (lines[depth] ??= []).push(titleOf(step));
  }
  return lines.filter(Boolean).map((titles) => titles.join(", "));
}
