import { InputError } from "../primitives/index.js";

export const DOCKER_HUB = "docker.io";

export interface ImageRef {
  /** A host, with its port if it has one. */
  registry: string;
  repository: string;
  /** As written. A reference with neither tag nor digest means `latest`. */
  tag?: string;
  /** Decides alone which image is meant. */
  digest?: string;
}

/** `unknown` says nothing of the image: the registry was out of reach, or would not answer this caller. */
export type ImageAvailability =
  { state: "available"; digest: string } | { state: "unavailable" | "unknown"; reason: string };

const HOST = /^(?:[a-z\d](?:[a-z\d.-]*[a-z\d])?|\[[\da-f:]+\])(?::\d{1,5})?$/;
const PATH_PART = /^[a-z\d]+(?:(?:[._]|__|-+)[a-z\d]+)*$/;
const TAG = /^\w[\w.-]{0,127}$/;
const DIGEST = /^(?:sha256:[\da-f]{64}|sha512:[\da-f]{128})$/;
const MAX_NAME_LENGTH = 255;

export function isDigest(text: string): boolean {
  return DIGEST.test(text);
}

function splitRegistry(name: string): [registry: string, repository: string] {
  const [first = "", ...rest] = name.split("/");
  const namesHost = rest.length > 0 && (/[.:A-Z]/.test(first) || first === "localhost");
  const [host, path] = namesHost ? [first.toLowerCase(), rest.join("/")] : [DOCKER_HUB, name];
  if (host !== DOCKER_HUB && host !== `index.${DOCKER_HUB}`) return [host, path];
  return [DOCKER_HUB, path.includes("/") ? path : `library/${path}`];
}

function read(text: string): ImageRef | string {
  if (text.includes("://")) return "it must not start with a scheme";
  const [, tagged = "", digest] = /^([^@]*)(?:@(.*))?$/s.exec(text) ?? [];
  const colon = tagged.lastIndexOf(":");
  const [name, tag] = colon > tagged.lastIndexOf("/") ? [tagged.slice(0, colon), tagged.slice(colon + 1)] : [tagged];
  const [registry, repository] = splitRegistry(name);
  if (name.length > MAX_NAME_LENGTH) return `its name is longer than ${MAX_NAME_LENGTH} characters`;
  if (!HOST.test(registry) || !URL.canParse(`https://${registry}`)) return "its registry is not a host name";
  if (!repository.split("/").every((part) => PATH_PART.test(part))) {
    return "a repository is lower-case letters and digits, joined by . _ - or /";
  }
  if (tag !== undefined && !TAG.test(tag)) return "a tag is up to 128 letters, digits and . _ -";
  if (digest !== undefined && !isDigest(digest)) return "a digest is sha256: and 64 lower-case hexadecimal digits";
  return { registry, repository, ...(tag ? { tag } : {}), ...(digest ? { digest } : {}) };
}

/** Reads a reference as a container runtime does. Undefined if no runtime would accept it. */
export function imageRefOf(text: string): ImageRef | undefined {
  const result = read(text);
  return typeof result === "string" ? undefined : result;
}

/** Like `imageRefOf`, but throws an error that says what is wrong. */
export function parseImage(text: string): ImageRef {
  const result = read(text);
  if (typeof result === "string") throw new InputError(`${JSON.stringify(text)} is not an image reference: ${result}`);
  return result;
}

/** The full form, which is equal for `nginx` and `docker.io/library/nginx:latest`. */
export function formatImage({ registry, repository, tag, digest }: ImageRef): string {
  const shownTag = tag ?? (digest ? undefined : "latest");
  return `${registry}/${repository}${shownTag ? `:${shownTag}` : ""}${digest ? `@${digest}` : ""}`;
}

/** A reference that has a digest already stays as it is. */
export function pinned(reference: string, digest: string | undefined): string {
  return digest === undefined || reference.includes("@") ? reference : `${reference}@${digest}`;
}
