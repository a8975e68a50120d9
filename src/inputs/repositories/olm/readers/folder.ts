import { join } from "node:path";
import { readInputFile } from "../../../sources/input/files.js";
import type { Draft } from "../draft.js";
import { addCatalogFile } from "./file-based.js";
import { findPackages, type PackageFolders } from "./find-bundles.js";
import { listTree } from "./tree.js";

/** Reads a file-based catalog into the draft. Of a folder of bundles, it only finds the packages, and returns those. */
export async function surveyFolder(root: string, draft: Draft, signal?: AbortSignal): Promise<PackageFolders[]> {
  const paths = await listTree(root, draft, signal);
  const packages = findPackages(root, paths, draft);
  if (packages.length > 0) return packages;
  for (const file of paths.map((path) => join(root, path))) {
    signal?.throwIfAborted();
    const input = await readInputFile(file).catch((error: unknown) => draft.excuse(error));
    if (input) addCatalogFile(draft, input, { from: "inline", file });
  }
  return [];
}
