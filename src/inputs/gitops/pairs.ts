import * as fs from "node:fs";
import { join, relative } from "node:path";
import { type KubeObject, keyOf } from "../../core/k8s/object.js";
import { groupBy, InputError } from "../../core/primitives/index.js";
import { jsonEqual } from "../../core/primitives/json.js";
import type { Manifest } from "../../core/release/release.js";
import { isDeclarative } from "./common.js";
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

/** The object is still written, as a type that declares nothing. */
function misspellingIn(written: readonly Manifest[], old: KubeObject): InputError | undefined {
  const found = written.find(
    ({ object }) =>
      object.metadata.name === old.metadata.name &&
      !isDeclarative(object) &&
      (object.kind.toLowerCase() === old.kind.toLowerCase() || jsonEqual(object.spec, old.spec)),
  );
  if (!found) return undefined;
  const [was, is] = [old, found.object].map(({ kind, apiVersion }) => `${kind} in ${apiVersion}`);
  return new InputError(`its type has changed from ${was} to ${is}`, found.origin);
}

/** A file that no longer parses declares nothing, nor does a misspelt kind. Neither must pass for a removal. */
function unparsed(before: Declaration, base: Tree, head: Tree): Declaration | undefined {
  const file = join(head.root, filesOf(before, base)[0] ?? "");
  if (!before.object || !fs.existsSync(file)) return undefined;
  const known = new Set(base.objectsIn(before.origins[0].file).map(({ object }) => keyOf(object)));
  const fresh = head.objectsIn(file).filter(({ object }) => !known.has(keyOf(object)));
  const syntaxError = base.syntaxErrorIn(before.origins[0].file) ? undefined : head.syntaxErrorIn(file);
  const failure = syntaxError ?? misspellingIn(fresh, before.object);
  return failure && { ...before, origins: [failure.origin ?? { file, line: 1 }], digest: "", open: undefined, failure };
}

/** One side's declarations, while they are being matched with the other's. */
class Unmatched {
  readonly left: Set<Declaration>;
  readonly #tree: Tree;
  /** The outermost declarations that lead to others, or could, by their files. */
  readonly #roots: Map<string, Declaration>;

  constructor({ tree, declarations }: Side) {
    this.left = new Set(declarations);
    this.#tree = tree;
    const outermost = declarations.filter(({ kind, origins }) => origins.length === 1 && kind !== "HelmRelease");
    this.#roots = new Map(outermost.map((each) => [this.rootOf(each), each]));
  }

