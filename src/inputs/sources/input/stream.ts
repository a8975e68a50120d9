import { InputError } from "../../../core/primitives/index.js";
import { inMebibytes, LIMITS } from "../limits.js";

export function tooLarge(name: string): InputError {
  return new InputError(`${name} is larger than the limit of ${inMebibytes(LIMITS.bytes)}`);
}

async function gather(stream: AsyncIterable<Uint8Array | string>, name: string): Promise<Buffer> {
  const chunks: Uint8Array[] = [];
  let size = 0;
  for await (const chunk of stream) {
    const bytes = typeof chunk === "string" ? Buffer.from(chunk) : chunk;
    size += bytes.length;
    if (size > LIMITS.bytes) throw tooLarge(name);
    chunks.push(bytes);
  }
  return Buffer.concat(chunks);
}

/** All of a stream, up to the size limit. An abort is noticed even while the stream is silent. */
export function readStream(stream: AsyncIterable<Uint8Array>, name: string, signal?: AbortSignal): Promise<Buffer> {
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    const abort = (): void => reject(signal?.reason);
    signal?.addEventListener("abort", abort, { once: true });
    gather(stream, name)
      .finally(() => signal?.removeEventListener("abort", abort))
      .then(resolve, reject);
  });
}
