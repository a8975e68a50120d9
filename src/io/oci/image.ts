import { parseImage } from "../../core/k8s/image.js";
import { messageOf } from "../../core/primitives/index.js";
import { BlobCache } from "./blob-cache.js";
import type { ImageConfig } from "./config.js";
import { readImageConfig } from "./config.js";
import type { Blobs } from "./digest.js";
import type { FileUse } from "./layers.js";
import { Layers } from "./layers.js";
import { fetchDigest, fetchManifest, type ImageManifest } from "./manifest.js";
import type { PullOptions } from "./options.js";
import { PullError } from "./pull-error.js";
import { Repository } from "./repository.js";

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
  /** Writes its whole file system into a new folder, and nothing outside it. */
  unpack(root: string): Promise<void>;
}

export function failureNamer(image: string, { signal }: PullOptions): (error: unknown) => never {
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
  return imageOf(manifest, cache, named, options.signal);
}

/** `named` turns each failure into one that names the image. */
export async function imageOf(
  manifest: ImageManifest,
  blobs: Blobs,
  named: (error: unknown) => never,
  signal?: AbortSignal,
): Promise<Image> {
  const layers = new Layers(manifest.layers, blobs, signal);
  return {
    digest: manifest.digest,
    config: await readImageConfig(manifest.config, blobs).catch(named),
    list: (paths) => layers.list(paths).catch(named),
    files: (paths) => layers.files(paths).catch(named),
    eachFile: (paths, use) => layers.eachFile(paths, use).catch(named),
    unpack: (root) => layers.unpack(root).catch(named),
  };
}