  hasScope(scope: string): boolean {
    return [...this.#roots.values()].some((root) => root.scope === scope);
  }

  rootOf(declaration: Declaration): string {
    return filesOf(declaration, this.#tree).at(-1) ?? "";
  }

  hasRoot(file: string): boolean {
    return this.#roots.has(file);
  }

  /** Whether something applies it. A kustomize folder that is outermost on this side only has itself been left out. */
  isIncluded(declaration: Declaration, other: Unmatched): boolean {
    const root = this.rootOf(declaration);
    return declaration.origins.length > 1 && (other.hasRoot(root) || this.#roots.get(root)?.tool !== "kubectl");
  }

  /** A folder is no installation of its own on one side if it is a part of another on the other. */
  isPartOfAnother(declaration: Declaration, other: Unmatched): boolean {
    return (
      ["kubectl", "helm"].includes(declaration.tool) && fs.existsSync(join(other.#tree.root, this.rootOf(declaration)))
    );
  }
}

/**
 * Takes the declarations that `identify` matches out of both sides. One that a lasting root includes on one side only has
 * been added or removed, even though its file stays.
 */
function match(older: Unmatched, newer: Unmatched, identify: (each: Declaration) => unknown[]): Pair[] {
  const waiting = groupBy([...older.left], (each) => JSON.stringify(identify(each)));
  return [...newer.left].flatMap((after) => {
    const candidates = waiting.get(JSON.stringify(identify(after)))?.filter((each) => older.left.has(each)) ?? [];
    const isSame = (each: Declaration): boolean => {
      const [was, is] = [older.isIncluded(each, newer), newer.isIncluded(after, older)];
      // With its cluster's folder still there, a declaration that turns up in another has left that cluster.
      if (was && is) return each.scope === after.scope || !newer.hasScope(each.scope);
      return was ? !newer.hasRoot(older.rootOf(each)) : !is || !older.hasRoot(newer.rootOf(after));
    };
    const before = candidates.find(isSame);
    if (!before) return [];
    older.left.delete(before);
    newer.left.delete(after);
    return { before, after };
  });
}

/** Drops what only looks like an installation on one side, because the root that includes it on the other leaves it out. */
function dropLeftOut(side: Unmatched, other: Unmatched): void {
  const included = new Set(
    [...other.left]
      .filter((each) => other.isIncluded(each, side))
      .map((each) => JSON.stringify([each.kind, each.name])),
  );
  for (const each of side.left) {
    const isLeftOut =
      !side.isIncluded(each, other) &&
      !other.hasRoot(side.rootOf(each)) &&
      included.has(JSON.stringify([each.kind, each.name]));
    if (isLeftOut || (side.isPartOfAnother(each, other) && !each.failure)) side.left.delete(each);
  }
}

/** What a removed declaration led to is uninstalled only if that one is. */
function withFateOfParent(declaration: Declaration, removed: readonly Declaration[]): Declaration {
  const isOrphaned = removed.some(
    ({ origins: [own], isPruned, tool }) => !isPruned && tool !== "kubectl" && declaration.origins.indexOf(own) > 0,
  );
  return isOrphaned ? { ...declaration, isPruned: false } : declaration;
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
 * The installations that are declared under a path of the repository, or built from a file that changes there. What a declaration led to before
 * it failed is left out, and that declaration stands for it.
 */
export function pairsUnder(path: string, base: Side, head: Side): Pair[] {
  const [older, newer] = [new Unmatched(base), new Unmatched(head)];
  const named = ({ kind, namespace, name }: Declaration): unknown[] => [kind, namespace, name];
  const inPlace = match(older, newer, (each) => [each.scope, ...named(each)]);
  const moved = [...match(older, newer, named), ...match(older, newer, ({ kind, id }) => [kind, id])];
  dropLeftOut(newer, older);
  dropLeftOut(older, newer);
  const removed = [...older.left].map((before, _, all): Pair => {
    const after = unparsed(before, base.tree, head.tree);
    return after ? { before, after } : { before: withFateOfParent(before, all) };
  });
  const told = new Set(removed.map(({ after }) => after?.origins[0].file));
  const added = [...newer.left].filter(({ origins }) => !told.has(origins[0].file)).map((after) => ({ after }));
  const others = [...moved, ...removed, ...added];
  const hasFailed = ({ before, after }: Pair): boolean => after?.failure !== undefined && !before?.failure;
  const failed = [...inPlace, ...others].filter(hasFailed);
  const causeOf = (pair: Pair): Pair | undefined => {
    const files = pair.before && !hasFailed(pair) ? filesOf(pair.before, base.tree) : [];
    return failed.find(({ after }) => after && files.includes(filesOf(after, head.tree)[0] ?? ""));
  };
  const isInPath = (file: string): boolean => path === "" || `${file}/`.startsWith(`${path}/`);
  const differs = (file: string): boolean =>
    new Set([base, head].map(({ tree }) => tree.digestOf(tree.filesUnder(join(tree.root, file))))).size > 1;
  const concerns = (declaration: Declaration | undefined, tree: Tree): boolean =>
    declaration !== undefined &&
    (filesOf(declaration, tree).some(isInPath) ||
      (declaration.files ?? [])
        .map((file) => relative(tree.root, file))
        .some((file) => isInPath(file) && differs(file)));
  const isUnder = ({ before, after }: Pair): boolean => concerns(before, base.tree) || concerns(after, head.tree);
  const shown = [...inPlace.filter(isUnder), ...others.filter(isUnder).map((pair) => causeOf(pair) ?? pair)];
  return [...new Set(shown)].flatMap(apart);
}

export function isChanged({ before, after }: Pair): boolean {
  if ((after ?? before).isAbsent) return false;
  return (
    !before ||
    !after ||
    before.digest !== after.digest ||
    !jsonEqual([before.id, before.follows], [after.id, after.follows])
  );
}
