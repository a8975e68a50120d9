import { createHash } from "node:crypto";
import * as fs from "node:fs";
import { join, relative, resolve } from "node:path";
import { digestOf } from "../../core/primitives/digest.js";
import { decodeText, InputError } from "../../core/primitives/index.js";
import { objectsAt, stringAt, valueAt } from "../../core/primitives/json.js";
import type { Manifest } from "../../core/release/release.js";
import { readInputFileSync } from "../sources/input/files.js";
import type { Located } from "../sources/manifests.js";
import { documentsIn, manifestOf } from "../sources/manifests.js";

export const KUSTOMIZATION_FILES = ["kustomization.yaml", "kustomization.yml", "Kustomization"];

/** Tools' own settings often have a type too. An object with a `generateName` is for `kubectl create`. */
function isMeantAsObject(value: unknown): boolean {
  const has = (...keys: string[]): boolean => keys.some((key) => valueAt(value, key) !== undefined);
  const isOwnSetting = stringAt(value, "apiVersion")?.startsWith("kustomize.config.k8s.io/");
  return (
    has("apiVersion", "kind") &&
    has("metadata", "spec") &&
    !isOwnSetting &&
    !stringAt(value, "metadata", "generateName")
  );
}

/** A private copy of a repository's files, which holds no link that leads out of it. Its paths are absolute. */
export class Tree {
  readonly root: string;
  /** What messages call its top. */
  readonly #shownAs: string;
  /** For a tree that was put together from another's files: where each came from. */
  readonly #originals: ReadonlyMap<string, string>;
  readonly #digests = new Map<string, string>();
  readonly #documents = new Map<string, Located[]>();

  constructor(root: string, shownAs: string, originals: ReadonlyMap<string, string> = new Map()) {
    this.root = root;
    this.#shownAs = shownAs;
    this.#originals = originals;
  }

  /** A path that a declaration gives. One that starts with `/` starts at the repository's top. */
  pathOf(path: string, from = this.root): string {
    const joined = path.startsWith("/") ? join(this.root, path) : join(from, path);
    if (!this.holds(joined)) throw new InputError(`the path ${path} leads out of the repository`);
    return resolve(joined);
  }

  holds(path: string): boolean {
    return `${path}/`.startsWith(`${this.root}/`);
  }

  isFolder(path: string): boolean {
    return fs.existsSync(`${path}/`);
  }

  /** The files at or under a path, in order. */
  filesUnder(path: string): string[] {
    if (!this.isFolder(path)) return fs.existsSync(path) ? [path] : [];
    const entries = fs.readdirSync(path, { withFileTypes: true }).sort((a, b) => (a.name < b.name ? -1 : 1));
    // A link to a folder may lead in a circle.
    return entries.flatMap((entry) =>
      entry.isSymbolicLink() && this.isFolder(join(path, entry.name)) ? [] : this.filesUnder(join(path, entry.name)),
    );
  }

  kustomizationIn(folder: string): string | undefined {
    return KUSTOMIZATION_FILES.map((name) => join(folder, name)).find((file) => fs.existsSync(file));
  }

  originalOf(file: string): string {
    return this.#originals.get(file) ?? file;
  }

  /** With the names that the user knows, in place of the copy's. */
  shown(text: string): string {
    const top = this.#shownAs === "" ? "" : `${this.#shownAs}/`;
    return text.replaceAll(`${this.root}/`, top).replaceAll(this.root, this.#shownAs || ".");
  }

  textOf(file: string): string {
    return decodeText(readInputFileSync(file).bytes, this.shown(file));
  }

  /** Of a file that a declaration names. Undefined if there is none. */
  bytesAt(path: string): Uint8Array | undefined {
    return this.filesUnder(this.pathOf(path)).map(readInputFileSync)[0]?.bytes;
  }

  mentions(file: string, text: string): boolean {
    return fs.readFileSync(file).includes(text);
  }

  documentsOf(file: string): Located[] {
    const documents = this.#documents.get(file) ?? documentsIn([{ ...readInputFileSync(file), file }]);
    this.#documents.set(file, documents);
    return documents;
  }

  /** Why a file does not parse, or why something in it that is meant as an object is none. */
  syntaxErrorIn(file: string): InputError | undefined {
    try {
      for (const document of this.documentsOf(file)) if (isMeantAsObject(document.value)) manifestOf(document);
      return undefined;
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
      return error;
    }
  }

  /** The objects in a file, whatever else it holds. A template, or a file that is no YAML, has none. */
  objectsIn(file: string): Manifest[] {
    const orNone = <T>(read: () => T[]): T[] => {
      try {
        return read();
      } catch (error) {
        if (!(error instanceof InputError)) throw error;
        return [];
      }
    };
    return orNone(() => this.documentsOf(file)).flatMap((document) => orNone(() => [manifestOf(document)]));
  }

  /** Equal for two trees that have the same content in these files. */
  digestOf(files: readonly string[]): string {
    const ofFile = (file: string): string => {
      const digest = this.#digests.get(file) ?? createHash("sha256").update(fs.readFileSync(file)).digest("hex");
      this.#digests.set(file, digest);
      return digest;
    };
    return digestOf(files.map((file) => [relative(this.root, file), ofFile(file)]));
  }

  /** A chart's files, with those of the subcharts that it names by `file://`. */
  chartFiles(folder: string, above: readonly string[] = []): string[] {
    const lists = ["Chart.yaml", "requirements.yaml"]
      .map((name) => join(folder, name))
      .filter((file) => fs.existsSync(file));
    const local = lists
      .flatMap((file) => objectsAt(this.documentsOf(file)[0]?.value, "dependencies"))
      .flatMap((entry) => /^file:\/\/(.*)/.exec(stringAt(entry, "repository") ?? "")?.[1] ?? [])
      .map((path) => resolve(folder, path));
    if (!local.every((path) => this.holds(path)))
      throw new InputError("a dependency's file:// path leads out of the repository");
    const others = local.filter((path) => path !== folder && !above.includes(path));
    return [...this.filesUnder(folder), ...others.flatMap((path) => this.chartFiles(path, [...above, folder]))];
  }
}
