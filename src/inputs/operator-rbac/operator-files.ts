import { realpath, stat } from "node:fs/promises";
import { join, posix, sep } from "node:path";
import { decodeText, InputError } from "../../core/primitives/index.js";
import type { Image } from "../../io/oci/image.js";
import { namesIn, readInputFile } from "../sources/input/files.js";
import { tooLarge } from "../sources/input/stream.js";
import { LIMITS } from "../sources/limits.js";
import { parseYamlDocuments, type YamlDocument } from "../sources/yaml/documents.js";
import { newAliasBudget } from "../sources/yaml/expand.js";

/** An image's collections alone are tens of thousands of files. */
const MAX_ENTRIES = 200_000;
/** Larger ones are programs, such as a checkout keeps in `bin`. */
const MAX_FILE_BYTES = 8 * 1024 * 1024;

/**
 * A folder's files by relative path, under every name that links give them. The folder may come out of an image, so a
 * link that leaves it counts as broken.
 */
async function folderFiles(root: string, wants: (name: string) => boolean): Promise<Map<string, Uint8Array>> {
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

const WATCHES = ["watches.yaml", "watches.yml"];
/** Where the Operator SDK's base images keep an operator. */
const HOMES = ["/opt/ansible", "/opt/helm"];
/** Collections bring thousands of files that no task can include. */
const IGNORED = /(?:^|\/)(?:\.git|\.cache|\.local|\.?venv|__pycache__|node_modules)(?:\/|$)|\.(?:pyc|so|rst|ps1)$/;

/** The folder that holds an operator's watches, in memory. No path in it leads anywhere else. */
export class OperatorFiles {
  readonly watchesFile: string;
  /** What messages call a file. */
  readonly nameOf: (path: string) => string;
  readonly #files: ReadonlyMap<string, Uint8Array>;
  readonly #homes: readonly string[];
  readonly #parsed = new Map<string, YamlDocument | undefined>();
  readonly #listed = new Map<string, readonly string[]>();
  readonly #aliases = newAliasBudget();

  constructor(
    files: ReadonlyMap<string, Uint8Array>,
    watchesFile: string,
    nameOf: (path: string) => string,
    home?: string,
  ) {
    this.#files = files;
    this.watchesFile = watchesFile;
    this.nameOf = nameOf;
    this.#homes = home === undefined ? HOMES : [home];
  }

  /** A path as the operator writes it, relative to the operator's folder. */
  resolve(folder: string, path: string): string {
    const home = this.#homes.find((prefix) => `${path}/`.startsWith(posix.join(prefix, "/")));
    if (home !== undefined) return posix.join(".", path.slice(home.length));
    return posix.isAbsolute(path) ? path : posix.join(folder, path);
  }

  /** The path that the running operator sees. */
  absolute(path: string): string {
    return posix.join(this.#homes[0] ?? "/", path);
  }

  /** The file in the first of the folders that has it. */
  find(folders: readonly string[], ...names: readonly string[]): string | undefined {
    const paths = folders.flatMap((folder) => names.map((name) => this.resolve(folder, name)));
    return paths.find((path) => this.#files.has(path));
  }

  /** The paths of the files under a folder, at any depth. */
  under(folder: string): readonly string[] {
    const prefix = posix.join(folder, "/").replace(/^\.\//, "");
    const paths = this.#listed.get(prefix) ?? [...this.#files.keys()].filter((path) => path.startsWith(prefix)).sort();
    this.#listed.set(prefix, paths);
    return paths;
  }

  bytes(path: string): Uint8Array {
    return this.#files.get(path) ?? new Uint8Array();
  }

  text(path: string): string {
    return decodeText(this.bytes(path), this.nameOf(path));
  }

  /** Undefined if the file is absent or empty. */
  yaml(path: string): YamlDocument | undefined {
    if (!this.#parsed.has(path)) {
      const [first, second] = parseYamlDocuments(this.text(path), this.nameOf(path), this.#aliases);
      if (second)
        throw new InputError("a second YAML document, where one is expected", {
          file: this.nameOf(path),
          line: second.line,
        });
      this.#parsed.set(path, first);
    }
    return this.#parsed.get(path);
  }
}

export async function filesInDirectory(directory: string): Promise<OperatorFiles> {
  const present = await Promise.all(WATCHES.map((name) => stat(join(directory, name)).catch(() => undefined)));
  const watches = WATCHES[present.findIndex((stats) => stats?.isFile())];
  if (!watches)
    throw new InputError(
      `${directory} is not a folder that holds watches.yaml, as an image's /opt/ansible or /opt/helm does`,
    );
  const files = await folderFiles(directory, (name) => !IGNORED.test(name));
  return new OperatorFiles(files, watches, (path) => join(directory, path));
}

/** Undefined if the image has no watches where its command line, or the SDK's custom, puts them. */
export async function filesInImage(image: Image, imageName: string): Promise<OperatorFiles | undefined> {
  const { entrypoint, command, workingDirectory } = image.config;
  const flagged = /--watches-file[= ]["']?([^\s"']+)/.exec([...entrypoint, ...command].join(" "))?.[1];
  const candidates = [
    ...(flagged ? [posix.resolve("/", workingDirectory, flagged)] : []),
    ...[workingDirectory, ...HOMES].flatMap((folder) => WATCHES.map((name) => posix.resolve("/", folder, name))),
  ];
  const present = await image.list(candidates);
  const watches = candidates.find((path) => present.includes(path));
  if (watches === undefined) return undefined;
  const home = posix.dirname(watches);
  const folders = home === "/" ? [watches, "/roles", "/playbooks", "/helm-charts"] : [home];
  const wanted = (await image.list(folders)).filter((path) => !IGNORED.test(posix.relative(home, path)));
  const files = new Map([...(await image.files(wanted))].map(([path, bytes]) => [posix.relative(home, path), bytes]));
  return new OperatorFiles(files, posix.basename(watches), (path) => `${imageName}:${posix.join(home, path)}`, home);
}
