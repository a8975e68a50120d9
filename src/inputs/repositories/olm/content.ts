import { dirname, join, posix } from "node:path";
import { inflateSync } from "node:zlib";
import type { KubeObject } from "../../../core/k8s/object.js";
import { InputError, PawlError } from "../../../core/primitives/index.js";
import { type JsonObject, stringAt } from "../../../core/primitives/json.js";
import { bundleSource, type FoundBundle } from "../../sources/bundle/bundle-source.js";
import { contentsOf } from "../../sources/bundle/contents.js";
import { bundle as bundleType } from "../../sources/bundle/index.js";
import { type InputFile, readInputFile } from "../../sources/input/files.js";
import { documentsIn } from "../../sources/manifests.js";
import { refuseForeignOptions } from "../../sources/open.js";
import type { Source, SourceOptions } from "../../sources/source.js";
import type { CatalogBundle, CatalogOptions } from "./catalog.js";
import { bundleInFolder, type Parse } from "./readers/bundle-folders.js";
import { inlineDocuments } from "./readers/file-based.js";

export interface ContentOptions extends CatalogOptions {
  /** With `false`, an image that only the catalog names is not read, and a `NotPulledError` says so. */
  pullImages?: boolean;
  parse?: Parse;
}

class NotPulledError extends PawlError {
  constructor() {
    super("the catalog holds only the names of the bundles' images, which --pull-images reads");
  }
}

async function inImage(image: string, options: ContentOptions): Promise<FoundBundle> {
  if (options.pullImages === false) throw new NotPulledError();
  const [{ openImage }, { bundleFilesIn }] = await Promise.all([
    import("../../../io/oci/image.js"),
    import("../../sources/bundle/image.js"),
  ]);
  const found = await bundleFilesIn(await openImage(image, options), `oci://${image}`);
  if (!found) throw new InputError(`the image ${image} is not an OLM bundle`);
  return { ...found, documents: (options.parse ?? documentsIn)(found.files) };
}

async function inline(
  bundle: CatalogBundle,
  file: string,
  image: string | undefined,
  options: CatalogOptions,
): Promise<FoundBundle> {
  if (image === undefined) {
    const beside = (path: string): Promise<InputFile> => readInputFile(join(dirname(file), path));
    return { documents: await inlineDocuments(await readInputFile(file), bundle, beside) };
  }
  const opened = await (await import("../../../io/oci/image.js")).openImage(image, options);
  const read = async (path: string): Promise<InputFile> => {
    const bytes = (await opened.files([path])).get(path);
    if (!bytes) throw new InputError(`the image ${image} has no file ${path}`);
    return { file: `oci://${image}${path}`, bytes };
  };
  const beside = (path: string): Promise<InputFile> => read(posix.join(posix.dirname(file), path));
  return { documents: await inlineDocuments(await read(file), bundle, beside) };
}

async function find(bundle: CatalogBundle, options: ContentOptions): Promise<FoundBundle> {
  const { content } = bundle;
  switch (content.from) {
    case "folder":
      return bundleInFolder(content.path, bundle.name, options.parse);
    case "image":
      return inImage(content.image, content.isGiven ? { ...options, pullImages: true } : options);
    case "inline":
      return inline(bundle, content.file, content.image, options);
    case "memory":
      return { documents: documentsIn([{ file: content.name, bytes: inflateSync(content.bytes) }]) };
    case "registry": {
      const { registryDocuments } = await import("./readers/registry.js");
      const documents = await registryDocuments(bundle, content, options.signal);
      return documents ? { documents } : inImage(bundle.image ?? "", options);
    }
  }
}

/** A bundle whose manifests are in memory. */
export interface LoadedBundle {
  /** Its ClusterServiceVersion, as written. */
  csv: JsonObject;
  /** Its CRDs and other objects, as written. */
  objects: KubeObject[];
  /** For the engine. */
  source(options?: SourceOptions): Source;
}

export function loadedFrom(
  { name, packageName }: Pick<CatalogBundle, "name" | "packageName">,
  found: FoundBundle,
): LoadedBundle {
  const contents = contentsOf(name, found.documents);
  const [csv, objects] = [contents.csv.map(), contents.shipped.map(({ object }) => object)];
  // The next upgrade starts from the installed CSV's name, so one that is not the catalog's would lead nowhere.
  const own = stringAt(csv, "metadata", "name");
  if (own !== name) throw new InputError(`the catalog's ${name} holds another ClusterServiceVersion, ${own}`);
  const source = (options: SourceOptions = {}): Source => {
    refuseForeignOptions(bundleType, name, options);
    return bundleSource(name, { ...found, packageName }, options);
  };
  return { csv, objects, source };
}

/** Reads a bundle's manifests, from wherever its catalog keeps them. Nothing is cached but an image's layers, on disk. */
export async function loadBundle(bundle: CatalogBundle, options: ContentOptions = {}): Promise<LoadedBundle> {
  options.signal?.throwIfAborted();
  return loadedFrom(bundle, await find(bundle, options));
}
