import { keyOf } from "../../../core/k8s/object.js";
import { allFinished, groupBy, InputError } from "../../../core/primitives/index.js";
import type { Manifest } from "../../../core/release/release.js";
import type { Declaration } from "../../../inputs/gitops/declaration.js";
import type { Pair } from "../../../inputs/gitops/pairs.js";
import { renderRelease } from "../render.js";

/** Empty for a chart, whose objects only its own release may hold, and for what its own check will find unreadable. */
async function readPlainObjects(declaration: Declaration | undefined): Promise<Manifest[]> {
  if (!declaration?.open || declaration.reinstalls || declaration.version !== undefined) return [];
  try {
    const source = await declaration.open();
    return source.chart ? [] : (await renderRelease(source, { id: declaration.id, isUpgrade: false })).manifests;
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    return [];
  }
}

/** The old versions of the objects that each pair takes over from another of its cluster. They exist, and are not created. */
export async function findMovedObjects(pairs: readonly Pair[]): Promise<Map<Pair, Manifest[]>> {
  const moved = new Map<Pair, Manifest[]>();
  for (const group of groupBy(pairs, ({ before, after }) => (after ?? before).scope).values()) {
    const read = async (pair: Pair): Promise<{ pair: Pair; old: Manifest[]; next: Manifest[] }> => ({
      pair,
      old: await readPlainObjects(pair.before),
      next: await readPlainObjects(pair.after),
    });
    const sides = group.length > 1 ? await allFinished(group.map(read)) : [];
    const existing = new Map(sides.flatMap(({ old }) => old).map((manifest) => [keyOf(manifest.object), manifest]));
    for (const { pair, old, next } of sides) {
      const own = new Set(old.map(({ object }) => keyOf(object)));
      const arrivals = next.flatMap(({ object }) =>
        own.has(keyOf(object)) ? [] : (existing.get(keyOf(object)) ?? []),
      );
      if (arrivals.length > 0) moved.set(pair, arrivals);
    }
  }
  return moved;
}
