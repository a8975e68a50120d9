import { basename, join, posix } from "node:path";
import { pinned } from "../../../core/k8s/image.js";
import { InputError } from "../../../core/primitives/index.js";
import type { Image } from "../../../io/oci/image.js";
import { type InputFile, isFolder, isManifestName, readFolder } from "../input/files.js";

const OWN_FOLDER = "manifests";
export const RELEASE_FOLDER = "release-manifests";
const METADATA = "release-metadata";
const REFERENCES = "image-references";

/** A release payload's files, in the order in which they load. */
export interface PayloadFiles {
  /** What messages call it. */
  name: string;
  /** Pinned by its digest. Absent for a folder. */
  image?: string;
  metadata: InputFile;
  references: InputFile;
  templates: InputFile[];
  manifests: InputFile[];
}

const isWanted = (name: string): boolean => isManifestName(name) || name === METADATA || name === REFERENCES;

function sorted(name: string, own: readonly InputFile[], released: readonly InputFile[]): PayloadFiles {
  const required = (file: string): InputFile => {
    const found = released.find((each) => basename(each.file) === file);
    if (!found) throw new InputError(`${name} is a release payload, but has no ${RELEASE_FOLDER}/${file}`);
    return found;
  };
  const manifestsIn = (files: readonly InputFile[]): InputFile[] =>
    files.filter(({ file }) => isManifestName(file)).sort((a, b) => (a.file < b.file ? -1 : 1));
  return {
    name,
    metadata: required(METADATA),
    references: required(REFERENCES),
    templates: manifestsIn(own),
    manifests: manifestsIn(released),
  };
}

export async function payloadInFolder(folder: string): Promise<PayloadFiles> {
  const read = async (path: string): Promise<InputFile[]> =>
    (await isFolder(path)) ? readFolder(path, { wants: isWanted, enters: () => false }) : [];
  return sorted(folder, await read(join(folder, OWN_FOLDER)), await read(join(folder, RELEASE_FOLDER)));
}

/** Undefined for an image that is no payload. `reference` is the one that it was opened by. */
export async function payloadInImage(image: Image, reference: string): Promise<PayloadFiles | undefined> {
  const wantedIn = async (folder: string): Promise<string[]> =>
    (await image.list([`/${folder}`])).filter(
      (path) => posix.dirname(path) === `/${folder}` && isWanted(basename(path)) && !path.includes("/."),
    );
  const [own, released] = [await wantedIn(OWN_FOLDER), await wantedIn(RELEASE_FOLDER)];
  if (released.length === 0) return undefined;
  const contents = await image.files([...own, ...released]);
  // The image's name is left out, since an origin is stored for each of many hundred objects.
  const filesAt = (paths: readonly string[]): InputFile[] =>
    paths.map((path) => ({ file: path, bytes: contents.get(path) ?? new Uint8Array() }));
  return { ...sorted(reference, filesAt(own), filesAt(released)), image: pinned(reference, image.digest) };
}
