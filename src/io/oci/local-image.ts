import { existsSync } from "node:fs";
import { readFile, realpath, stat } from "node:fs/promises";
import { join } from "node:path";
import { formatImage, imageRefOf, parseImage } from "../../core/k8s/image.js";
import { digestOf } from "../../core/primitives/digest.js";
import { listed } from "../../core/primitives/index.js";
import type { JsonObject } from "../../core/primitives/json.js";
import { objectAt, objectsAt, stringAt, stringsAt } from "../../core/primitives/json.js";
import type { Blobs, Descriptor } from "./digest.js";
import { jsonOf } from "./exchange.js";
import type { Image } from "./image.js";
import { failureNamer, imageOf } from "./image.js";
import type { ImageManifest } from "./manifest.js";
import { resolveManifest } from "./manifest.js";
import type { PullOptions } from "./options.js";
import { PULL_LIMITS } from "./options.js";
import { overLimit, PullError } from "./pull-error.js";

const NAME_ANNOTATIONS = ["io.containerd.image.name", "org.opencontainers.image.ref.name"];

/** A folder that came out of an archive may hold links to anywhere. */
async function fileIn(folder: string, path: string): Promise<{ file: string; size: number }> {
  const file = await realpath(join(folder, path)).catch(() => "");
  if (!file.startsWith(`${await realpath(folder)}/`)) throw new PullError("corrupt", `it lacks ${path}`);
  return { file, size: (await stat(file)).size };
}

async function readJson(folder: string, path: string): Promise<unknown> {
  const { file, size } = await fileIn(folder, path);
  if (size > PULL_LIMITS.documentBytes) throw overLimit(path, PULL_LIMITS.documentBytes);
  return jsonOf(await readFile(file));
}

/** The entries that hold the wanted image. An only image is taken whatever its name. */
function entriesFor(image: string, entries: JsonObject[], namesOf: (entry: JsonObject) => string[]): JsonObject[] {
  const names = [...new Set(entries.map((entry) => namesOf(entry).join(", ")))];
  if (names.length === 1) return entries;
  const wanted = parseImage(image);
  const isWanted = (name: string): boolean => {
    const ref = imageRefOf(name);
    return (
      name === wanted.tag || (ref !== undefined && formatImage(ref) === formatImage({ ...wanted, digest: undefined }))
    );
  };
  const named = entries.filter(
    (entry) => (wanted.digest && entry.digest === wanted.digest) || namesOf(entry).some(isWanted),
  );
  if (named.length > 0) return named;
  throw new PullError(
    "absent",
    `it holds ${
      listed(
        names.map((name) => name || "an image with no name"),
        5,
      ) || "no image"
    }`,
  );
}

async function readLayout(image: string, folder: string, platform?: string): Promise<[ImageManifest, Blobs]> {
  const pathOf = ({ digest }: Descriptor): string => `blobs/${digest.replace(":", "/")}`;
  const manifests = entriesFor(image, objectsAt(await readJson(folder, "index.json"), "manifests"), (entry) =>
    NAME_ANNOTATIONS.flatMap((key) => stringAt(entry, "annotations", key) ?? []),
  );
  const read = async (blob: Descriptor): Promise<JsonObject> => objectAt(await readJson(folder, pathOf(blob))) ?? {};
  const manifest = await resolveManifest(
    { digest: `sha256:${digestOf(manifests)}`, document: { manifests } },
    read,
    platform,
  );
  return [manifest, { fileOf: async (blob) => (await fileIn(folder, pathOf(blob))).file }];
}

/** Docker's own list names its pieces by their paths, which stand in for digests here. */
async function readDockerList(image: string, folder: string): Promise<[ImageManifest, Blobs]> {
  const entries = objectsAt(await readJson(folder, "manifest.json"));
  const [entry] = entriesFor(image, entries, (each) => stringsAt(each, "RepoTags"));
  const describe = async (path: string): Promise<ImageManifest["layers"][number]> => ({
    mediaType: "",
    digest: path,
    size: (await fileIn(folder, path)).size,
    foreign: false,
  });
  const config = await describe(stringAt(entry, "Config") ?? "a config");
  const layers = await Promise.all(stringsAt(entry, "Layers").map(describe));
  const manifest = { digest: `sha256:${digestOf(entry)}`, config, layers };
  return [manifest, { fileOf: async ({ digest }) => (await fileIn(folder, digest)).file }];
}

export function isImageLayout(folder: string): boolean {
  return existsSync(join(folder, "oci-layout"));
}

/** An image in an OCI layout, or in the unpacked archive of `docker save`. `shownAs` is the path that the user gave. */
export async function openLocalImage(
  image: string,
  folder: string,
  options: PullOptions,
  shownAs = folder,
): Promise<Image> {
  const named = failureNamer(`${image} in ${shownAs}`, options);
  const isDockers = existsSync(join(folder, "manifest.json"));
  if (!isDockers && !isImageLayout(folder))
    named(new Error("it is neither an OCI layout nor an archive of docker save"));
  const reading = isDockers ? readDockerList(image, folder) : readLayout(image, folder, options.platform);
  const [manifest, blobs] = await reading.catch(named);
  return imageOf(manifest, blobs, named, options.signal);
}
