import { randomUUID } from "node:crypto";
import { createReadStream, createWriteStream } from "node:fs";
import { mkdir, readdir, rename, rm, stat, utimes } from "node:fs/promises";
import { join } from "node:path";
import { Writable } from "node:stream";
import { pipeline } from "node:stream/promises";
import { codeOf } from "../../core/primitives/index.js";
import { cacheDirectory } from "./cache-directory.js";
import { type Descriptor, verified } from "./digest.js";
import type { PullOptions } from "./options.js";
import { PullError } from "./pull-error.js";
import type { Repository } from "./repository.js";

const PARTIAL = ".partial";
const ABANDONED_AFTER_MS = 24 * 60 * 60 * 1000;

/**
 * Blobs on disk, named by digest. One is written under a name of its own and renamed once verified, so concurrent runs
 * need no lock and a reader never sees half of one.
 */
export class BlobCache {
  readonly #repository: Repository;
  readonly #folder: string;
  readonly #signal: AbortSignal | undefined;
  readonly #checked = new Map<string, Promise<string>>();

  constructor(repository: Repository, { env = process.env, signal }: PullOptions) {
    this.#repository = repository;
    this.#folder = join(cacheDirectory(env), "blobs");
    this.#signal = signal;
  }

  /** The path of a verified copy, which is downloaded if the cache has none or a damaged one. */
  fileOf(blob: Descriptor): Promise<string> {
    const key = `${blob.digest} ${blob.size}`;
    const file = this.#checked.get(key) ?? this.#provide(blob);
    this.#checked.set(key, file);
    return file;
  }

  async #provide(blob: Descriptor): Promise<string> {
    const file = join(this.#folder, blob.digest.replace(":", "-"));
    try {
      if (!(await this.#holds(file, blob))) await this.#download(file, blob);
      // The cache drops what has gone unused the longest. One that is read-only still serves.
      else await utimes(file, new Date(), new Date()).catch(() => {});
      return file;
    } catch (error) {
      this.#signal?.throwIfAborted();
      const code = codeOf(error);
      if (code === undefined) throw error;
      throw new PullError(
        "unsupported",
        `cannot write to ${this.#folder} (${code}); set PAWL_CACHE_DIR to another folder`,
      );
    }
  }

  #holds(file: string, blob: Descriptor): Promise<boolean> {
    const discard = new Writable({ write: (_chunk, _encoding, done) => done() });
    return pipeline(verified(createReadStream(file), blob), discard, { signal: this.#signal }).then(
      () => true,
      () => false,
    );
  }

  async #download(file: string, blob: Descriptor): Promise<void> {
    // Private images end up here.
    await mkdir(this.#folder, { recursive: true, mode: 0o700 });
    await this.#sweep();
    const partial = `${file}.${randomUUID()}${PARTIAL}`;
    try {
      await this.#repository.ask(`blobs/${blob.digest}`, { headers: {} }, async ({ body }) => {
        const output = createWriteStream(partial, { mode: 0o600 });
        const closed = new Promise<void>((done) => output.once("close", done));
        // Until it has closed, it may still create or write the file that a retry or the clean-up is about to touch.
        await pipeline(verified(body, blob), output).finally(() => closed);
      });
      await rename(partial, file);
    } finally {
      await rm(partial, { force: true });
    }
  }

  /** Removes what killed runs left behind. */
  async #sweep(): Promise<void> {
    for (const name of (await readdir(this.#folder)).filter((entry) => entry.endsWith(PARTIAL))) {
      const path = join(this.#folder, name);
      const stats = await stat(path).catch(() => undefined);
      if (stats && Date.now() - stats.mtimeMs > ABANDONED_AFTER_MS) await rm(path, { force: true });
    }
  }
}
