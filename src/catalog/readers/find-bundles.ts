import { basename, join, posix, resolve } from "node:path";
import { groupBy } from "../../model/group-by.js";
import { isPackageFile } from "../../sources/bundle/contents.js";
import { Field } from "../../sources/bundle/field.js";
import { readMetadata } from "../../sources/bundle/layout.js";
import type { BundleMetadata } from "../../sources/bundle/metadata.js";
import { readInputFile } from "../../sources/input/files.js";
import { documentsIn, type Located } from "../../sources/manifests.js";
import type { Draft } from "../draft.js";
import { type GraphMode, type PackageFile, packageFileIn } from "./csv-package.js";

export interface BundleFolder {
  path: string;
  /** Absent in the older layout. */
  metadata?: BundleMetadata;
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
const BUNDLE_MARK = /^(?:(.*)\/)?(?:metadata\/annotations\.ya?ml|manifests\/[^/]+)$/;
const CSV_NAME = /clusterserviceversion|[._-]csv\./i;

function modeIn(ci: Located | undefined): GraphMode | undefined {
  const field = ci && new Field(ci).at("updateGraph");
  if (!field?.text()) return undefined;
  const mode = MODES.get(field.text().replace(/-mode$/, ""));
  if (!mode) throw field.error("must be replaces-mode, semver-mode or semver-skippatch");
  return mode;
}

/** Reads the files of one name, by their folder. One that cannot be read is a problem of that folder's package. */
async function readByFolder<T>(
  root: string,
  paths: readonly string[],
  draft: Draft,
  read: (documents: Located[]) => T | undefined,
): Promise<Map<string, T>> {
  const found = new Map<string, T>();
  for (const path of paths) {
    try {
      const value = read(documentsIn([await readInputFile(join(root, path))]));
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

/** The packages among the files of a tree. None, if it is not a folder of bundles. */
export async function findPackages(root: string, paths: readonly string[], draft: Draft): Promise<PackageFolders[]> {
  const named = (pattern: RegExp): string[] => paths.filter((path) => pattern.test(posix.basename(path)));
  const packageFiles = await readByFolder(root, named(/(?:^|[._-])package\.ya?ml$/), draft, (documents) => {
    const document = documents.find(isPackageFile);
    return document && packageFileIn(new Field(document));
  });
  const modes = await readByFolder(root, named(/^ci\.ya?ml$/), draft, ([first]) => modeIn(first));
  const found = [];
  for (const relative of bundleRoots(paths, packageFiles)) {
    const path = join(root, relative);
    const home = packageFiles.has(relative) ? relative : posix.join(relative, "..");
    const packageFile = packageFiles.get(home);
    const assumed = packageFile?.name ?? basename(resolve(root, home));
    try {
      const metadata = await readMetadata(path);
      const name = metadata?.packageName ?? assumed;
      found.push({ name, folder: { path, metadata }, mode: modes.get(home), packageFile });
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
