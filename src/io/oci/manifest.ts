import { type ImageRef, isDigest } from "../../core/k8s/image.js";
import { listed } from "../../core/primitives/index.js";
import {
  isJsonObject,
  isList,
  type JsonObject,
  listAt,
  numberAt,
  stringAt,
  stringsAt,
} from "../../core/primitives/json.js";
import { type Descriptor, digestOfBytes } from "./digest.js";
import { jsonOf, readDocument } from "./exchange.js";
import { PULL_LIMITS } from "./options.js";
import { PullError } from "./pull-error.js";
import type { Repository } from "./repository.js";

export interface ImageManifest {
  /** Of what the reference names: the index, if there is one. */
  digest: string;
  config: Descriptor;
  /** The lowest first. A foreign layer lives outside the registry. */
  layers: (Descriptor & { foreign: boolean })[];
}

const ACCEPT = [
  "application/vnd.oci.image.index.v1+json",
  "application/vnd.oci.image.manifest.v1+json",
  "application/vnd.docker.distribution.manifest.list.v2+json",
  "application/vnd.docker.distribution.manifest.v2+json",
].join(", ");

/** A signed chart's second layer, which is text and no archive. */
const CHART_PROVENANCE = "application/vnd.cncf.helm.chart.provenance.v1.prov";

function descriptorOf(value: unknown): Descriptor {
  const [digest = "", size = -1] = [stringAt(value, "digest"), numberAt(value, "size")];
  if (!isDigest(digest) || !Number.isSafeInteger(size) || size < 0) {
    throw new PullError("corrupt", "its manifest names a part without a valid digest and size");
  }
  return { mediaType: stringAt(value, "mediaType") ?? "", digest, size };
}

function platformOf(entry: unknown): string {
  return ["os", "architecture", "variant"].flatMap((key) => stringAt(entry, "platform", key) ?? []).join("/");
}

function choosePlatform(entries: readonly unknown[], wanted: string | undefined): Descriptor {
  const offering = (prefix: string): unknown =>
    entries.find((entry) => platformOf(entry) === prefix) ??
    entries.find((entry) => platformOf(entry).startsWith(`${prefix}/`));
  const chosen = (wanted ? offering(wanted) : (offering("linux/amd64") ?? offering("linux"))) ?? offering("");
  if (chosen) return descriptorOf(chosen);
  // Attestations ride in the index as `unknown/unknown`.
  const offered = [...new Set(entries.map(platformOf))].filter((platform) => /^(?!unknown)[\w/.-]+$/.test(platform));
  const others = offered.length > 0 ? `, only for ${listed(offered, 6)}` : "";
  throw new PullError("absent", `it has no image for ${wanted ?? "linux"}${others}`);
}

function fetchDocument(
  repository: Repository,
  reference: string,
  size?: number,
): Promise<{ digest: string; document: JsonObject }> {
  return repository.ask(`manifests/${reference}`, { headers: { accept: ACCEPT } }, async ({ url, headers, body }) => {
    const bytes = await readDocument(body, "its manifest");
    const document = jsonOf(bytes);
    // Such as a proxy's login page, which says nothing of the image.
    if (!isJsonObject(document)) throw new PullError("unsupported", `${url.host} sent something other than a manifest`);
    if (document.schemaVersion === 1)
      throw new PullError("unsupported", "it has a manifest of Docker's obsolete schema 1");
    const promised = [reference, String(headers["docker-content-digest"])].find(isDigest);
    const digest = digestOfBytes(bytes, promised);
    if ((promised ?? digest) !== digest || (size ?? bytes.length) !== bytes.length) {
      throw new PullError("corrupt", `the manifest ${promised} does not match its digest and size`);
    }
    return { digest, document };
  });
}

/** Always asks the registry: a tag may have moved, and a cached copy would not show that a digest is gone. */
export async function fetchManifest(
  repository: Repository,
  image: ImageRef,
  platform?: string,
): Promise<ImageManifest> {
  const top = await fetchDocument(repository, image.digest ?? image.tag ?? "latest");
  return resolveManifest(
    top,
    async ({ digest, size }) => (await fetchDocument(repository, digest, size)).document,
    platform,
  );
}

/** Follows indexes down to one platform's manifest. */
export async function resolveManifest(
  top: { digest: string; document: JsonObject },
  read: (descriptor: Descriptor) => Promise<JsonObject>,
  platform?: string,
): Promise<ImageManifest> {
  let { document } = top;
  for (let depth = 0; isList(document.manifests); depth++) {
    if (depth === PULL_LIMITS.nestedIndexes)
      throw new PullError("unsupported", `its indexes nest more than ${depth} deep`);
    document = await read(choosePlatform(document.manifests, platform));
  }
  if (document.config === undefined)
    throw new PullError("unsupported", "its manifest is neither an image's nor an index");
  const layers = listAt(document, "layers")
    .filter((layer) => stringAt(layer, "mediaType") !== CHART_PROVENANCE)
    .map((layer) => ({
      ...descriptorOf(layer),
      foreign: stringsAt(layer, "urls").length > 0,
    }));
  if (layers.length > PULL_LIMITS.layers)
    throw new PullError("unsupported", `it has more than ${PULL_LIMITS.layers} layers`);
  return { digest: top.digest, config: descriptorOf(document.config), layers };
}

/** What a reference names now. Registries do not count a HEAD request as a pull. */
export async function fetchDigest(repository: Repository, image: ImageRef): Promise<string> {
  if (image.digest) return image.digest;
  const tag = image.tag ?? "latest";
  const stated = await repository.ask(
    `manifests/${tag}`,
    { method: "HEAD", headers: { accept: ACCEPT } },
    ({ headers }) => Promise.resolve(String(headers["docker-content-digest"])),
  );
  return isDigest(stated) ? stated : (await fetchDocument(repository, tag)).digest;
}
