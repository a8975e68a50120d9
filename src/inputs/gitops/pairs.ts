import * as fs from "node:fs";
import { join, relative } from "node:path";
import { groupBy, InputError } from "../../core/primitives/index.js";
import { jsonEqual } from "../../core/primitives/json.js";
import type { Declaration } from "./declaration.js";
import type { Tree } from "./tree.js";

/** One installation on the two sides of a change. A side lacks it if the change adds or removes it. */
export type Pair = { before?: Declaration; after: Declaration } | { before: Declaration; after?: undefined };

export interface Side {
  tree: Tree;
  declarations: readonly Declaration[];
}

function filesOf({ origins }: Declaration, { root }: Tree): string[] {
  return origins.map(({ file }) => relative(root, file));
}

/** Takes the declarations that `keyOf` matches out of both sets. */
function match(older: Set<Declaration>, newer: Set<Declaration>, keyOf: (each: Declaration) => unknown[]): Pair[] {
  const waiting = groupBy([...older], (each) => JSON.stringify(keyOf(each)));
  return [...newer].flatMap((after) => {
    const before = waiting.get(JSON.stringify(keyOf(after)))?.shift();
    if (!before) return [];
    older.delete(before);
    newer.delete(after);
    return { before, after };
  });
}

/** A file that no longer parses declares nothing, which must not pass for a removal. */
function unparsed(before: Declaration, base: Tree, head: Tree): Declaration | undefined {
  const file = join(head.root, filesOf(before, base)[0] ?? "");
  try {
    if (fs.existsSync(file) && before.object) head.documentsOf(file);
    return undefined;
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    return { ...before, origins: [error.origin ?? { file, line: 1 }], digest: "", open: undefined, failure: error };
  }
}

function apart(pair: Pair): Pair[] {
  const { before, after } = pair;
  if (!before || !after) return [pair];
  const isAnother = before.reinstalls && !jsonEqual(before.id, after.id);
  if (isAnother) return [{ before: { ...before, isPruned: true } }, { after }];
  if (after.isAbsent && !before.isAbsent) return [{ before: { ...before, isPruned: true } }];
  return [before.isAbsent && !after.isAbsent ? { after } : pair];
}

/**
 * The installations that are declared under a path of the repository, on either side. What a declaration led to before
 * it failed is left out, and that declaration stands for it.
 */
export function pairsUnder(path: string, base: Side, head: Side): Pair[] {
  const [older, newer] = [new Set(base.declarations), new Set(head.declarations)];
  const named = ({ kind, namespace, name }: Declaration): unknown[] => [kind, namespace, name];
  const inPlace = match(older, newer, (each) => [each.scope, ...named(each)]);
  // A folder that is still there has become a part of another declaration.
  const isGone = (before: Declaration): boolean =>
    !["kubectl", "helm"].includes(before.tool) ||
    !fs.existsSync(join(head.tree.root, filesOf(before, base.tree)[0] ?? ""));
  const others = [
    ...match(older, newer, named),
    ...match(older, newer, ({ kind, id }) => [kind, id]),
    ...[...older]
      .filter(isGone)
      .map((before): Pair => ({ before, after: unparsed(before, base.tree, head.tree) }) as Pair),
    ...[...newer].map((after) => ({ after })),
  ];
  const hasFailed = ({ before, after }: Pair): boolean => after?.failure !== undefined && !before?.failure;
  const failed = [...inPlace, ...others].filter(hasFailed);
  const causeOf = (pair: Pair): Pair | undefined => {
    const files = pair.before && !hasFailed(pair) ? filesOf(pair.before, base.tree) : [];
    return failed.find(({ after }) => after && files.includes(filesOf(after, head.tree)[0] ?? ""));
  };
  const isUnder = ({ before, after }: Pair): boolean =>
    [...(before ? filesOf(before, base.tree) : []), ...(after ? filesOf(after, head.tree) : [])].some(
      (file) => path === "" || `${file}/`.startsWith(`${path}/`),
    );
  const shown = [...inPlace.filter(isUnder), ...others.filter(isUnder).map((pair) => causeOf(pair) ?? pair)];
  return [...new Set(shown)].flatMap(apart);
}

export function isChanged({ before, after }: Pair): boolean {
  if ((after ?? before).isAbsent) return false;
  return !before || !after || before.digest !== after.digest || !jsonEqual(before.id, after.id);
}
