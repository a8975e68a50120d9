import { basename } from "node:path";
import { decodeText, InputError, listed } from "../../../core/primitives/index.js";
import type { Slot } from "../../../core/release/payload.js";
import type { Manifest } from "../../../core/release/release.js";
import type { InputFile } from "../input/files.js";
import { documentsIn, manifestOf } from "../manifests.js";
import type { PayloadFiles } from "./files.js";
import { metadataOf, type PayloadMetadata } from "./metadata.js";
import { DEFAULT_PROFILE, isMeantFor, type PayloadOptions, profilesOf, validateFeatureSet } from "./selection.js";
import { renderTemplate } from "./template.js";

/** A payload that has been read for one kind of cluster. Capabilities and overrides have yet to choose from it. */
export interface Payload extends PayloadMetadata {
  name: string;
  image?: string;
  /** By run level, and then in the order of their files. */
  manifests: Manifest[];
}

/** No registry has this name, so nothing is ever pulled by mistake. */
export const STAND_IN_IMAGE = "release-image.invalid/payload";

function placeOf(file: string): Pick<Slot, "level" | "component"> {
  const [, level, component] = /^0000_(\d+)_([a-zA-Z\d]+(?:-[a-zA-Z\d]+)*)_/.exec(basename(file)) ?? [];
  return level === undefined ? {} : { level: Number(level), component };
}

/** A file without a level stays behind the one that comes before it in its folder. */
function inLevelOrder(folders: readonly InputFile[][]): InputFile[] {
  const ranked = folders.flatMap((files) => {
    let rank = -1;
    return files.map((input) => ({ input, rank: (rank = placeOf(input.file).level ?? rank) }));
  });
  return ranked.sort((a, b) => a.rank - b.rank).map(({ input }) => input);
}

function noneForProfile(name: string, profile: string, all: readonly Manifest[]): InputError {
  const profiles = [...new Set(all.flatMap(({ object }) => profilesOf(object)))].sort();
  const hint =
    profiles.length > 0
      ? `its profiles are ${listed(profiles, 10)}`
      : `each needs the annotation include.release.openshift.io/${profile}: "true"`;
  return new InputError(`${name} has no manifest for the profile ${profile}; ${hint}`);
}

export function readPayload(files: PayloadFiles, options: PayloadOptions = {}): Payload {
  const { profile = DEFAULT_PROFILE, releaseImage: image = files.image } = options;
  validateFeatureSet(options.featureSet);
  const metadata = metadataOf(files);
  const values = { releaseImage: image ?? STAND_IN_IMAGE, profile, images: metadata.images };
  const rendered = files.templates.map(({ file, bytes }) => ({
    file,
    bytes: Buffer.from(renderTemplate(decodeText(bytes, file), file, values)),
  }));
  const all = documentsIn(inLevelOrder([rendered, files.manifests])).map(manifestOf);
  const manifests = all
    .filter((manifest) => isMeantFor(manifest, metadata.version, options))
    .map((manifest, position) => ({ ...manifest, slot: { position, ...placeOf(manifest.origin.file) } }));
  if (manifests.length === 0) throw noneForProfile(files.name, profile, all);
  return { ...metadata, name: files.name, image, manifests };
}
