import { posix } from "node:path";
import { formatImage, parseImage } from "../../../../core/k8s/image.js";
import { InputError } from "../../../../core/primitives/index.js";
import { type Image, openImage } from "../../../../io/oci/image.js";
import { CSV_KIND, isCsv } from "../../../sources/bundle/contents.js";
import { bundleFilesIn } from "../../../sources/bundle/image.js";
import { documentsIn } from "../../../sources/manifests.js";
import { type CatalogOptions, SqliteCatalogError } from "../catalog.js";
import type { Draft } from "../draft.js";
import { csvBundleOf } from "./csv-bundle.js";
import { addCsvPackage } from "./csv-package.js";
import { addCatalogFile } from "./file-based.js";
import { IGNORE_FILE, isWanted, withoutIgnored } from "./tree.js";

const CONFIGS_LABEL = "operators.operatorframework.io.index.configs.v1";
const DATABASE_LABEL = "operators.operatorframework.io.index.database.v1";

interface Opened {
  image: Image;
  /** `oci://IMAGE` */
  location: string;
  /** By digest, so that a bundle read later is the one that was indexed. */
  pinned: string;
}

async function addConfigs(draft: Draft, { image, location, pinned }: Opened, folder: string): Promise<void> {
  const root = posix.join("/", folder, "/");
  const paths = (await image.list([root])).map((path) => path.slice(root.length)).filter(isWanted);
  const ignoreFiles = await image.files(
    paths.filter((path) => posix.basename(path) === IGNORE_FILE).map((path) => root + path),
  );
  const rules = [...ignoreFiles].map(
    ([path, bytes]) => [path.slice(root.length), { file: location + path, bytes }] as const,
  );
  await image.eachFile(
    withoutIgnored(paths, new Map(rules)).map((path) => root + path),
    (file, bytes) => addCatalogFile(draft, { file: location + file, bytes }, { from: "inline", file, image: pinned }),
  );
}

async function addBundle(draft: Draft, { image, location, pinned }: Opened): Promise<boolean> {
  const found = await bundleFilesIn(image, location);
  if (!found) return false;
  const [csv, { packageName }] = [documentsIn(found.files).find(isCsv), found];
  if (!csv || !packageName) throw new InputError(`${location} is a bundle without a ${csv ? "package" : CSV_KIND}`);
  const content = { from: "image", image: pinned, isGiven: true } as const;
  const described = csvBundleOf(csv, { ...found, packageName, content }, draft);
  const channel = described.channels.find((name) => name === described.defaultChannel) ?? described.channels[0];
  addCsvPackage(draft, packageName, [
    { ...described, defaultChannel: channel, bundle: { ...described.bundle, image: pinned } },
  ]);
  return true;
}

/** A file-based catalog, or one bundle as a catalog of its own. It returns the image's digest. */
export async function addImage(draft: Draft, name: string, options: CatalogOptions): Promise<string> {
  const image = await openImage(name, options);
  const { digest, config } = image;
  const opened = {
    image,
    location: `oci://${name}`,
    pinned: formatImage({ ...parseImage(name), tag: undefined, digest }),
  };
  const folder = config.labels[CONFIGS_LABEL];
  if (folder) await addConfigs(draft, opened, folder);
  else if (config.labels[DATABASE_LABEL]) throw new SqliteCatalogError(name, digest);
  else if (await addBundle(draft, opened)) return digest;
  // Images that were built by hand often lack the label.
  else if ((await image.list(["/configs"])).length > 0) await addConfigs(draft, opened, "/configs");
  else if ((await image.list(["/database/index.db", "/bundles.db"])).length > 0)
    throw new SqliteCatalogError(name, digest);
  else throw new InputError(`${opened.location} is neither a catalog, with the label ${CONFIGS_LABEL}, nor a bundle`);
  return digest;
}
