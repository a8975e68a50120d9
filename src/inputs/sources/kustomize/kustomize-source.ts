import { dirname, join, relative } from "node:path";
import { stringsAt } from "../../../core/primitives/json.js";
import { isFolder, namesIn, readInputFile } from "../input/files.js";
import { documentsIn, manifestOf } from "../manifests.js";
import { fixedSource } from "../plain/fixed-source.js";
import type { Source, SourceOptions } from "../source.js";
import { build } from "./build.js";
import { atOrigins, originFiles, orNothing } from "./origins.js";

const KUSTOMIZATION = /^(kustomization\.ya?ml|Kustomization)$/;

async function findEmptyFiles(path: string, isKustomization: boolean): Promise<string[]> {
  if (await isFolder(path)) {
    const name = (await namesIn(path)).find((each) => KUSTOMIZATION.test(each));
    return name ? findEmptyFiles(join(path, name), true) : [];
  }
  const documents = documentsIn([await readInputFile(path)]);
  if (!isKustomization) return documents.length === 0 ? [path] : [];
  const entries = ["resources", "bases", "components"].flatMap((field) => stringsAt(documents[0]?.value, field));
  // A remote entry is no path, and so cannot be read.
  const found = entries.map((entry) => findEmptyFiles(join(dirname(path), entry), false).catch(orNothing));
  return (await Promise.all(found)).flat();
}

/** The local resource files that hold no object, which kustomize takes in silence. It has ruled out a cycle. */
async function findEmptyResources(kustomization: string): Promise<string[]> {
  const files = await findEmptyFiles(kustomization, true).catch(orNothing);
  return files.map((file) => relative(dirname(kustomization), file));
}

/** From the path of a `kustomization.yaml`. Its bases may lie anywhere, so the digest is that of what it builds. */
export async function kustomizeSource(kustomization: string, options: SourceOptions): Promise<Source> {
  const folder = dirname(kustomization);
  const built = documentsIn([{ file: `the build of ${folder}`, bytes: await build(folder, options) }]);
  const documents = await atOrigins(built, await originFiles(folder, options), kustomization);
  return fixedSource("kustomize", folder, documents.map(manifestOf), {
    ...options,
    emptyFiles: await findEmptyResources(kustomization),
  });
}
