import { readFile } from "node:fs/promises";
import { buffer } from "node:stream/consumers";
import type { ParsedTarEntry } from "modern-tar";
import { parseImage } from "../../core/k8s/image.js";
import { groupBy, messageOf } from "../../core/primitives/index.js";
import { isJsonObject, stringAt, stringMapAt, stringsAt } from "../../core/primitives/json.js";
import { BlobCache } from "./blob-cache.js";
import type { Descriptor } from "./digest.js";
import { jsonOf } from "./exchange.js";
import { FileTree, type LayerEntry } from "./file-tree.js";
import { entriesOf } from "./layer.js";
import { fetchDigest, fetchManifest, type ImageManifest } from "./manifest.js";
import { PULL_LIMITS, type PullOptions } from "./options.js";
import { overLimit, PullError } from "./pull-error.js";
import { Repository } from "./repository.js";

export interface ImageConfig {
  labels: Record<string, string>;
  env: Record<string, string>;
  workingDirectory: string;
  entrypoint: string[];
  command: string[];
}

type FileUse = (path: string, bytes: Uint8Array) => void;

/** An image whose layers are downloaded when a file is first asked for. Every failure is a `PullError`. */
export interface Image {
  digest: string;
  config: ImageConfig;
  /** The absolute paths of the files under these folders. A path may also name one file. */
  list(paths: readonly string[]): Promise<string[]>;
  /** The same files, with their bytes. Each call passes once over the layers that hold them. */
  files(paths: readonly string[]): Promise<Map<string, Uint8Array>>;
  /** The same, for more than fits in memory: `use` gets one file at a time, in the order of the layers. */
  eachFile(paths: readonly string[], use: FileUse): Promise<void>;
}

async function readConfig(blob: Descriptor, cache: BlobCache): Promise<ImageConfig> {
  if (blob.size > PULL_LIMITS.documentBytes) throw overLimit("its config", PULL_LIMITS.documentBytes);
  const document = jsonOf(await readFile(await cache.fileOf(blob)));
  if (!isJsonObject(document)) throw new PullError("corrupt", "its config is not a JSON object");
  const { config } = document;
  const variables = stringsAt(config, "Env").map((pair) => pair.split(/=(.*)/s, 2));
  return {
    labels: stringMapAt(config, "Labels"),
    env: Object.fromEntries(variables.map(([name = "", value = ""]) => [name, value])),
    workingDirectory: stringAt(config, "WorkingDir") || "/",
    entrypoint: stringsAt(config, "Entrypoint"),
    command: stringsAt(config, "Cmd"),
  };
}

class Layers {
  readonly #layers: ImageManifest["layers"];
  readonly #cache: BlobCache;
  readonly #signal: AbortSignal | undefined;
  #tree: Promise<FileTree> | undefined;

  constructor(layers: ImageManifest["layers"], cache: BlobCache, signal?: AbortSignal) {
    this.#layers = layers;
    this.#cache = cache;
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
    for (const [position, layer] of this.#layers.entries()) {
      const inLayer = wanted.filter(([, content]) => content.layer === position);
      await this.#extract(
        layer,
        groupBy(inLayer, ([, { entry }]) => entry),
        use,
      );
    }
  }

  async *#entries(layer: Descriptor): AsyncGenerator<ParsedTarEntry> {
    yield* entriesOf(await this.#cache.fileOf(layer), layer.digest, this.#signal);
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

  async #extract(layer: Descriptor, entries: Map<number, [string, unknown][]>, use: FileUse): Promise<void> {
    if (entries.size === 0) return;
    let position = 0;
    for await (const { body } of this.#entries(layer)) {
      const names = entries.get(position);
      if (names) {
        const bytes = await buffer(body);
        for (const [path] of names) use(path, bytes);
      }
      entries.delete(position++);
      if (entries.size === 0) break;
    }
  }
}

function failureNamer(image: string, { signal }: PullOptions): (error: unknown) => never {
  return (error) => {
    signal?.throwIfAborted();
    const failure = error instanceof PullError ? error.failure : "unsupported";
    throw new PullError(failure, `cannot read the image ${image}: ${messageOf(error)}`);
  };
}

/** The digest that `openImage` would find now, for one small request. */
export async function imageDigest(image: string, options: PullOptions = {}): Promise<string> {
  const ref = parseImage(image);
  return fetchDigest(new Repository(ref, options), ref).catch(failureNamer(image, options));
}

/** Reads an image's manifest and config. Nothing of it is run, and nothing is written but its blobs, to the cache. */
export async function openImage(image: string, options: PullOptions = {}): Promise<Image> {
  const named = failureNamer(image, options);
  const ref = parseImage(image);
  const repository = new Repository(ref, options);
  const cache = new BlobCache(repository, options);
  const manifest = await fetchManifest(repository, ref, options.platform).catch(named);
  const layers = new Layers(manifest.layers, cache, options.signal);
  return {
    digest: manifest.digest,
    config: await readConfig(manifest.config, cache).catch(named),
    list: (paths) => layers.list(paths).catch(named),
    files: (paths) => layers.files(paths).catch(named),
    eachFile: (paths, use) => layers.eachFile(paths, use).catch(named),
  };
}
