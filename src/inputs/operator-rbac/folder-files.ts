import { realpath, stat } from "node:fs/promises";
import { join, posix, sep } from "node:path";
import { InputError } from "../../core/primitives/errors.js";
import { namesIn, readInputFile } from "../sources/input/files.js";
import { tooLarge } from "../sources/input/stream.js";
import { LIMITS } from "../sources/limits.js";

/** An image's collections alone are tens of thousands of files. */
const MAX_ENTRIES = 200_000;
/** Larger ones are programs, such as a checkout keeps in `bin`. */
const MAX_FILE_BYTES = 8 * 1024 * 1024;

/**
 * A folder's files by relative path, under every name that links give them. The folder may come out of an image, so a
 * link that leaves it counts as broken.
 */
export async function folderFiles(root: string, wants: (name: string) => boolean): Promise<Map<string, Uint8Array>> {
  const top = await realpath(root);
  const files = new Map<string, Uint8Array>();
  let [entries, size] = [0, 0];

  async function walk(folder: string, ancestors: readonly string[]): Promise<void> {
    for (const name of (await namesIn(join(root, folder))).filter(wants)) {
      if (++entries > MAX_ENTRIES) throw new InputError(`${root} holds more than ${MAX_ENTRIES} files and folders`);
      const path = posix.join(folder, name);
      const real = await realpath(join(root, path)).catch(() => undefined);
      if (!real?.startsWith(join(top, sep)) || ancestors.includes(real)) continue;
      const stats = await stat(real);
      if (stats.isDirectory()) await walk(path, [...ancestors, real]);
      if (!stats.isFile() || stats.size > MAX_FILE_BYTES) continue;
      size += stats.size;
      if (size > LIMITS.bytes) throw tooLarge(root);
      files.set(path, (await readInputFile(join(root, path))).bytes);
    }
  }

  await walk(".", [top]);
  return files;
}
