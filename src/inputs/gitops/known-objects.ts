import { relative } from "node:path";
import { type KubeObject, keyOf } from "../../core/k8s/object.js";
import type { Manifest } from "../../core/release/release.js";
import { isManifestName } from "../sources/input/files.js";
import { isDeclarative } from "./common.js";
import type { Tree } from "./tree.js";

interface Scoped {
  object: KubeObject;
  scope: string;
  file: string;
}

/** How many folders two paths have in common. It is highest for the same path. */
function nearness(path: string, other: string): number {
  const parts = other.split("/");
  return path.split("/").findIndex((part, index) => part !== parts[index]) >>> 0;
}

/** The objects that declarations may refer to: what builds have made for each scope, and what is only written. */
export class KnownObjects {
  readonly #tree: Tree;
  readonly #files: readonly string[];
  readonly #built = new Map<string, Scoped[]>();
  readonly #declaredIn = new Map<string, Set<string>>();
  #written: Scoped[] | undefined;

  constructor(tree: Tree, files: readonly string[]) {
    this.#tree = tree;
    this.#files = files;
  }

  add({ object, origin: { file } }: Manifest, scope: string): void {
    if (!this.#built.get(object.kind)?.push({ object, scope, file }))
      this.#built.set(object.kind, [{ object, scope, file }]);
    if (isDeclarative(object))
      this.#declaredIn.set(scope, (this.#declaredIn.get(scope) ?? new Set<string>()).add(keyOf(object)));
  }

  find(kind: string, name: string, namespace: string | undefined, scope: string): KubeObject | undefined {
    const fits = ({ object: { metadata } }: Scoped): boolean =>
      metadata.name === name && (metadata.namespace ?? namespace) === (namespace ?? metadata.namespace);
    const own = this.#built.get(kind)?.findLast((each) => each.scope === scope && fits(each));
    return (own ?? this.#nearest(kind, scope, fits)[0])?.object;
  }

  findAll(kind: string, scope: string): KubeObject[] {
    return this.#nearest(kind, scope, () => true).map(({ object }) => object);
  }

  /** One cluster cannot hold two objects of one name, so scopes that share a declaration are different clusters. */
  #isAnotherCluster(other: string, scope: string): boolean {
    const own = this.#declaredIn.get(scope);
    return other !== scope && [...(this.#declaredIn.get(other) ?? [])].some((key) => own?.has(key));
  }

  #nearest(kind: string, scope: string, fits: (each: Scoped) => boolean): Scoped[] {
    const tree = this.#tree;
    this.#written ??= this.#files
      .filter(isManifestName)
      .flatMap((file) =>
        tree.objectsIn(file).map(({ object }) => ({ object, file, scope: relative(tree.root, file) })),
      );
    const built = (this.#built.get(kind) ?? []).filter(fits);
    // Values decide a verdict. A source is the same wherever it is declared.
    const foreign = ["ConfigMap", "Secret"].includes(kind)
      ? built.filter((each) => this.#isAnotherCluster(each.scope, scope))
      : [];
    const written = this.#written.filter(
      (each) => each.object.kind === kind && fits(each) && !foreign.some(({ file }) => file === each.file),
    );
    return [...built.filter((each) => !foreign.includes(each)), ...written].sort(
      (a, b) => nearness(b.scope, scope) - nearness(a.scope, scope),
    );
  }
}
