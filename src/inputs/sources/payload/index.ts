import { InputError } from "../../../core/primitives/index.js";
import type { Opener, SourceType } from "../source-type.js";
import { type PayloadFiles, payloadInFolder, payloadInImage, RELEASE_FOLDER } from "./files.js";

function opener(files: PayloadFiles | undefined): Opener | undefined {
  return files && (async (options) => (await import("./payload-source.js")).openPayload(files, options));
}

export const payload: SourceType = {
  kind: "payload",
  description: "a release payload",
  flags: {
    profile: "--profile",
    capabilities: "--capability",
    featureSet: "--feature-set",
    featureGates: "--feature-gate",
    exclude: "--exclude",
    releaseImage: "--release-image",
  },
  async inFolder(folder, names) {
    if (names.includes(RELEASE_FOLDER)) return opener(await payloadInFolder(folder));
    if (!names.includes("release-metadata")) return undefined;
    throw new InputError(`${folder} is a part of a release payload; give the folder that holds ${RELEASE_FOLDER}`);
  },
  inImage: async (image, location) => opener(await payloadInImage(image, location.slice("oci://".length))),
};
