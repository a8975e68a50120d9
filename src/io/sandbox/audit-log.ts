import { createReadStream } from "node:fs";

const NEWLINE = 10;

/** Reads an API server's audit log as it grows. */
export class AuditLog {
  readonly #path: string;
  #position = 0;

  constructor(path: string) {
    this.#path = path;
  }

  /** The whole entries that have come since the last call. */
  async *readNew(): AsyncIterable<unknown> {
    let rest = Buffer.alloc(0);
    for await (const chunk of createReadStream(this.#path, { start: this.#position }) as AsyncIterable<Buffer>) {
      const bytes = Buffer.concat([rest, chunk]);
      const end = bytes.lastIndexOf(NEWLINE) + 1;
      rest = bytes.subarray(end);
      this.#position += end;
      for (const line of bytes.toString("utf8", 0, end).split("\n").slice(0, -1)) yield JSON.parse(line);
    }
  }
}
