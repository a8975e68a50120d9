import { basename, dirname, join, relative } from "node:path";
import { InputError } from "../../core/primitives/index.js";
import { SOURCES } from "./index.js";
import { type InputFile, namesIn, readFolder } from "./input/files.js";
import { isInRegistry, readUnlessFolder } from "./input/location.js";
import { documentsIn } from "./manifests.js";
import type { Source, SourceOptions } from "./source.js";
import type { LooseFiles, Opener, SourceType } from "./source-type.js";

/** An empty list of capabilities means none of them. Any other option that is empty was not given. */
function isGiven(options: SourceOptions, key: keyof SourceOptions): boolean {
  const value = options[key];
  return typeof value === "object" && key !== "capabilities" ? Object.keys(value).length > 0 : Boolean(value);
}

export function refuseForeignOptions(type: SourceType, name: string, options: SourceOptions): void {
  for (const { flags = {}, description } of options.ignoreForeign ? [] : SOURCES.filter((other) => other !== type)) {
    const [, flag] = Object.entries(flags).find(([key]) => isGiven(options, key as keyof SourceOptions)) ?? [];
    if (flag) throw new InputError(`${flag} is for ${description}, but ${name} is ${type.description}`);
  }
}

async function openFirst(
  name: string,
  options: SourceOptions,
  recognize: (type: SourceType) => Opener | undefined | Promise<Opener | undefined>,
): Promise<Source | undefined> {
  for (const type of SOURCES) {
    const open = await recognize(type);
    if (!open) continue;
    refuseForeignOptions(type, name, options);
    return open(options);
  }
  return undefined;
}

function markedBy(type: SourceType, folder: string, names: readonly string[]): Opener | undefined {
  const marker = type.markers?.find((name) => names.includes(name));
  return marker === undefined ? undefined : type.openMarked?.bind(type, join(folder, marker));
}

/** Templates and patches are not objects, and reading them as such would give a puzzling error or a wrong release. */
function parseFiles(folder: string, files: readonly InputFile[]): ReturnType<LooseFiles["parse"]> {
  for (const { file } of files) {
    const type = file.includes("://") ? undefined : SOURCES.find(({ markers }) => markers?.includes(basename(file)));
    if (type) throw new InputError(`${folder} holds ${type.description}, ${dirname(file)}; give one source at a time`);
  }
  const emptyFiles: string[] = [];
  const documents = documentsIn(files, undefined, (file) => emptyFiles.push(`a List in ${relative(folder, file)}`));
  const filled = new Set(documents.map(({ file }) => file));
  emptyFiles.push(...files.flatMap(({ file }) => (filled.has(file) ? [] : relative(folder, file))));
  return { documents, emptyFiles };
}

async function openInput(location: string, options: SourceOptions): Promise<Source | undefined> {
  const file = await readUnlessFolder(location, options);
  const [name, folder] = file ? [file.file, dirname(file.file)] : [location, location];
  const names = file ? [basename(location)].filter(() => !location.includes("://")) : await namesIn(folder);
  const named = await openFirst(name, options, async (type) => {
    const open = await (file ? type.inFile?.(file) : type.inFolder?.(folder, names));
    return open ?? markedBy(type, folder, names);
  });
  if (named) return named;
  const files = file ? [file] : await readFolder(folder);
  let parsed: ReturnType<LooseFiles["parse"]> | undefined;
  const loose: LooseFiles = { name, folder, files, parse: () => (parsed ??= parseFiles(folder, files)) };
  return openFirst(name, options, (type) => type.inFiles?.(loose));
}

/** Nothing of the image is run. */
async function openImageSource(location: string, options: SourceOptions): Promise<Source | undefined> {
  const { withImage } = await import("./input/image.js");
  return withImage(location, options, (image, tagged) =>
    openFirst(tagged, options, (type) => type.inImage?.(image, tagged)),
  );
}

/** Finds and reads a file, a folder, a URL, an image, `REPO/CHART` or `-`, and tells its kind from its content. */
export async function openSource(location: string, options: SourceOptions = {}): Promise<Source> {
  if (location === "-" && options.valuesFiles?.includes("-"))
    throw new InputError("standard input can hold the source or a values file, not both");
  const source =
    (await openFirst(location, options, (type) => type.inRepository?.(location, options))) ??
    (await (isInRegistry(location) ? openImageSource : openInput)(location, options));
  if (source) return source;
  const kinds = SOURCES.flatMap((type) => (type.inImage ? type.description : []));
  throw new InputError(`${location} is neither ${kinds.join(", nor ")}`);
}
