import { planRelease } from "../../../../src/core/plan/plan-release.js";
import type { Plan, Step } from "../../../../src/core/release/step.js";
import { offlineFacts } from "../../../../src/engine/observe/offline.js";
import { renderRelease } from "../../../../src/engine/operations/render.js";
import type { Source } from "../../../../src/inputs/sources/source.js";

const id = { name: "os", namespace: "default" };

/** An install without `from`. With `from` and `to` the same, the mending of drift. */
export async function planFor(from: Source | undefined, to: Source, runsHooks = from !== to): Promise<Plan> {
  const release = await renderRelease(to, { id, isUpgrade: from !== undefined });
  const previous = from ? await renderRelease(from, { id, isUpgrade: false }) : { ...release, manifests: [] };
  const facts = offlineFacts(previous, release, { id });
  return planRelease({ release, facts, operation: from ? "upgrade" : "install", runsHooks });
}

/** For each step, those that have sent their write before it starts, and those of them that have also ended. */
export function ancestryOf(steps: readonly Step[]): Map<string, { written: Set<string>; ended: Set<string> }> {
  const ancestry = new Map<string, { written: Set<string>; ended: Set<string> }>();
  for (const { id, after, afterWriteOf = [] } of steps) {
    const parents = [...after, ...afterWriteOf];
    ancestry.set(id, {
      written: new Set(parents.flatMap((parent) => [parent, ...ancestry.get(parent)!.written])),
      ended: new Set([...after, ...parents.flatMap((parent) => [...ancestry.get(parent)!.ended])]),
    });
  }
  return ancestry;
}
