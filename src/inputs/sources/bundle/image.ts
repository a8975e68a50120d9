import { posix } from "node:path";
import type { Image } from "../../../io/oci/image.js";
import { type InputFile, isManifestName } from "../input/files.js";
import { ANNOTATION_PREFIX, type BundleFiles, isDependencyFile, metadataIn } from "./metadata.js";

/** The files that would be read if the folder were on disk. */
async function manifestFiles(image: Image, location: string, folder: string): Promise<InputFile[]> {
  const paths = (await image.list([folder])).filter((path) => isManifestName(path) && !path.includes("/."));
  return [...(await image.files(paths))].map(([path, bytes]) => ({ file: location + path, bytes }));
}

/** The annotations file decides, as in OLM. The labels that repeat it tell where it is, or stand in for it. */
export async function bundleFilesIn(image: Image, location: string): Promise<BundleFiles | undefined> {
  const label = (key: string): string | undefined => image.config.labels[ANNOTATION_PREFIX + key] || undefined;
  const metadataFiles = await manifestFiles(image, location, label("metadata.v1") ?? "metadata");
  const metadata = metadataIn(metadataFiles);
  if (!metadata && label("mediatype.v1") !== "registry+v1") return undefined;
  const folder = posix.join("/", metadata?.manifestsFolder ?? label("manifests.v1") ?? "manifests");
  return {
    packageName: metadata?.packageName ?? label("package.v1"),
    channels: metadata?.channels ?? label("channels.v1"),
    defaultChannel: metadata?.defaultChannel ?? label("channel.default.v1"),
    dependencyFiles: metadataFiles.filter(isDependencyFile),
    files: await manifestFiles(image, location, folder),
  };
}
