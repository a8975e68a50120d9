import type { KubeObject } from "../../core/k8s/object.js";
import type { Origin } from "../../core/primitives/index.js";
import { InputError } from "../../core/primitives/index.js";
import type { Manifest, ReleaseId } from "../../core/release/release.js";
import type { Source, SourceOptions } from "../sources/source.js";
import type { Overlay } from "./kustomize.js";
import type { Tree } from "./tree.js";

/** One installation, as a repository declares it. */
export interface Declaration {
  /** Such as `HelmRelease`. */
  kind: string;
  /** The declaring object's own. */
  name: string;
  namespace?: string;
  /** Tells one cluster's or environment's from another's of the same name. */
  scope: string;
  /** The release that it installs. */
  id: ReleaseId;
  /** The tool that installs it. */
  tool: string;
  /** Where it is written, and then where each declaration is that leads to it. */
  origins: [Origin, ...Origin[]];
  /** Its Flux or Argo CD object, which says how it is upgraded. */
  object?: KubeObject;
  /** As it is written: it may be a range. */
  version?: string;
  /** Equal on two sides if nothing has changed that decides what it installs. */
  digest: string;
  /** The files that it is built from, besides its origins. */
  files?: readonly string[];
  /** The branches that it follows, and for which the files at hand have stood in. */
  follows?: readonly string[];
  /** Whether its tool would uninstall it if it were removed. */
  isPruned: boolean;
  /** It is declared so as to be uninstalled. */
  isAbsent?: boolean;
  /** Its tool uninstalls the release, and installs another, if the release's name or namespace changes. */
  reinstalls?: boolean;
  /** What of it could not be resolved, though the rest can be checked. */
  gaps: string[];
  /** Why nothing of it can be checked. */
  failure?: InputError;
  /** Fetches what it needs. Absent after a failure. */
  open?: () => Promise<Source>;
}

/** What leads to a declaration. */
export interface Parent {
  scope: string;
  origins: Origin[];
  files?: readonly string[];
  /** It deletes the objects that leave it. */
  prunes: boolean;
  /** Of an object that names none. */
  namespace?: string;
}

/** A declaration, and the objects that it makes, among which are further ones. */
export interface Expansion {
  declarations: Declaration[];
  children?: { manifests: Manifest[]; parent: Parent }[];
}

/** Where a declaration's files come from. */
export interface Checkout {
  /** Present if they are at hand. */
  tree?: Tree;
  /** The repository and branch that those were taken for. */
  follows?: string;
  /** Stands for the files in a digest where they are not. */
  identity?: unknown;
  open(): Promise<Tree>;
}

export interface GitSource {
  /** Absent for the repository itself. */
  url?: string;
  /** A branch, or `HEAD`. */
  branch?: string;
  /** A tag or a commit. */
  pinned?: string | { range: string };
  /** A path that it is known to hold. */
  path: string;
}

/** One side of a change to a repository, while its declarations are being found. */
export interface Site {
  tree: Tree;
  options: SourceOptions;
  /** The objects that are written in the tree. */
  written: readonly Manifest[];
  /** An object that a declaration refers to. One that a build has made comes before one that is only written. */
  find(kind: string, name: string, namespace: string | undefined, scope: string): KubeObject | undefined;
  /** The nearest to the scope first. */
  findAll(kind: string, scope: string): KubeObject[];
  checkOut(source: GitSource): Promise<Checkout>;
  /** A new folder that lasts as long as the trees. */
  newFolder(): string;
  /** Notes that these files belong to a declaration, and so are none themselves. */
  claim(tree: Tree, files: readonly string[]): void;
  isClaimed(file: string): boolean;
  /** Builds an overlay, or gives what the other side built from the same files. */
  build(tree: Tree, overlay: Overlay): Promise<string[]>;
}

/** How a tool's declarations are read. */
export interface DeclarationReader {
  /** The kinds of its objects that declare an installation, as `KIND.GROUP`. */
  kinds?: readonly string[];
  /** The files that a written object makes others from, as far as that shows without a build. */
  reaches?(manifest: Manifest, site: Site): Promise<string[]>;
  /** Whether it declares nothing but one release, and so can wait until all that it refers to is known. */
  isLeaf?(object: KubeObject): boolean;
  expand?(manifest: Manifest, parent: Parent, site: Site): Promise<Expansion>;
  /** The declarations that stand in files of the tool's own. */
  findInFiles?(site: Site): Promise<Declaration[]>;
}
