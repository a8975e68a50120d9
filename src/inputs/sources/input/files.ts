import { createReadStream, readFileSync, type Stats, statSync } from "node:fs";
import { readdir, readFile, realpath, stat } from "node:fs/promises";
import { join } from "node:path";
import { codeOf, InputError, messageOf } from "../../../core/primitives/index.js";
import { LIMITS } from "../limits.js";
import { readStream, tooLarge } from "./stream.js";

/** Bytes, and what messages call them. */
export interface InputFile {
  file: string;
  bytes: Uint8Array;
}

const REASONS: Readonly<Record<string, string>> = {
  ENOENT: "no such file or folder",
  ENOTDIR: "no such file or folder",
  EACCES: "permission denied",
  EISDIR: "it is a folder",
  ELOOP: "its symbolic links form a loop",
};

function unreadable(path: string, error: unknown): InputError {
  if (error instanceof InputError) return error;
  const reason = REASONS[codeOf(error) ?? ""] ?? messageOf(error);
  return new InputError(`cannot read ${path}: ${reason}`, undefined, { cause: error });
}

export async function reading<T>(path: string, action: Promise<T>): Promise<T> {
  try {
    return await action;
  } catch (error) {
    throw unreadable(path, error);
  }
}

export function statOf(path: string): Promise<Stats> {
  return reading(path, stat(path));
}

export async function isFolder(path: string): Promise<boolean> {
  return (await stat(path).catch(() => undefined))?.isDirectory() ?? false;
}

export function namesIn(folder: string): Promise<string[]> {
  return reading(folder, readdir(folder)).then((names) => names.sort());
}

export async function readInputFile(file: string): Promise<InputFile> {
  const stats = await statOf(file);
  if (stats.size > LIMITS.bytes) throw tooLarge(file);
  // A pipe, such as the shell's `<(...)`, does not know its size.
  const bytes = stats.isFile() ? readFile(file) : readStream(createReadStream(file), file);
  return { file, bytes: await reading(file, bytes) };
}

/** For thousands of small regular files, where waiting for each costs several times more than reading it. */
export function readInputFileSync(file: string): InputFile {
  try {
    if (statSync(file).size > LIMITS.bytes) throw tooLarge(file);
    return { file, bytes: readFileSync(file) };
  } catch (error) {
    throw unreadable(file, error);
  }
}

export function isManifestName(name: string): boolean {
  return /\.(?:ya?ml|json)$/i.test(name);
}

export interface FolderFilter {
  wants: (name: string) => boolean;
  /** Every folder unless given. */
  enters?: (name: string) => boolean;
  withHidden?: boolean;
  /** Lists a file under each link that leads to it. */
  withEveryLink?: boolean;
}

/**
 * The files under a folder, sorted by name at each level. Links are followed, and a file that several lead to is listed
 * once. Skipping hidden entries makes a mounted ConfigMap, whose files link into `..data`, read like a plain folder.
 */
async function listFolder(root: string, filter: FolderFilter): Promise<string[]> {
  const visited = new Set<string>();
  const files: string[] = [];
  let size = 0;

  const realOf = (path: string): Promise<string> => reading(path, realpath(path));

  async function isFirstVisit(path: string): Promise<boolean> {
    return visited.size < visited.add(filter.withEveryLink ? path : await realOf(path)).size;
  }

  function refuseExcess(): void {
    if (size > LIMITS.bytes) throw tooLarge(root);
    if (visited.size > LIMITS.filesInFolder)
      throw new InputError(`${root} holds more than the limit of ${LIMITS.filesInFolder} files and folders`);
  }

  async function walk(folder: string, above: readonly string[] = []): Promise<void> {
    const real = await realOf(folder);
    if (above.includes(real) || !(await isFirstVisit(folder))) return;
    for (const name of await namesIn(folder)) {
      if (name.startsWith(".") && !filter.withHidden) continue;
      const path = join(folder, name);
      // A broken link matters only if it would have been read.
      const stats = filter.wants(name) ? await statOf(path) : await stat(path).catch(() => undefined);
      if (stats?.isDirectory()) {
        if (filter.enters?.(name) ?? true) await walk(path, [...above, real]);
      } else if (stats?.isFile() && filter.wants(name) && (await isFirstVisit(path))) {
        size += stats.size;
        files.push(path);
      }
      refuseExcess();
    }
  }

  await walk(root);
  return files;
}

export async function readFolder(root: string, filter: FolderFilter = { wants: isManifestName }): Promise<InputFile[]> {
  const files: InputFile[] = [];
  for (const path of await listFolder(root, filter)) files.push(await readInputFile(path));
  return files;
}
