import { createHash } from "node:crypto";
import { createReadStream, createWriteStream } from "node:fs";
import { chmod, rename, rm } from "node:fs/promises";
import { posix } from "node:path";
import { Readable } from "node:stream";
import { pipeline } from "node:stream/promises";
import { createGunzip } from "node:zlib";
import { messageOf, PawlError } from "../../core/primitives/errors.js";
import type { ReleaseFile } from "./tools.js";

async function fetchInto<T>(url: string, read: (response: Response) => Promise<T>, signal?: AbortSignal): Promise<T> {
  try {
    const response = await fetch(url, { signal });
    if (response.ok) return await read(response);
    await response.body?.cancel();
    throw new Error(`the server answered ${response.status}`);
  } catch (error) {
    signal?.throwIfAborted();
    // `fetch` says only "fetch failed", and keeps the reason in the cause.
    const reason = error instanceof Error && error.cause ? error.cause : error;
    throw new PawlError(`cannot download ${url}: ${messageOf(reason)}`, { cause: error });
  }
}

async function publishedChecksum({ url, checksumUrl }: ReleaseFile, signal?: AbortSignal): Promise<string> {
  const file = posix.basename(url);
  const text = await fetchInto(checksumUrl, (response) => response.text(), signal);
  for (const line of text.split("\n")) {
    const [, checksum, named = file] = /^([\da-f]{64})(?:\s+\*?(\S+))?$/i.exec(line.trim()) ?? [];
    if (checksum && posix.basename(named) === file) return checksum.toLowerCase();
  }
  throw new PawlError(`${checksumUrl} holds no checksum for ${file}`);
}

async function extract(archive: string, member: string, target: string): Promise<boolean> {
  const { createTarDecoder } = await import("modern-tar");
  let found = false;
  await pipeline(createReadStream(archive), createGunzip(), async (tar: AsyncIterable<Buffer>) => {
    const bytes = Readable.toWeb(Readable.from(tar)) as ReadableStream<Uint8Array>;
    for await (const { header, body } of bytes.pipeThrough(createTarDecoder({ strict: true }))) {
      if (header.name === member && header.type === "file") {
        await pipeline(body, createWriteStream(target));
        found = true;
      } else {
        await body.cancel();
      }
    }
  });
  return found;
}

/** Nothing is unpacked or made executable before its checksum has matched. */
export async function downloadRelease(release: ReleaseFile, target: string, signal?: AbortSignal): Promise<void> {
  const expected = await publishedChecksum(release, signal);
  const download = `${target}.download`;
  const hash = createHash("sha256");
  async function* hashed(chunks: AsyncIterable<Uint8Array> | Uint8Array[]): AsyncIterable<Uint8Array> {
    for await (const chunk of chunks) {
      hash.update(chunk);
      yield chunk;
    }
  }
  await fetchInto(release.url, ({ body }) => pipeline(hashed(body ?? []), createWriteStream(download)), signal);
  const actual = hash.digest("hex");
  if (actual !== expected) throw new PawlError(`${release.url} has SHA-256 ${actual}, not the published ${expected}`);

  if (release.member === undefined) await rename(download, target);
  else if (await extract(download, release.member, target)) await rm(download);
  else throw new PawlError(`${release.url} does not hold ${release.member}`);
  await chmod(target, 0o755);
}
