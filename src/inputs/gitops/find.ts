import * as fs from "node:fs";
import { basename, dirname, join, relative } from "node:path";
import { isKind, SECRET } from "../../core/k8s/kinds.js";
import type { KubeObject } from "../../core/k8s/object.js";
import { groupKindOf, keyOf, withMetadata } from "../../core/k8s/object.js";
import { digestOf } from "../../core/primitives/digest.js";
import type { Origin } from "../../core/primitives/index.js";
import { allFinished, InputError } from "../../core/primitives/index.js";
import { listAt, objectsAt, stringAt, valueAt } from "../../core/primitives/json.js";
import type { Manifest } from "../../core/release/release.js";
import { Limiter } from "../../io/http/limiter.js";
import type { Source, SourceOptions } from "../sources/source.js";
import {
  contentOfOverlay,
  expandContent,
  mentionsDeclaration,
  readChartIn,
  releaseIdOf,
  sourceOfChart,
  syntaxErrorIn,
  unlessUnresolved,
} from "./common.js";
import type { Checkout, Declaration, DeclarationReader, Expansion, GitSource, Parent, Site } from "./declaration.js";
import { copyCommit, copyRemote, findCommit } from "./git.js";
import { KnownObjects } from "./known-objects.js";
import type { Overlay } from "./kustomize.js";
import { buildOverlay, inputsOf, inputsOfOverlay } from "./kustomize.js";
import { KUSTOMIZATION_FILES, Tree } from "./tree.js";

/** What the two sides of a change share. */
export interface Workspace {
  /** The user's checkout. */
  repository: string;
  remotes: readonly string[];
  /** Holds the trees. */
  scratch: string;
  options: SourceOptions;
  builds: Map<string, Promise<string[]>>;
  /** Those of other repositories and revisions. */
  trees: Map<string, Promise<Tree>>;
  /** Those that declarations take values from. */
  secrets: Set<KubeObject>;
}

const BUILDS_AT_ONCE = 3;
/** Declarations that make each other without end. */
const MAX_DEPTH = 12;

