import { PULL_LIMITS } from "./options.js";
import { PullError } from "./pull-error.js";

/** Where a file's bytes are: which entry of which layer. */
export interface Content {
  layer: number;
  entry: number;
  size: number;
}

export interface LayerEntry {
  name: string;
  type?: string;
  linkname?: string;
  size: number;
}

interface Folder {
  type: "folder";
  children: Map<string, Node>;
}

interface Symlink {
  type: "symlink";
  target: string;
  /** The target's parts, once the link has been followed. */
  reversed?: string[];
}

type Node = Folder | { type: "file"; content: Content } | Symlink | { type: "special" };

const WHITEOUT = ".wh.";
const OPAQUE = ".wh..wh..opq";
/** As in Linux. */
const MAX_LINKS = 40;
/** Names looked up in one listing. A few links that lead to each other's folders multiply them without end. */
const MAX_STEPS = 2 * PULL_LIMITS.entries;

function newFolder(): Folder {
  return { type: "folder", children: new Map() };
}

function partsOf(path: string): string[] {
  const parts = path.split("/").filter((part) => part !== "" && part !== ".");
  if (parts.length <= PULL_LIMITS.pathDepth) return parts;
  throw new PullError("unsupported", `it has a path more than ${PULL_LIMITS.pathDepth} folders deep`);
}

function splitPath(path: string): [folder: string[], name: string] {
  const parts = partsOf(path);
  return [parts.slice(0, -1), parts.at(-1) ?? ".."];
}

/** The names in an image's file system, without their bytes. No path or link leads out of it: `/..` is `/`. */
export class FileTree {
  readonly #root = newFolder();
  #folders = 0;
  #steps = 0;

  /** Layers are applied from the lowest up. */
  apply(layer: number, entries: readonly LayerEntry[]): void {
    // A whiteout hides only what lower layers hold, wherever it stands in its own.
    for (const { name } of entries) if (name.includes(WHITEOUT)) this.#whiteOut(name);
    for (const [position, entry] of entries.entries()) {
      const [parents, name] = splitPath(entry.name);
      if (name === ".." || [...parents, name].some((part) => part.startsWith(WHITEOUT))) continue;
      const folder = this.#resolve(parents, true);
      if (folder?.type !== "folder") continue;
      const content = { layer, entry: position, size: entry.size };
      folder.children.set(name, this.#nodeFor(entry, content, folder.children.get(name)));
    }
  }

  /** Every name, a folder before what it holds. No link is followed, so no path leads through one. */
  *walk(folder: Folder = this.#root, prefix = ""): Generator<[path: string, node: Node]> {
    for (const [name, node] of folder.children) {
      yield [`${prefix}/${name}`, node];
      if (node.type === "folder") yield* this.walk(node, `${prefix}/${name}`);
    }
  }

  /** The files under a folder, or the one file that the path names, by absolute path. Links are followed. */
  filesUnder(path: string): Map<string, Content> {
    const files = new Map<string, Content>();
    const inside = new Set<Node>();
    const lastStep = this.#steps + MAX_STEPS;
    let nameBytes = 0;
    const visit = (name: string, trail: readonly Node[] | undefined, depth: number): void => {
      const node = trail && (trail.at(-1) ?? this.#root);
      if (node?.type === "file") nameBytes += name.length;
      if (this.#steps > lastStep || nameBytes > PULL_LIMITS.nameBytes)
        throw new PullError("unsupported", `the links under ${path} lead to too many files`);
      if (node?.type === "file") files.set(name, node.content);
      if (node?.type !== "folder" || inside.has(node) || depth > PULL_LIMITS.pathDepth) return;
      inside.add(node);
      for (const child of [...node.children.keys()].sort())
        visit(`${name}/${child}`, this.#follow([child], trail), depth + 1);
      inside.delete(node);
    };
    const parts = partsOf(path);
    visit(parts.map((part) => `/${part}`).join(""), this.#follow(parts), parts.length);
    return files;
  }

  #whiteOut(path: string): void {
    const [parents, name] = splitPath(path);
    // Overlay file systems follow no link here: a folder that replaces a link must not empty the link's target.
    let folder: Node | undefined = this.#root;
    for (const part of parents) folder = folder?.type === "folder" ? folder.children.get(part) : undefined;
    if (folder?.type !== "folder") return;
    if (name === OPAQUE) folder.children.clear();
    else if (name.startsWith(WHITEOUT)) folder.children.delete(name.slice(WHITEOUT.length));
  }

  #nodeFor({ type = "file", linkname = "" }: LayerEntry, content: Content, existing: Node | undefined): Node {
    if (type === "file") return { type, content };
    if (type === "symlink") return { type, target: linkname };
    if (type === "directory") return existing?.type === "folder" ? existing : newFolder();
    if (type !== "link") return { type: "special" };
    // A hard link keeps what its target holds now, whatever later layers do to that name.
    const [parents, name] = splitPath(linkname);
    const folder = this.#resolve(parents);
    const target = folder?.type === "folder" ? folder.children.get(name) : undefined;
    return target && target.type !== "folder" ? target : { type: "special" };
  }

  #resolve(parts: readonly string[], createFolders = false): Node | undefined {
    const trail = this.#follow(parts, [], createFolders);
    return trail && (trail.at(-1) ?? this.#root);
  }

  /** The nodes from below the root down to what the path names, with no link among them. It starts where `from` ends. */
  #follow(parts: readonly string[], from: readonly Node[] = [], createFolders = false): Node[] | undefined {
    const pending = parts.toReversed();
    const trail = [...from];
    let links = 0;
    for (let part = pending.pop(); part !== undefined; part = pending.pop()) {
      this.#steps++;
      const folder = trail.at(-1) ?? this.#root;
      if (folder.type !== "folder") return undefined;
      if (part === "..") {
        trail.pop();
        continue;
      }
      const node = folder.children.get(part) ?? (createFolders ? this.#addFolder(folder, part) : undefined);
      if (node === undefined) return undefined;
      if (node.type !== "symlink") trail.push(node);
      else if (++links > MAX_LINKS) return undefined;
      else {
        if (node.target.startsWith("/")) trail.length = 0;
        pending.push(...(node.reversed ??= partsOf(node.target).reverse()));
      }
    }
    return trail;
  }

  #addFolder(parent: Folder, name: string): Folder {
    if (++this.#folders > PULL_LIMITS.entries) throw new PullError("unsupported", "its paths imply too many folders");
    const folder = newFolder();
    parent.children.set(name, folder);
    return folder;
  }
}
