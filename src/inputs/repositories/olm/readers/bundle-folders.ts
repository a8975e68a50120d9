import { basename, join } from "node:path";
import { setImmediate as nextTurn } from "node:timers/promises";
import { InputError } from "../../../../core/primitives/index.js";
import { bundleSource, type FoundBundle } from "../../../sources/bundle/bundle-source.js";
import { CSV_KIND, isCsv } from "../../../sources/bundle/contents.js";
import { documentsMentioning, readManifestFiles, readMetadata } from "../../../sources/bundle/layout.js";
import { isDependencyFile } from "../../../sources/bundle/metadata.js";
import { type InputFile, isFolder, readFolder, readInputFileSync } from "../../../sources/input/files.js";
import { documentsIn, type Located } from "../../../sources/manifests.js";
import type { Draft } from "../draft.js";
import { type CsvBundle, csvBundleOf, documentsOfOne } from "./csv-bundle.js";
import { addCsvPackage } from "./csv-package.js";
import type { BundleFolder, PackageFolders } from "./find-bundles.js";

export type Parse = (files: readonly InputFile[]) => Located[];

export interface FolderReading {
  /** Parses every manifest, and refuses a bundle that could not be installed. Otherwise only the CSVs are parsed. */
  thorough?: { parse: Parse; onBundle?: (name: string, found: FoundBundle) => void };
  signal?: AbortSignal;
}

const isManifest = ({ file }: InputFile): boolean => basename(file) !== "ci.yaml";

/** The oldest packages keep every version in one folder. */
function narrowed(found: FoundBundle, name: string, { metadata }: Pick<BundleFolder, "metadata">): FoundBundle {
  const isShared = !metadata && found.documents.filter(isCsv).length > 1;
  return isShared ? { ...found, documents: documentsOfOne(name, found.documents) } : found;
}

export async function bundleInFolder(path: string, name: string, parse: Parse = documentsIn): Promise<FoundBundle> {
  const metadata = await readMetadata(path);
  const files = await readManifestFiles(path, metadata?.manifestsFolder ?? "manifests");
  const beside = (await isFolder(join(path, "metadata"))) ? await readFolder(join(path, "metadata")) : [];
  const found = { documents: parse(files.filter(isManifest)), dependencyFiles: beside.filter(isDependencyFile) };
  return narrowed(found, name, { metadata });
}

function bundlesIn(folder: BundleFolder, packageName: string, draft: Draft, { thorough }: FolderReading): CsvBundle[] {
  const files = folder.manifests.map(readInputFileSync).filter(isManifest);
  const documents = thorough ? thorough.parse(files) : documentsMentioning(CSV_KIND, files);
  const found = { documents, dependencyFiles: folder.dependencyFiles };
  const csvs = found.documents.filter(isCsv);
  if (csvs.length === 0) throw new InputError(`it holds no ${CSV_KIND}`);
  const content = { from: "folder", path: folder.path } as const;
  return csvs.map((csv) => {
    const described = csvBundleOf(csv, { ...folder.metadata, ...found, packageName, content }, draft);
    if (!thorough) return described;
    const whole = { ...narrowed(found, described.entry.name, folder), packageName };
    bundleSource(folder.path, whole, {});
    thorough.onBundle?.(described.entry.name, whole);
    return described;
  });
}

export async function addPackageFolders(draft: Draft, found: PackageFolders, reading: FolderReading): Promise<void> {
  const bundles: CsvBundle[] = [];
  for (const folder of found.folders) {
    // The files are read without waiting, so this is when signals and messages get through.
    await nextTurn();
    reading.signal?.throwIfAborted();
    try {
      bundles.push(...bundlesIn(folder, found.name, draft, reading));
    } catch (error) {
      draft.excuse(error, found.name, `the bundle in ${folder.path}`);
    }
  }
  addCsvPackage(draft, found.name, bundles, found);
}