/** `github.com/org/repo`, for any spelling of its address. */
function addressOf(url: string): string {
  return url
    .toLowerCase()
    .replace(/^[\w+]+:\/\/|^[^@/]*@/g, "")
    .replace(/^[^@/]*@/, "")
    .replace(/:(\d+\/)?/, "/")
    .replace(/(\.git)?\/*$/, "");
}

const depthOf = (path: string): number => path.split("/").length;

/** Finds the declarations of one tree, from the outermost inwards, so that each is seen with what its parents add. */
class Finder implements Site {
  readonly tree: Tree;
  readonly options: SourceOptions;
  readonly written: Manifest[];
  readonly #workspace: Workspace;
  readonly #readers: readonly DeclarationReader[];
  readonly #files: string[];
  readonly #claimed = new Set<string>();
  readonly #objects: KnownObjects;
  readonly #seen = new Set<string>();
  readonly #leaves: [Manifest, Parent][] = [];
  readonly #declarations: Declaration[] = [];
  readonly #limiter = new Limiter(BUILDS_AT_ONCE);
  readonly #mentioning: string[];

  constructor(tree: Tree, workspace: Workspace, readers: readonly DeclarationReader[]) {
    this.tree = tree;
    this.options = workspace.options;
    this.#workspace = workspace;
    this.#readers = readers;
    this.#files = tree.filesUnder(tree.root);
    const charts = this.#foldersWith(["Chart.yaml"]).map((folder) => `${folder}/templates/`);
    const plain = this.#files.filter((file) => !charts.some((templates) => file.startsWith(templates)));
    this.#objects = new KnownObjects(tree, this.#files);
    this.#mentioning = plain.filter(mentionsDeclaration);
    this.written = this.#mentioning.flatMap((file) => tree.objectsIn(file));
  }

  async run(): Promise<Declaration[]> {
    const folders = this.#topKustomizeFolders();
    for (const root of await this.#roots()) {
      if (this.isClaimed(root.origin.file)) continue;
      const overlays = [...folders].filter(([, inputs]) => inputs.includes(root.origin.file));
      for (const [folder] of overlays) await this.#expandFolder(folder);
      if (overlays.length === 0) await this.#take([root], this.#parentAt(dirname(root.origin.file)));
    }
    for (const reader of this.#readers) this.#declarations.push(...((await reader.findInFiles?.(this)) ?? []));
    const charts = this.#foldersWith(["Chart.yaml"]);
    for (const chart of charts) if (!this.isClaimed(join(chart, "Chart.yaml"))) await this.#expandChart(chart);
    for (const [folder, [file = ""]] of folders) if (!this.isClaimed(file)) await this.#expandFolder(folder);
    for (const manifest of this.written.filter(({ origin }) => !this.isClaimed(origin.file)))
      await this.#take([manifest], this.#parentAt(dirname(manifest.origin.file)));
    for (const file of this.#mentioning.filter((each) => !this.isClaimed(each))) this.#noteSyntaxError(file);
    await allFinished(this.#leaves.map(([manifest, parent]) => this.#expand(manifest, parent)));
    // A folder that was built to find the outermost declarations is often a part of one of them.
    return this.#declarations.filter(({ tool, origins: [{ file }] }) => tool !== "kubectl" || !this.isClaimed(file));
  }

  claim(tree: Tree, files: readonly string[]): void {
    for (const file of files) this.#claimed.add(tree.originalOf(file));
  }

  isClaimed(file: string): boolean {
    return this.#claimed.has(file);
  }

  newFolder(): string {
    return fs.mkdtempSync(join(this.#workspace.scratch, "tree-"));
  }

  find(kind: string, name: string, namespace: string | undefined, scope: string): KubeObject | undefined {
    const found = this.#objects.find(kind, name, namespace, scope);
    if (found && isKind(found, SECRET)) this.#workspace.secrets.add(found);
    return found;
  }

  findAll(kind: string, scope: string): KubeObject[] {
    return this.#objects.findAll(kind, scope);
  }

  build(tree: Tree, overlay: Overlay): Promise<string[]> {
    const { builds } = this.#workspace;
    const paths = [overlay.resources, overlay.components ?? []].map((list) =>
      list.map((path) => relative(tree.root, path)),
    );
    const key = digestOf([paths, overlay.fields, tree.digestOf(inputsOfOverlay(tree, overlay))]);
    const signal = this.options.signal ?? new AbortController().signal;
    const built = builds.get(key) ?? this.#limiter.run(signal, () => buildOverlay(overlay, this.options));
    builds.set(key, built);
    return built;
  }

  /** A clone may be a fork, or have no remote at all, so a path that the tree has speaks for it too. */
  #isOwn({ url, path }: GitSource): boolean {
    const { remotes, repository } = this.#workspace;
    if (url === undefined || [...remotes, repository].map(addressOf).includes(addressOf(url))) return true;
    const hosted = remotes.filter((remote) => /^(?:https?|ssh|git):\/\/|^[^/]+@/.test(remote));
    const mayBe =
      hosted.length === 0 || hosted.some((remote) => basename(addressOf(remote)) === basename(addressOf(url)));
    return mayBe && fs.existsSync(this.tree.pathOf(path));
  }

  async checkOut(source: GitSource): Promise<Checkout> {
    const { tree, options } = this;
    const { repository, trees } = this.#workspace;
    const { url = "", branch = "HEAD", pinned } = source;
    const isOwn = this.#isOwn(source);
    const follows = /^(?:refs\/heads\/)?(?:HEAD|main|master)$/.test(branch)
      ? addressOf(url)
      : `${addressOf(url)}@${branch}`;
    if (isOwn && pinned === undefined) return { tree, follows, open: () => Promise.resolve(tree) };
    const commit = isOwn && typeof pinned === "string" ? await findCommit(repository, pinned, options) : undefined;
    const identity = commit ?? [addressOf(url), pinned ?? branch];
    const copy = async (): Promise<Tree> => {
      const root = join(this.newFolder(), "files");
      await (commit
        ? copyCommit(repository, commit, root, options)
        : copyRemote(url, pinned ?? branch, root, options)
      ).catch((error: unknown) => {
        throw error instanceof InputError ? new InputError(`cannot fetch ${addressOf(url)}: ${error.message}`) : error;
      });
      return new Tree(root, addressOf(url));
    };
    const open = (): Promise<Tree> => {
      const opened = trees.get(digestOf(identity)) ?? copy();
      trees.set(digestOf(identity), opened);
      return opened;
    };
    return { identity, open };
  }

  #foldersWith(names: readonly string[]): string[] {
    return this.#files
      .filter((file) => names.includes(basename(file)))
      .map(dirname)
      .sort((a, b) => depthOf(a) - depthOf(b));
  }

  #parentAt(folder: string): Parent {
    return { scope: relative(this.tree.root, folder), origins: [], prunes: true };
  }

  #readerOf(object: KubeObject): DeclarationReader | undefined {
    return this.#readers.find(({ kinds }) => kinds?.includes(groupKindOf(object)));
  }

  /** The kustomize folders that no other includes, each with its inputs. */
  #topKustomizeFolders(): Map<string, string[]> {
    const all = new Map<string, string[]>();
    for (const folder of new Set(this.#foldersWith(KUSTOMIZATION_FILES))) {
      const file = this.tree.kustomizationIn(folder) ?? "";
      try {
        const own = this.tree.documentsOf(file)[0]?.value;
        // Flux's own Kustomization is often in a file of this name.
        if (stringAt(own, "kind") !== "Component" && valueAt(own, "spec") === undefined)
          all.set(folder, inputsOf(this.tree, [folder]));
      } catch (error) {
        if (!(error instanceof InputError)) throw error;
        all.set(folder, [file]);
      }
    }
    const included = new Set([...all.values()].flatMap((inputs) => inputs.slice(1)));
    return new Map([...all].filter(([, [file = ""]]) => !included.has(file)));
  }

  /** The written declarations that lead to others, and that no other leads to. */
  async #roots(): Promise<Manifest[]> {
    const parents = this.written.filter(
      ({ object }) => this.#readerOf(object) && !this.#readerOf(object)?.isLeaf?.(object),
    );
    const covered = new Set<string>();
    for (const manifest of parents) {
      const files = await this.#readerOf(manifest.object)
        ?.reaches?.(manifest, this)
        .catch((error: unknown) => {
          if (!(error instanceof InputError)) throw error;
        });
      for (const file of files ?? []) if (file !== manifest.origin.file) covered.add(file);
    }
    return parents
      .filter(({ origin }) => !covered.has(origin.file))
      .sort((a, b) => depthOf(a.origin.file) - depthOf(b.origin.file));
  }

  async #take(manifests: readonly Manifest[], parent: Parent): Promise<void> {
    const { scope } = parent;
    for (const { object, origin } of manifests)
      this.#objects.add(
        { origin, object: withMetadata(object, { namespace: object.metadata.namespace ?? parent.namespace }) },
        scope,
      );
    const fresh = manifests.filter(({ object }) => {
      const key = `${scope} ${keyOf(object)} ${parent.namespace && !object.metadata.namespace ? parent.namespace : ""}`;
      return this.#readerOf(object) && parent.origins.length < MAX_DEPTH && !this.#seen.has(key) && this.#seen.add(key);
    });
    const isLeaf = ({ object }: Manifest): boolean => this.#readerOf(object)?.isLeaf?.(object) ?? false;
    this.#leaves.push(...fresh.filter(isLeaf).map((manifest): [Manifest, Parent] => [manifest, parent]));
    const expansions = await allFinished(
      fresh.filter((each) => !isLeaf(each)).map((manifest) => this.#expand(manifest, parent)),
    );
    // In a fixed order, since what one child makes may be what the next refers to.
    for (const { manifests: made, parent: maker } of expansions.flat()) await this.#take(made, maker);
  }

  async #expand(manifest: Manifest, parent: Parent): Promise<NonNullable<Expansion["children"]>> {
    const expansion = await this.#readerOf(manifest.object)?.expand?.(manifest, parent, this);
    this.#declarations.push(...(expansion?.declarations ?? []));
    return expansion?.children ?? [];
  }

  async #adopt({ declarations, children = [] }: Expansion): Promise<void> {
    this.#declarations.push(...declarations);
    for (const { manifests, parent } of children) await this.#take(manifests, parent);
  }

  #aboutFolder(kind: string, tool: string, file: string): Omit<Declaration, "digest"> {
    const scope = relative(this.tree.root, dirname(file));
    const name = scope || ".";
    return {
      kind,
      name,
      scope,
      id: releaseIdOf(basename(name), undefined),
      tool,
      origins: [{ file, line: 1 }],
      isPruned: false,
      gaps: [],
    };
  }

  /** Its declarations cannot be seen, so the file stands for them. */
  #noteSyntaxError(file: string): void {
    const failure = syntaxErrorIn(this.tree, file);
    const about = { ...this.#aboutFolder("file", "unknown", file), name: relative(this.tree.root, file) };
    if (failure) this.#declarations.push({ ...about, digest: this.tree.digestOf([file]), failure });
  }

  async #expandFolder(folder: string): Promise<void> {
    const file = this.tree.kustomizationIn(folder) ?? "";
    const about = this.#aboutFolder("kustomize folder", "kubectl", file);
    if (this.#seen.has(file)) return;
    this.#seen.add(file);
    const expansion = await unlessUnresolved(this, about, [about.scope], () =>
      expandContent(this, about, contentOfOverlay(this, this.tree, { resources: [folder] }, about.origins[0]), {
        prunes: true,
      }),
    );
    this.#claimed.delete(file);
    await this.#adopt(expansion);
  }

  /** An umbrella chart is an installation. One that makes Applications leads to them. Any other is only a package. */
  async #expandChart(folder: string): Promise<void> {
    const { tree, options } = this;
    const about = this.#aboutFolder("chart", "helm", join(folder, "Chart.yaml"));
    const expand = async (): Promise<Expansion> => {
      const files = tree.chartFiles(folder);
      const open = async (): Promise<Source> => sourceOfChart(await readChartIn(tree, folder), {}, options);
      const lists = files.filter(
        (file) => dirname(file) === folder && /^(Chart|requirements)\.yaml$/.test(basename(file)),
      );
      const list = lists
        .flatMap((file) => tree.documentsOf(file))
        .find(({ value }) => listAt(value, "dependencies").length > 0);
      this.claim(tree, files);
      if (files.some(mentionsDeclaration)) {
        const { manifests } = await (await open()).render({
          id: about.id,
          isUpgrade: false,
          mayBeEmpty: true,
          now: Date.now(),
        });
        return {
          declarations: [],
          children: [{ manifests, parent: { ...this.#parentAt(folder), origins: about.origins } }],
        };
      }
      if (!list) return { declarations: [] };
      const origins: [Origin] = [{ file: list.file, line: list.lineOf(["dependencies"]) }];
      const version = objectsAt(list.value, "dependencies")
        .map((entry) => String(entry.version))
        .join(", ");
      return { declarations: [{ ...about, origins, files, version, digest: tree.digestOf(files), open }] };
    };
    await this.#adopt(await unlessUnresolved(this, about, [about.scope], expand));
  }
}

export function findDeclarations(
  tree: Tree,
  workspace: Workspace,
  readers: readonly DeclarationReader[],
): Promise<Declaration[]> {
  return new Finder(tree, workspace, readers).run();
}
