import { createReadStream } from "node:fs";
import { open } from "node:fs/promises";
import { pipeline } from "node:stream";
import { ReadableStream } from "node:stream/web";
import { createGunzip } from "node:zlib";
import type { ParsedTarEntry } from "modern-tar";
import { messageOf } from "../../core/primitives/index.js";
import { PULL_LIMITS } from "./options.js";
import { overLimit, PullError } from "./pull-error.js";

const CHUNK_BYTES = 256 * 1024;
const BLOCK_BYTES = 512;
const GZIP = "1f8b";
/** A frame, or a skippable one. */
const ZSTD = /^(28b52ffd|5.2a4d18)$/;

async function magicOf(file: string): Promise<string> {
  const handle = await open(file);
  try {
    return (await handle.read(Buffer.alloc(4), 0, 4, 0)).buffer.toString("hex");
  } finally {
    await handle.close();
  }
}

/** Told by the content, as runtimes do, since some builders give a layer the wrong media type. */
async function* decompressed(file: string, signal?: AbortSignal): AsyncGenerator<Uint8Array> {
  const magic = await magicOf(file);
  const zstd = ZSTD.test(magic) ? await import("./zstd.js") : undefined;
  const raw = createReadStream(file, { highWaterMark: CHUNK_BYTES, signal });
  try {
    if (zstd) yield* zstd.decompressZstd(raw);
    // An error reaches the reader through the last stream.
    else yield* magic.startsWith(GZIP) ? pipeline(raw, createGunzip({ chunkSize: CHUNK_BYTES }), () => {}) : raw;
  } finally {
    raw.destroy();
  }
}

async function* bounded(stream: AsyncIterable<Uint8Array>, digest: string): AsyncGenerator<Uint8Array> {
  let size = 0;
  for await (const chunk of stream) {
    size += chunk.length;
    if (size > PULL_LIMITS.unpackedBytes) throw overLimit(`the layer ${digest}, unpacked,`, PULL_LIMITS.unpackedBytes);
    yield chunk;
  }
  // `umoci insert` ends a layer at its last file's last byte, and container runtimes accept that.
  yield new Uint8Array((-size & (BLOCK_BYTES - 1)) + 2 * BLOCK_BYTES);
}

/** A layer's entries, in order. A body that is wanted must be read before the next entry is asked for. */
export async function* entriesOf(file: string, digest: string, signal?: AbortSignal): AsyncGenerator<ParsedTarEntry> {
  const { createTarDecoder } = await import("modern-tar");
  const tar = decompressed(file, signal);
  try {
    for await (const entry of ReadableStream.from(bounded(tar, digest)).pipeThrough(
      createTarDecoder({ strict: true }),
    )) {
      yield entry;
      if (!entry.body.locked) await entry.body.cancel();
    }
  } catch (error) {
    signal?.throwIfAborted();
    if (error instanceof PullError) throw error;
    throw new PullError("unsupported", `cannot read the layer ${digest} as a tar archive: ${messageOf(error)}`);
  } finally {
    await tar.return(undefined);
  }
}
