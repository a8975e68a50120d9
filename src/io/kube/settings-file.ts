import { createReadStream } from "node:fs";
import { buffer } from "node:stream/consumers";

const MAX_MEBIBYTES = 32;
const MAX_BYTES = MAX_MEBIBYTES * 1024 * 1024;

/** A kubeconfig, or a file that it names. It is read as a stream, since a pipe or a device does not know its size. */
export async function readSettingsFile(file: string): Promise<Buffer> {
  const bytes = await buffer(createReadStream(file, { end: MAX_BYTES }));
  if (bytes.length > MAX_BYTES) throw new Error(`it is larger than the limit of ${MAX_MEBIBYTES} MiB`);
  return bytes;
}
