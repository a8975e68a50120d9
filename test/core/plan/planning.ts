import { hookOf, type Operation } from "../../../src/core/k8s/hooks.js";
import { keyOf, nameOf, refOf, withMetadata } from "../../../src/core/k8s/object.js";
import { planRelease } from "../../../src/core/plan/plan-release.js";
import { jsonEqual } from "../../../src/core/primitives/json.js";
import { emptyFacts, type Facts } from "../../../src/core/release/facts.js";
import { withReleaseLabels } from "../../../src/core/release/ownership/labels.js";
import { placeObject, scopeRule } from "../../../src/core/release/placement.js";
import type { Release } from "../../../src/core/release/release.js";
import type { Plan, Step } from "../../../src/core/release/step.js";
import { INSTALLERS } from "../../../src/inputs/installers/index.js";
import { namespace } from "../../engine/operations/apply/objects.js";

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
  const facts = emptyFacts(ID, INSTALLERS);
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
