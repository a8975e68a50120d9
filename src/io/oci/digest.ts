import { createHash } from "node:crypto";
import { PullError } from "./pull-error.js";

/** A piece of an image, as the document above it names it. */
export interface Descriptor {
  mediaType: string;
  digest: string;
  size: number;
}

function algorithmOf(digest: string): string {
  return digest.slice(0, digest.indexOf(":"));
}

/** By the algorithm of `like`. */
export function digestOfBytes(bytes: Uint8Array, like = "sha256:"): string {
  return `${algorithmOf(like)}:${createHash(algorithmOf(like)).update(bytes).digest("hex")}`;
}

/** Passes the bytes on, and throws as soon as they cannot be the ones described. Trust them only after the end. */
export async function* verified(
  chunks: AsyncIterable<Uint8Array>,
  { digest, size }: Descriptor,
): AsyncGenerator<Uint8Array> {
  const hash = createHash(algorithmOf(digest));
  let seen = 0;
  for await (const chunk of chunks) {
    seen += chunk.length;
    if (seen > size) break;
    hash.update(chunk);
    yield chunk;
  }
  if (seen !== size) throw new PullError("corrupt", `${digest} does not have its declared size of ${size} bytes`);
  if (!digest.endsWith(`:${hash.digest("hex")}`)) {
    throw new PullError("corrupt", `the content of ${digest} does not match its digest`);
  }
}

/** Where an image's pieces are found. */
export interface Blobs {
  fileOf(blob: Descriptor): Promise<string>;
}
