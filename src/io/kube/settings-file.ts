import { createReadStream } from "node:fs";
import { buffer } from "node:stream/consumers";

const MOST_MEBIBYTES = 32;
const MOST_BYTES = MOST_MEBIBYTES * 1024 * 1024;

/** A kubeconfig, or a file that it names. It is read as a stream, since a pipe or a device does not know its size. */
export async function readSettingsFile(file: string): Promise<Buffer> {
  const bytes = await buffer(createReadStream(file, { end: MOST_BYTES }));
  if (bytes.length > MOST_BYTES) throw new Error(`it is larger than the limit of ${MOST_MEBIBYTES} MiB`);
  return bytes;
}
