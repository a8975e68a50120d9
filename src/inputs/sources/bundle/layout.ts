import { basename, dirname, join, relative, resolve } from "node:path";
import { counted, decodeText, InputError, listed } from "../../../core/primitives/index.js";
import { stringAt } from "../../../core/primitives/json.js";
import { type InputFile, isFolder, isManifestName, readFolder } from "../input/files.js";
import { documentsIn, type Located } from "../manifests.js";
import type { FoundBundle } from "./bundle-source.js";
import { CSV_KIND, isBundle, isCsv, isPackageFile } from "./contents.js";
import { Field } from "./field.js";
import { type BundleMetadata, isDependencyFile, metadataIn } from "./metadata.js";

const TOP_LEVEL = { wants: isManifestName, enters: () => false };

export async function readMetadata(root: string): Promise<BundleMetadata | undefined> {
  const folder = join(root, "metadata");
  return metadataIn((await isFolder(folder)) ? await readFolder(folder, TOP_LEVEL) : []);
}

/** Some published bundles have their manifests at the top, whatever their annotations say. */
export async function readManifestFiles(root: string, manifestsFolder: string): Promise<InputFile[]> {
  const manifests = join(root, manifestsFolder);
  return (await isFolder(manifests)) ? readFolder(manifests) : readFolder(root, TOP_LEVEL);
}

/** The bundle whose `metadata/annotations.yaml` is under `folder`, or beside it. */
export async function findAnnotatedBundle(folder: string): Promise<FoundBundle | undefined> {
  const own = await readMetadata(folder);
  const metadata =
    own ?? (basename(resolve(folder)) === "manifests" ? await readMetadata(join(folder, "..")) : undefined);
  if (!metadata) return undefined;
  const files = await (own ? readManifestFiles(folder, own.manifestsFolder) : readFolder(folder, TOP_LEVEL));
  return { ...metadata, documents: documentsIn(files) };
}

/** Parses only the files that could match, so that a defect in one version of a package does not hide the others. */
export function documentsMentioning(word: string, files: readonly InputFile[]): Located[] {
  return documentsIn(files.filter(({ file, bytes }) => decodeText(bytes, file).includes(word)));
}

function headOf(packageFile: Field, csvs: readonly Located[]): Located {
  const channels = packageFile.at("channels").items();
  const wanted = packageFile.at("defaultChannel");
  const channel =
    channels.length === 1 ? channels[0] : channels.find((each) => each.at("name").text() === wanted.requiredText());
  if (!channel) throw wanted.error(`names ${wanted.text()}, which is not among the channels`);
  const current = channel.at("currentCSV");
  const head = csvs.find(({ value }) => stringAt(value, "metadata", "name") === current.requiredText());
  if (!head) throw current.error(`names ${current.text()}, which is in none of the package's folders`);
  return head;
}

function chooseOne(root: string, folders: readonly string[]): InputError {
  const roots = new Set(folders.map((folder) => (basename(folder) === "manifests" ? dirname(folder) : folder)));
  const newestFirst = [...roots].sort((a, b) => b.localeCompare(a, "en", { numeric: true }));
  if (roots.size === 1) return new InputError(`${root} holds an OLM bundle in ${newestFirst[0]}; give that folder`);
  return new InputError(
    `${root} holds ${counted(roots.size, "OLM bundle")}; give the folder of one: ${listed(newestFirst)}`,
  );
}

/**
 * The bundle among the files under `root`, where no annotations mark one: a version folder, or a package folder,
 * which stands for the head of its default channel.
 */
export function findBareBundle(root: string, files: readonly InputFile[]): FoundBundle | undefined {
  const csvs = documentsMentioning(CSV_KIND, files).filter(isCsv);
  if (csvs.length === 0 || !isBundle([...csvs, ...documentsMentioning("OperatorGroup", files)])) return undefined;
  const filesIn = (folder: string): InputFile[] => files.filter(({ file }) => relative(folder, dirname(file)) === "");
  const packageDocument = documentsMentioning("packageName", filesIn(root)).find(isPackageFile);
  if (packageDocument) {
    const packageFile = new Field(packageDocument);
    const head = headOf(packageFile, csvs);
    // The oldest packages keep every version's CSV in one folder.
    const others = documentsIn(filesIn(dirname(head.file))).filter((document) => !isCsv(document));
    return { documents: [head, ...others], packageName: packageFile.at("packageName").text() };
  }
  const folders = csvs.map(({ file }) => dirname(file));
  const home = [join(root, "manifests"), root].find((each) => folders.some((folder) => relative(each, folder) === ""));
  if (home === undefined) throw chooseOne(root, folders);
  const dependencyFiles = filesIn(join(root, "metadata")).filter(isDependencyFile);
  const inHome = files.filter((each) => !relative(home, each.file).startsWith("..") && !dependencyFiles.includes(each));
  return { documents: documentsIn(inHome), dependencyFiles };
}
