import { posix } from "node:path";
import { gzipSync } from "node:zlib";
import { InputError } from "../../core/primitives/errors.js";
import { type Image, openImage } from "../../io/oci/image.js";
import { PullError } from "../../io/oci/pull-error.js";
import type { FoundBundle } from "./bundle/bundle-source.js";
import { ANNOTATION_PREFIX, type BundleFiles, isDependencyFile, metadataIn } from "./bundle/metadata.js";
import { type InputFile, isManifestName } from "./input/files.js";
import { documentsIn } from "./manifests.js";
import { type PayloadFiles, payloadInImage } from "./payload/files.js";
import type { SourceOptions } from "./source.js";

const SCHEME = "oci://";
const CATALOG_LABELS = "operators.operatorframework.io.index.";

export type ImageContent = { bundle: FoundBundle } | { chart: InputFile } | { payload: PayloadFiles };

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

/** A chart's one layer is its archive. It is packed again, since an image offers files and not layers. */
async function findChart(image: Image, location: string): Promise<InputFile | undefined> {
  const paths = await image.list(["/"]);
  const marker = paths.find((path) => /^\/[^/]+\/Chart\.yaml$/.test(path));
  if (marker === undefined) return undefined;
  const { packTar } = await import("modern-tar");
  const files = await image.files([posix.dirname(marker)]);
  const entries = [...files].map(([path, body]) => ({ header: { name: path.slice(1), size: body.length }, body }));
  return { file: location, bytes: gzipSync(await packTar(entries)) };
}

async function contentOf(image: Image, location: string): Promise<ImageContent> {
  // Told before any layer is fetched, since a catalog's are large.
  if (Object.keys(image.config.labels).some((label) => label.startsWith(CATALOG_LABELS))) {
    throw new InputError(
      `${location} is a catalog of operators; give the image of one of its bundles, or a package and --catalog`,
    );
  }
  const bundle = await bundleFilesIn(image, location);
  if (bundle) return { bundle: { ...bundle, documents: documentsIn(bundle.files) } };
  const payload = await payloadInImage(image, location.slice(SCHEME.length));
  if (payload) return { payload };
  const chart = await findChart(image, location);
  if (chart) return { chart };
  throw new InputError(
    `${location} is neither an OLM bundle, with /metadata/annotations.yaml, nor a Helm chart, nor a release payload`,
  );
}

/** Reads `oci://IMAGE`. Nothing of the image is run. */
export async function readImage(location: string, { env, signal }: SourceOptions): Promise<ImageContent> {
  const options = { ...(env ? { env } : {}), ...(signal ? { signal } : {}) };
  try {
    return await contentOf(await openImage(location.slice(SCHEME.length), options), location);
  } catch (error) {
    // Like a file or a URL that cannot be read, this is bad input and not a failed release.
    throw error instanceof PullError ? new InputError(error.message, undefined, { cause: error }) : error;
  }
}
