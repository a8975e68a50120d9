import { createReadStream } from "node:fs";
import { open } from "node:fs/promises";
import { pipeline, type Readable } from "node:stream";
import { ReadableStream } from "node:stream/web";
import zlib from "node:zlib";
import type { ParsedTarEntry } from "modern-tar";
import { messageOf } from "../../core/primitives/index.js";
import { PULL_LIMITS } from "./options.js";
import { overLimit, PullError } from "./pull-error.js";

const CHUNK_BYTES = 256 * 1024;
const BLOCK_BYTES = 512;
const GZIP = "1f8b";
const ZSTD = "28b52ffd";

async function magicOf(file: string): Promise<string> {
  const handle = await open(file);
  try {
    return (await handle.read(Buffer.alloc(4), 0, 4, 0)).buffer.toString("hex");
  } finally {
    await handle.close();
  }
}

/** Told by the content, as runtimes do, since some builders give a layer the wrong media type. */
async function decompressorFor(file: string, digest: string): Promise<zlib.Gunzip | undefined> {
  const magic = await magicOf(file);
  if (magic.startsWith(GZIP)) return zlib.createGunzip({ chunkSize: CHUNK_BYTES });
  if (magic !== ZSTD) return undefined;
  const { createZstdDecompress } = zlib as { createZstdDecompress?: () => zlib.Gunzip };
  if (createZstdDecompress) return createZstdDecompress();
  throw new PullError("unsupported", `the layer ${digest} is compressed with zstd, which needs Node 22.15 or later`);
}

async function* bounded(stream: Readable, digest: string): AsyncGenerator<Uint8Array> {
  let size = 0;
  for await (const chunk of stream as AsyncIterable<Uint8Array>) {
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
  const decompressor = await decompressorFor(file, digest);
  const raw = createReadStream(file, { highWaterMark: CHUNK_BYTES, signal });
  // An error reaches the reader through the last stream.
  const tar = decompressor ? pipeline(raw, decompressor, () => {}) : raw;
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
    tar.destroy();
  }
}
