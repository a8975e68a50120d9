import { dirname, join, relative } from "node:path";
import { stringsAt } from "../../../core/primitives/json.js";
import { isFolder, namesIn, readInputFile } from "../input/files.js";
import { documentsIn } from "../manifests.js";
import { orNothing } from "./origins.js";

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
export async function findEmptyResources(kustomization: string): Promise<string[]> {
  const files = await findEmptyFiles(kustomization, true).catch(orNothing);
  return files.map((file) => relative(dirname(kustomization), file));
}
