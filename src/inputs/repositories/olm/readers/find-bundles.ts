import { basename, join, posix, resolve } from "node:path";
import { groupBy } from "../../../../core/primitives/index.js";
import { isPackageFile } from "../../../sources/bundle/contents.js";
import { Field } from "../../../sources/bundle/field.js";
import { type BundleMetadata, isDependencyFile, metadataIn } from "../../../sources/bundle/metadata.js";
import { type InputFile, readInputFileSync } from "../../../sources/input/files.js";
import { documentsIn, type Located } from "../../../sources/manifests.js";
import type { Draft } from "../draft.js";
import { type GraphMode, type PackageFile, packageFileIn } from "./csv-package.js";

export interface BundleFolder {
  path: string;
  /** Absent in the older layout. */
  metadata?: BundleMetadata;
  manifests: string[];
  dependencyFiles: InputFile[];
}

/** A package's bundles on disk, of which no manifest has been read yet. */
export interface PackageFolders {
  name: string;
  folders: BundleFolder[];
  mode?: GraphMode;
  packageFile?: PackageFile;
}

const MODES = new Map<string, GraphMode>([
  ["replaces", "replaces"],
  ["semver", "semver"],
  ["semver-skippatch", "semver-skippatch"],
]);
const BUNDLE_MARK = /^(?:(.*)\/)?(?:metadata\/annotations\.ya?ml|manifests\/[^/]+)$/i;
const CSV_NAME = /clusterserviceversion|[._-]csv\./i;

function modeIn(ci: Located | undefined): GraphMode | undefined {
  const field = ci && new Field(ci).at("updateGraph");
  if (!field?.text()) return undefined;
  const mode = MODES.get(field.text().replace(/-mode$/, ""));
  if (!mode) throw field.error("must be replaces-mode, semver-mode or semver-skippatch");
  return mode;
}

/** Reads the files of one name, by their folder. One that cannot be read is a problem of that folder's package. */
function readByFolder<T>(
  root: string,
  paths: readonly string[],
  draft: Draft,
  read: (documents: Located[]) => T | undefined,
): Map<string, T> {
  const found = new Map<string, T>();
  for (const path of paths) {
    try {
      const value = read(documentsIn([readInputFileSync(join(root, path))]));
      if (value !== undefined) found.set(posix.dirname(path), value);
    } catch (error) {
      draft.excuse(error, basename(resolve(root, path, "..")));
    }
  }
  return found;
}

function bundleRoots(paths: readonly string[], packageFiles: ReadonlyMap<string, unknown>): string[] {
  const marked = new Set(
    paths.flatMap((path) => {
      const match = BUNDLE_MARK.exec(path);
      return match ? [match[1] ?? "."] : [];
    }),
  );
  const isInMarked = (folder: string): boolean =>
    marked.has(folder) || (folder !== "." && isInMarked(posix.dirname(folder)));
  const bare = paths.flatMap((path) => {
    const folder = posix.dirname(path);
    const isVersion = folder !== "." && packageFiles.has(posix.dirname(folder));
    return (isVersion || CSV_NAME.test(posix.basename(path))) && !isInMarked(folder) ? [folder] : [];
  });
  return [...new Set([...marked, ...bare])].sort();
}

/** Each path under the nearest root above it, and relative to that. */
function filesByRoot(paths: readonly string[], roots: ReadonlySet<string>): Map<string, string[]> {
  const rootOf = (folder: string): string =>
    roots.has(folder) || folder === "." ? folder : rootOf(posix.dirname(folder));
  const groups = [...groupBy(paths, (path) => rootOf(posix.dirname(path)))];
  return new Map(
    groups.map(([root, own]) => [root, root === "." ? own : own.map((path) => path.slice(root.length + 1))]),
  );
}

/** Picks the files as `readManifestFiles` does, from a listing that is at hand. */
function bundleFolderAt(path: string, files: readonly string[]): BundleFolder {
  const directlyIn = (folder: string): string[] => files.filter((file) => posix.dirname(file) === folder);
  const beside = directlyIn("metadata").map((file) => readInputFileSync(join(path, file)));
  const metadata = metadataIn(beside);
  const prefix = posix.join(metadata?.manifestsFolder ?? "manifests", "/");
  const declared = files.filter((file) => file.startsWith(prefix));
  const manifests = (declared.length > 0 ? declared : directlyIn(".")).map((file) => join(path, file));
  return { path, metadata, manifests, dependencyFiles: beside.filter(isDependencyFile) };
}

/** The packages among the files of a tree. None, if it is not a folder of bundles. */
export function findPackages(root: string, paths: readonly string[], draft: Draft): PackageFolders[] {
  const named = (pattern: RegExp): string[] => paths.filter((path) => pattern.test(posix.basename(path)));
  const packageFiles = readByFolder(root, named(/(?:^|[._-])package\.ya?ml$/i), draft, (documents) => {
    const document = documents.find(isPackageFile);
    return document && packageFileIn(new Field(document));
  });
  const modes = readByFolder(root, named(/^ci\.ya?ml$/i), draft, ([first]) => modeIn(first));
  const found = [];
  const roots = bundleRoots(paths, packageFiles);
  const inside = filesByRoot(paths, new Set(roots));
  for (const relative of roots) {
    const path = join(root, relative);
    const home = packageFiles.has(relative) ? relative : posix.join(relative, "..");
    const packageFile = packageFiles.get(home);
    const assumed = packageFile?.name ?? basename(resolve(root, home));
    try {
      const folder = bundleFolderAt(path, inside.get(relative) ?? []);
      found.push({ name: folder.metadata?.packageName ?? assumed, folder, mode: modes.get(home), packageFile });
    } catch (error) {
      draft.excuse(error, assumed, `the bundle in ${path}`);
    }
  }
  return [...groupBy(found, ({ name }) => name)].map(([name, group]) => ({
    name,
    folders: group.map(({ folder }) => folder),
    mode: group.find(({ mode }) => mode)?.mode,
    // A package that has moved to the newer layout may have left its package file behind.
    packageFile: group.find(({ folder, packageFile }) => packageFile && !folder.metadata)?.packageFile,
  }));
}
