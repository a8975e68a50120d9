import { readdir, realpath, stat } from "node:fs/promises";
import { join, posix } from "node:path";
import ignore, { type Ignore } from "ignore";
import { decodeText } from "../../../../core/primitives/index.js";
import { type InputFile, isManifestName, readInputFile, reading } from "../../../sources/input/files.js";
import type { Draft } from "../draft.js";

export const IGNORE_FILE = ".indexignore";

/** Paths are relative to the catalog's root, with forward slashes. */
export function isWanted(path: string): boolean {
  const name = posix.basename(path);
  const isHidden = path.split("/").some((part) => part.startsWith(".") && part !== IGNORE_FILE);
  return !isHidden && (name === IGNORE_FILE || isManifestName(name));
}

/**
 * The manifests that no `.indexignore` excludes. A deeper file overrules a higher one. As in opm, and unlike in git, a
 * later `!` pattern can bring back a file of an excluded folder.
 */
export function withoutIgnored(paths: readonly string[], ignoreFiles: ReadonlyMap<string, InputFile>): string[] {
  const rules = [...ignoreFiles]
    .map(([path, { bytes, file }]) => ({
      prefix: path.slice(0, -IGNORE_FILE.length),
      lines: decodeText(bytes, file)
        .split(/\r?\n/)
        .map((line): [Ignore, boolean] => [
          ignore({ ignorecase: false }).add(line.replace(/^!/, "")),
          !line.startsWith("!"),
        ]),
    }))
    .sort((a, b) => a.prefix.length - b.prefix.length);
  const isIgnored = (path: string): boolean =>
    rules
      .filter(({ prefix }) => path.startsWith(prefix))
      .flatMap(({ prefix, lines }) => lines.filter(([pattern]) => pattern.ignores(path.slice(prefix.length))))
      .at(-1)?.[1] ?? false;
  return paths.filter((path) => isManifestName(path) && !isIgnored(path));
}

/** Unlike a source's folder, a catalog's has no limit on its size, and a part that cannot be read costs only itself. */
export async function listTree(root: string, draft: Draft, signal?: AbortSignal): Promise<string[]> {
  async function walk(relative: string, above: readonly string[], real: string): Promise<string[]> {
    signal?.throwIfAborted();
    const folder = join(root, relative);
    const entries = (await reading(folder, readdir(folder, { withFileTypes: true }))).map(async (entry) => {
      const path = posix.join(relative, entry.name);
      if (entry.name.startsWith(".") && entry.name !== IGNORE_FILE) return [];
      const isLink = entry.isSymbolicLink();
      const target = isLink ? await stat(join(root, path)).catch(() => undefined) : entry;
      if (!target?.isDirectory()) return isWanted(path) && (target?.isFile() ?? true) ? [path] : [];
      const [inner, trail] = [isLink ? await realpath(join(root, path)) : join(real, entry.name), [...above, real]];
      if (trail.includes(inner)) return [];
      return walk(path, trail, inner).catch((error: unknown) => (draft.excuse(error), []));
    });
    return (await Promise.all(entries)).flat();
  }
  const paths = (await walk("", [], await reading(root, realpath(root)))).sort();
  const ignoreFiles = new Map<string, InputFile>();
  for (const path of paths.filter((each) => posix.basename(each) === IGNORE_FILE)) {
    ignoreFiles.set(path, await readInputFile(join(root, path)));
  }
  return withoutIgnored(paths, ignoreFiles);
}
