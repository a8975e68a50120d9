import { createHash } from "node:crypto";
import { createReadStream, createWriteStream } from "node:fs";
import { chmod, rename, rm } from "node:fs/promises";
import type { IncomingMessage } from "node:http";
import { posix } from "node:path";
import { Readable } from "node:stream";
import { text as readText } from "node:stream/consumers";
import { pipeline } from "node:stream/promises";
import { createGunzip } from "node:zlib";
import { codeOf, messageOf, PawlError } from "../../core/primitives/index.js";
import { linkSignals } from "../http/abort.js";
import { getFollowing, type SendOptions } from "../http/request.js";
import type { ReleaseFile } from "./tools.js";

type DownloadOptions = Partial<Pick<SendOptions, "env" | "signal">>;

const MAX_REDIRECTS = 20;
const MAX_SILENCE_MS = 300_000;

async function* bodyOf(response: IncomingMessage, silence: NodeJS.Timeout): AsyncIterable<Buffer> {
  if (response.statusCode !== 200) throw new Error(`the server answered ${response.statusCode}`);
  for await (const chunk of response as AsyncIterable<Buffer>) {
    silence.refresh();
    yield chunk;
  }
}

async function fetchInto<T>(
  url: string,
  read: (body: AsyncIterable<Buffer>) => Promise<T>,
  options: DownloadOptions,
): Promise<T> {
  const stalled = new AbortController();
  const silence = setTimeout(() => stalled.abort(), MAX_SILENCE_MS);
  const { signal, unlink } = linkSignals(options.signal, stalled.signal);
  try {
    const getting = { maxRedirects: MAX_REDIRECTS, env: options.env, signal };
    return await getFollowing(new URL(url), getting, (response) => read(bodyOf(response, silence)));
  } catch (error) {
    options.signal?.throwIfAborted();
    const reason = signal.aborted ? `no answer in ${MAX_SILENCE_MS / 1000} s` : messageOf(error) || codeOf(error);
    throw new PawlError(`cannot download ${url}: ${reason}`, { cause: error });
  } finally {
    clearTimeout(silence);
    unlink();
  }
}

async function publishedChecksum({ url, checksumUrl }: ReleaseFile, options: DownloadOptions): Promise<string> {
  const file = posix.basename(url);
  const text = await fetchInto(checksumUrl, readText, options);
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
export async function downloadRelease(release: ReleaseFile, target: string, options: DownloadOptions): Promise<void> {
  const expected = await publishedChecksum(release, options);
  const download = `${target}.download`;
  const hash = createHash("sha256");
  async function* hashed(chunks: AsyncIterable<Uint8Array>): AsyncIterable<Uint8Array> {
    for await (const chunk of chunks) {
      hash.update(chunk);
      yield chunk;
    }
  }
  await fetchInto(release.url, (body) => pipeline(hashed(body), createWriteStream(download)), options);
  const actual = hash.digest("hex");
  if (actual !== expected) throw new PawlError(`${release.url} has SHA-256 ${actual}, not the published ${expected}`);

  if (release.member === undefined) await rename(download, target);
  else if (await extract(download, release.member, target)) await rm(download);
  else throw new PawlError(`${release.url} does not hold ${release.member}`);
  await chmod(target, 0o755);
}
