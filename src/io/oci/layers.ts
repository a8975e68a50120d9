import { createWriteStream } from "node:fs";
import { link, mkdir, symlink } from "node:fs/promises";
import { buffer } from "node:stream/consumers";
import { pipeline } from "node:stream/promises";
import type { ParsedTarEntry } from "modern-tar";
import { groupBy } from "../../core/primitives/index.js";
import type { Blobs, Descriptor } from "./digest.js";
import { type Content, FileTree, type LayerEntry } from "./file-tree.js";
import { entriesOf } from "./layer.js";
import type { ImageManifest } from "./manifest.js";
import { PULL_LIMITS } from "./options.js";
import { overLimit, PullError } from "./pull-error.js";

export type FileUse = (path: string, bytes: Uint8Array) => void;

type Wanted = readonly (readonly [path: string, content: Content])[];
type BodyUse = (paths: [string, ...string[]], entry: ParsedTarEntry) => Promise<void>;

/** The file system that an image's layers add up to. */
export class Layers {
  readonly #layers: ImageManifest["layers"];
  readonly #blobs: Blobs;
  readonly #signal: AbortSignal | undefined;
  #tree: Promise<FileTree> | undefined;

  constructor(layers: ImageManifest["layers"], blobs: Blobs, signal?: AbortSignal) {
    this.#layers = layers;
    this.#blobs = blobs;
    this.#signal = signal;
  }

  async list(paths: readonly string[]): Promise<string[]> {
    const tree = await (this.#tree ??= this.#index());
    return [...new Set(paths.flatMap((path) => [...tree.filesUnder(path).keys()]))];
  }

  async files(paths: readonly string[]): Promise<Map<string, Uint8Array>> {
    const tree = await (this.#tree ??= this.#index());
    const wanted = paths.flatMap((path) => [...tree.filesUnder(path)]);
    const contents = [...new Set(wanted.map(([, content]) => content))];
    if (contents.reduce((sum, { size }) => sum + size, 0) > PULL_LIMITS.readBytes) {
      throw overLimit("what is to be read from it", PULL_LIMITS.readBytes);
    }
    const files = new Map<string, Uint8Array>(wanted.map(([path]) => [path, new Uint8Array()]));
    await this.eachFile(paths, (path, bytes) => files.set(path, bytes));
    return files;
  }

  async eachFile(paths: readonly string[], use: FileUse): Promise<void> {
    const tree = await (this.#tree ??= this.#index());
    const wanted = paths.flatMap((path) => [...tree.filesUnder(path)]);
    const [large] = wanted.find(([, { size }]) => size > PULL_LIMITS.readBytes) ?? [];
    if (large) throw overLimit(large, PULL_LIMITS.readBytes);
    await this.#extract(wanted, async (names, { body }) => {
      const bytes = await buffer(body);
      for (const path of names) use(path, bytes);
    });
  }

  /**
   * Writes all of it into a new folder. Links are resolved in the tree of names and made last, so no write follows one.
   * Owners, devices and set-user-ID bits are left out.
   */
  async unpack(root: string): Promise<void> {
    const nodes = [...(await (this.#tree ??= this.#index())).walk()];
    const files = nodes.flatMap(([path, node]) => (node.type === "file" ? [[root + path, node.content] as const] : []));
    const contents = [...new Set(files.map(([, content]) => content))];
    if (contents.reduce((sum, { size }) => sum + size, 0) > PULL_LIMITS.unpackedBytes)
      throw overLimit("it, unpacked,", PULL_LIMITS.unpackedBytes);
    await mkdir(root);
    for (const [path, { type }] of nodes) if (type === "folder") await mkdir(root + path);
    await this.#extract(files, async ([first, ...others], { header, body }) => {
      const mode = ((header.mode ?? 0o644) & 0o755) | 0o600;
      await pipeline(body, createWriteStream(first, { flags: "wx", mode }));
      for (const path of others) await link(first, path);
    });
    for (const [path, node] of nodes)
      if (node.type === "symlink" && node.target) await symlink(node.target, root + path);
  }

  async *#entries(layer: Descriptor): AsyncGenerator<ParsedTarEntry> {
    yield* entriesOf(await this.#blobs.fileOf(layer), layer.digest, this.#signal);
  }

  async #index(): Promise<FileTree> {
    if (this.#layers.reduce((sum, { size }) => sum + size, 0) > PULL_LIMITS.imageBytes)
      throw overLimit("it", PULL_LIMITS.imageBytes);
    if (this.#layers.some((layer) => layer.foreign))
      throw new PullError("unsupported", "it has a layer outside its registry");
    const tree = new FileTree();
    let [count, nameBytes] = [0, 0];
    for (const [position, layer] of this.#layers.entries()) {
      const entries: LayerEntry[] = [];
      for await (const { header } of this.#entries(layer)) {
        const { name, type, linkname = "", size } = header;
        nameBytes += name.length + linkname.length;
        if (nameBytes > PULL_LIMITS.nameBytes) throw overLimit("its list of files", PULL_LIMITS.nameBytes);
        if (++count > PULL_LIMITS.entries)
          throw new PullError("unsupported", `it has more than ${PULL_LIMITS.entries} files`);
        entries.push({ name, type, linkname, size });
      }
      tree.apply(position, entries);
    }
    return tree;
  }

  /** Passes once over each layer that holds a wanted file. */
  async #extract(wanted: Wanted, use: BodyUse): Promise<void> {
    for (const [index, layer] of this.#layers.entries()) {
      const inLayer = wanted.filter(([, content]) => content.layer === index);
      const entries = groupBy(inLayer, ([, { entry }]) => entry);
      if (entries.size === 0) continue;
      let position = 0;
      for await (const entry of this.#entries(layer)) {
        const [first, ...others] = entries.get(position)?.map(([path]) => path) ?? [];
        if (first !== undefined) await use([first, ...others], entry);
        entries.delete(position++);
        if (entries.size === 0) break;
      }
    }
  }
}
