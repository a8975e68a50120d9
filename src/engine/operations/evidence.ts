import { stat } from "node:fs/promises";
import type { Evidence } from "../../core/checks/rule.js";
import type { ImageAvailability } from "../../core/k8s/image.js";
import { formatImage, imageRefOf, parseImage } from "../../core/k8s/image.js";
import { CRD, isKind } from "../../core/k8s/kinds.js";
import { containersOf } from "../../core/k8s/workload.js";
import { InputError, listed, PawlError } from "../../core/primitives/index.js";
import { ReadError } from "../../core/release/cluster-reader.js";
import type { Facts } from "../../core/release/facts.js";
import type { Release } from "../../core/release/release.js";
import type { Source } from "../../inputs/sources/source.js";
import type { CallOptions } from "../../io/kube/cluster.js";
import type { PullOptions } from "../../io/oci/options.js";
import { renderRelease } from "./render.js";

export interface ImageFiles {
  /** Without a tag or digest, it stands for every version of the image. */
  image: string;
  /** Stands for the image's folder that holds `watches.yaml`. */
  directory: string;
}

export interface LocalImage extends Pick<ImageFiles, "image"> {
  /** An OCI layout, an archive of `docker save`, or a root file system. */
  path: string;
}

export interface EvidenceOptions extends CallOptions, Pick<PullOptions, "env"> {
  /** The upstream release of the new version, whose permissions the operator is taken to need. */
  reference?: Source;
  /** Whether the release's images may be read from their registries. */
  pullImages?: boolean;
  imageFiles?: readonly ImageFiles[];
  /** Images that are on this machine, for a rehearsal. No registry is asked about them. */
  images?: readonly LocalImage[];
}

export function standsFor({ image: written }: Pick<ImageFiles, "image">, image: string): boolean {
  const [pattern, ref] = [parseImage(written), imageRefOf(image)];
  return (
    ref?.registry === pattern.registry &&
    ref.repository === pattern.repository &&
    (pattern.digest
      ? pattern.digest === ref.digest
      : !pattern.tag || formatImage(pattern) === formatImage({ ...ref, digest: undefined }))
  );
}

/** A mistyped image or folder would leave the operator unread, and the check would pass. */
async function refuseUnusable(files: ImageFiles, release: Release): Promise<void> {
  const all = release.manifests.flatMap(({ object }) => containersOf(object).map(({ image }) => image));
  const images = [...new Set(all.filter((image) => typeof image === "string"))];
  const flag = `--image-files ${files.image}=${files.directory}`;
  if (!images.some((image) => standsFor(files, image))) {
    throw new InputError(`${flag}: the release does not run this image. It runs ${listed(images, 10) || "none"}`);
  }
  const isFolder = await stat(files.directory).then(
    (entry) => entry.isDirectory(),
    () => false,
  );
  if (!isFolder) throw new InputError(`${flag}: ${files.directory} is not a folder`);
}

function remembered<T>(read: (image: string) => Promise<T>): (image: string) => Promise<T> {
  const answers = new Map<string, Promise<T>>();
  return (image) => {
    const answer = answers.get(image) ?? read(image);
    answers.set(image, answer);
    return answer;
  };
}

function needsReader(
  release: Release,
  { imageFiles = [], images = [], pullImages, env, signal }: EvidenceOptions,
): Evidence["needsOf"] {
  const crds = release.manifests.map(({ object }) => object).filter((object) => isKind(object, CRD));
  return remembered(async (image) => {
    const directory = imageFiles.findLast((files) => standsFor(files, image))?.directory;
    const pull = pullImages && !images.some((local) => standsFor(local, image));
    if (directory === undefined && !pull) return new ReadError("--image-files does not name it");
    const { imageNeeds } = await import("../../inputs/operator-rbac/image-needs.js");
    return imageNeeds(image, { directory, pull, crds, env, signal }).catch((error: unknown) => {
      // A fault in the user's folder is bad input. One in a registry or an image only limits the check.
      if (directory !== undefined || signal?.aborted || !(error instanceof PawlError)) throw error;
      return new ReadError(error.message);
    });
  });
}

function availabilityReader({ images = [], env, signal }: EvidenceOptions): Evidence["availabilityOf"] {
  const readerFor = (platform?: string): ((image: string) => Promise<ImageAvailability>) =>
    remembered(async (image) =>
      images.some((local) => standsFor(local, image))
        ? { state: "unknown", reason: "it was given with --image" }
        : (await import("../../io/oci/availability.js")).imageAvailability(image, { env, signal, platform }),
    );
  const readers = { linux: readerFor(), windows: readerFor("windows") };
  return (image, system) => readers[system](image);
}

/** Renders the reference, and opens the way to the images that may be read. No image is read until a rule asks. */
export async function evidenceFor(
  release: Release,
  { id, kubeVersion }: Facts,
  options: EvidenceOptions,
): Promise<Evidence> {
  const { reference, pullImages, imageFiles = [], signal } = options;
  for (const files of imageFiles) await refuseUnusable(files, release);
  return {
    reference: reference && (await renderRelease(reference, { id, isUpgrade: true, kubeVersion, signal })),
    needsOf: pullImages || imageFiles.length > 0 ? needsReader(release, options) : undefined,
    availabilityOf: pullImages ? availabilityReader(options) : undefined,
  };
}
