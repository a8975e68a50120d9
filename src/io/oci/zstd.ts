import { Decompress } from "fzstd";

const FRAME = 0xfd2fb528;
/** With any last four bits. zstd:chunked keeps its table of contents in such frames. */
const SKIPPABLE_FRAME = 0x184d2a50;
const RLE_BLOCK = 1;
/** The decoder is not exact beyond this. Image builders use 8 MiB, and at most this. */
const MAX_WINDOW_BYTES = 32 * 1024 * 1024;
const SKIP_BYTES = 1024 * 1024;

/** Takes exact numbers of bytes from a stream. */
class Bytes {
  readonly #chunks: AsyncIterator<Uint8Array>;
  #held: Buffer = Buffer.alloc(0);

  constructor(source: AsyncIterable<Uint8Array>) {
    this.#chunks = source[Symbol.asyncIterator]();
  }

  async has(count: number): Promise<boolean> {
    while (this.#held.length < count) {
      const next = await this.#chunks.next();
      if (next.done) return false;
      this.#held = Buffer.concat([this.#held, next.value]);
    }
    return true;
  }

  async read(count: number): Promise<Buffer> {
    if (!(await this.has(count))) throw new Error("its zstd data is cut short");
    const taken = this.#held.subarray(0, count);
    this.#held = this.#held.subarray(count);
    return taken;
  }
}

/** RFC 8878, 3.1.1.1. */
async function readFrameHeader(bytes: Bytes): Promise<{ header: Buffer; hasChecksum: boolean }> {
  const descriptor = (await bytes.read(1)).readUInt8();
  const isSingleSegment = (descriptor & 0x20) !== 0;
  if (descriptor & 3) throw new Error("its zstd data needs a dictionary");
  const sizeBytes = descriptor >> 6 ? 1 << (descriptor >> 6) : Number(isSingleSegment);
  const rest = await bytes.read(sizeBytes + Number(!isSingleSegment));
  const window = isSingleSegment
    ? rest.reduceRight((sum, byte) => sum * 256 + byte, 0)
    : 2 ** (10 + (rest.readUInt8() >> 3)) * (1 + (rest.readUInt8() & 7) / 8);
  if (window > MAX_WINDOW_BYTES)
    throw new Error(`its zstd window is larger than the limit of ${MAX_WINDOW_BYTES / 1024 / 1024} MiB`);
  return { header: Buffer.from([descriptor, ...rest]), hasChecksum: (descriptor & 4) !== 0 };
}

async function* readFrame(bytes: Bytes, magic: Buffer): AsyncGenerator<Uint8Array> {
  const { header, hasChecksum } = await readFrameHeader(bytes);
  const output: Uint8Array[] = [];
  const decoder = new Decompress((data) => output.push(data));
  for (let start = [magic, header], isLast = false; !isLast; start = []) {
    const blockHeader = await bytes.read(3);
    const fields = blockHeader.readUIntLE(0, 3);
    isLast = (fields & 1) === 1;
    const size = ((fields >> 1) & 3) === RLE_BLOCK ? 1 : fields >> 3;
    const block = await bytes.read(size + (isLast && hasChecksum ? 4 : 0));
    // The decoder relies on `slice` making a copy, which a Buffer's does not.
    decoder.push(new Uint8Array(Buffer.concat([...start, blockHeader, block])), isLast);
    yield* output.splice(0);
  }
}

/**
 * Node 20 has no zstd, and later ones stop after the first of many frames. The decoder gets one block at a time, since it
 * would otherwise unpack all that it is given at once, and in a window of any size.
 */
export async function* decompressZstd(source: AsyncIterable<Uint8Array>): AsyncGenerator<Uint8Array> {
  const bytes = new Bytes(source);
  while (await bytes.has(1)) {
    const magic = await bytes.read(4);
    if (magic.readUInt32LE() === FRAME) yield* readFrame(bytes, magic);
    else if ((magic.readUInt32LE() & ~0xf) === SKIPPABLE_FRAME) {
      for (let left = (await bytes.read(4)).readUInt32LE(); left > 0; left -= SKIP_BYTES)
        await bytes.read(Math.min(left, SKIP_BYTES));
    } else throw new Error("its zstd data is followed by something else");
  }
}
