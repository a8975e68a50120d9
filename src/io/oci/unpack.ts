import { randomUUID } from "node:crypto";
import type { Stats } from "node:fs";
import { cp, lstat, realpath, stat } from "node:fs/promises";
import { messageOf } from "../../core/primitives/index.js";
import { configOf } from "./config.js";
import { failureNamer, openImage } from "./image.js";
import type { UnpackedImage } from "./image-cache.js";
import { ImageCache } from "./image-cache.js";
import { Layers } from "./layers.js";
import { isImageLayout, openLocalImage } from "./local-image.js";
import type { PullOptions } from "./options.js";
import { PullError } from "./pull-error.js";

const PLATFORM = `linux/${process.arch === "x64" ? "amd64" : process.arch}`;

/** Pulls an image for this machine's processor, unless the cache has what its tag names now. */
export async function pullImage(image: string, cache: ImageCache, options: PullOptions): Promise<UnpackedImage> {
  const opened = await openImage(image, { ...options, platform: PLATFORM });
  return cache.provide([opened.digest, PLATFORM], () => Promise.resolve(opened));
}

/** In a user namespace, the files of another owner cannot be changed even in an overlay. So those are copied. */
async function useRoot(root: string, { uid, gid }: Stats, cache: ImageCache): Promise<UnpackedImage> {
  const config = configOf({});
  if (uid === process.getuid?.() && gid === process.getgid?.()) return { root, config };
  const unpack = async (copy: string): Promise<void> => {
    await cp(root, copy, {
      recursive: true,
      verbatimSymlinks: true,
      filter: async (path) => !isSpecial(await lstat(path)),
    }).catch((error: unknown) => {
      throw new PullError("unsupported", `cannot copy ${root}: ${messageOf(error)}`);
    });
  };
  return cache.provide(randomUUID(), () => Promise.resolve({ config, unpack }));
}

function isSpecial(stats: Stats): boolean {
  return !stats.isFile() && !stats.isDirectory() && !stats.isSymbolicLink();
}

/** `path` is an OCI layout, an archive of one or of `docker save`, or a root file system. */
export async function loadImage(
  image: string,
  path: string,
  cache: ImageCache,
  given: PullOptions,
): Promise<UnpackedImage> {
  const options = { ...given, platform: PLATFORM };
  const [file, stats] = await Promise.all([realpath(path), stat(path)]);
  if (stats.isDirectory()) {
    if (!isImageLayout(file)) return useRoot(file, stats, cache);
    const opened = await openLocalImage(image, file, options, path);
    return cache.provide([opened.digest, PLATFORM], () => Promise.resolve(opened));
  }
  return cache.provide([image, file, stats.size, stats.ctimeMs, PLATFORM], async (scratch) => {
    // An archive is unpacked as a layer is, and with the same care.
    const archive = { mediaType: "", digest: path, size: stats.size, foreign: false };
    await new Layers([archive], { fileOf: () => Promise.resolve(file) }, options.signal)
      .unpack(scratch)
      .catch(failureNamer(`${image} in ${path}`, options));
    return openLocalImage(image, scratch, options, path);
  });
}
