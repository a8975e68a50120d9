import { InputError } from "../../../core/primitives/index.js";
import { documentsIn } from "../manifests.js";
import { RELEASE_FOLDER } from "../payload/files.js";
import type { Opener, SourceType } from "../source-type.js";
import { bundleSource, type FoundBundle } from "./bundle-source.js";
import { isBundle } from "./contents.js";
import { bundleFilesIn } from "./image.js";
import { findAnnotatedBundle, findBareBundle } from "./layout.js";

const CATALOG_LABELS = "operators.operatorframework.io.index.";

function opener(name: string, found: FoundBundle | undefined): Opener | undefined {
  return found && ((options) => bundleSource(name, found, options));
}

export const bundle: SourceType = {
  kind: "bundle",
  description: "an OLM bundle",
  flags: { watchNamespaces: "--watch-namespace" },
  inFolder: async (folder, names) =>
    names.includes(RELEASE_FOLDER) ? undefined : opener(folder, await findAnnotatedBundle(folder)),
  inFiles(found) {
    const bare = found.name === found.folder ? findBareBundle(found.folder, found.files) : undefined;
    if (bare) return opener(found.name, bare);
    const { documents } = found.parse();
    return isBundle(documents) ? opener(found.name, { documents }) : undefined;
  },
  async inImage(image, location) {
    // Told before any layer is fetched, since a catalog's are large.
    if (Object.keys(image.config.labels).some((label) => label.startsWith(CATALOG_LABELS))) {
      throw new InputError(
        `${location} is a catalog of operators; give the image of one of its bundles, or a package and --catalog`,
      );
    }
    const found = await bundleFilesIn(image, location);
    return opener(location, found && { ...found, documents: documentsIn(found.files) });
  },
};
