import { randomUUID } from "node:crypto";
import * as fs from "node:fs";
import { dirname, join } from "node:path";
import { amountOf } from "../../core/k8s/quantity.js";
import { digestOf } from "../../core/primitives/digest.js";
import type { Environment } from "../../core/primitives/index.js";
import { InputError } from "../../core/primitives/index.js";
import { cacheDirectory } from "./cache-directory.js";
import type { ImageConfig } from "./config.js";
import type { Image } from "./image.js";
import { removeTree } from "./remove-tree.js";

const DEFAULT_LIMIT = "10Gi";
const RECORD = "image.json";
/** In an entry, for each process that runs from it or is still unpacking it. */
const USER = /^user-(\d+)$/;

/** An image as a container needs it. */
export interface UnpackedImage {
  root: string;
  config: ImageConfig;
}

interface Entry {
  path: string;
  bytes: number;
  usedAt: number;
  isInUse: boolean;
}

function bytesUnder(folder: string): number {
  return fs.readdirSync(folder, { withFileTypes: true }).reduce((sum, entry) => {
    const path = join(folder, entry.name);
    return sum + (entry.isDirectory() ? bytesUnder(path) : fs.lstatSync(path).size);
  }, 0);
}

function isAlive(pid: number): boolean {
  return fs.existsSync(`/proc/${pid}`);
}

function readRecord(entry: string): { config: ImageConfig; bytes: number } | undefined {
  const path = join(entry, RECORD);
  return fs.existsSync(path)
    ? (JSON.parse(fs.readFileSync(path, "utf8")) as { config: ImageConfig; bytes: number })
    : undefined;
}

function entriesIn(folder: string): Entry[] {
  return (fs.existsSync(folder) ? fs.readdirSync(folder) : []).flatMap((name) => {
    const path = join(folder, name);
    const stats = fs.statSync(path, { throwIfNoEntry: false });
    if (!stats) return [];
    if (stats.isFile()) return { path, bytes: stats.size, usedAt: stats.mtimeMs, isInUse: name.endsWith(".partial") };
    const users = [name, ...fs.readdirSync(path)].flatMap((each) => USER.exec(each.split(".")[0] ?? "")?.[1] ?? []);
    // What a killed run left half unpacked is over any limit.
    const bytes = readRecord(path)?.bytes ?? Infinity;
    return { path, bytes, usedAt: stats.mtimeMs, isInUse: users.map(Number).some(isAlive) };
  });
}

/** Unpacked images. Each is made under a name of its own and renamed when whole, so concurrent runs need no lock. */
export class ImageCache {
  readonly #cache: string;
  readonly #limit: number;
  readonly #marks: string[] = [];

  constructor(env: Environment = process.env) {
    this.#cache = cacheDirectory(env);
    const limit = amountOf(env.PAWL_IMAGE_CACHE_SIZE || DEFAULT_LIMIT);
    if (limit === undefined)
      throw new InputError(`PAWL_IMAGE_CACHE_SIZE is ${env.PAWL_IMAGE_CACHE_SIZE}; give a size such as 10Gi`);
    this.#limit = limit;
  }

  /** The image with this key, which stays until `release`. `open` is called if it is absent, with a folder to work in. */
  async provide(
    key: unknown,
    open: (scratch: string) => Promise<Pick<Image, "config" | "unpack">>,
  ): Promise<UnpackedImage> {
    const entry = join(this.#cache, "images", digestOf(key));
    const { config } = readRecord(entry) ?? (await this.#unpack(entry, open));
    const mark = join(entry, `user-${process.pid}.${randomUUID()}`);
    fs.writeFileSync(mark, "");
    this.#marks.push(mark);
    this.#trim();
    return { root: join(entry, "rootfs"), config };
  }

  release(): void {
    const marks = this.#marks.splice(0);
    for (const mark of marks) fs.rmSync(mark, { force: true });
    if (marks.length > 0) this.#trim();
  }

  async #unpack(
    entry: string,
    open: (scratch: string) => Promise<Pick<Image, "config" | "unpack">>,
  ): Promise<{ config: ImageConfig }> {
    // Private images end up here.
    fs.mkdirSync(dirname(entry), { recursive: true, mode: 0o700 });
    const draft = fs.mkdtempSync(join(dirname(entry), `user-${process.pid}.`));
    const [scratch, root] = [join(draft, "scratch"), join(draft, "rootfs")];
    try {
      const image = await open(scratch);
      await image.unpack(root);
      fs.rmSync(scratch, { recursive: true, force: true });
      fs.writeFileSync(join(draft, RECORD), JSON.stringify({ config: image.config, bytes: bytesUnder(root) }));
      if (readRecord(entry)) return image;
      fs.rmSync(entry, { recursive: true, force: true });
      fs.renameSync(draft, entry);
      return image;
    } finally {
      removeTree(draft);
    }
  }

  /** Drops the least recently used images and blobs until the rest is within the limit. */
  #trim(): void {
    const entries = ["images", "blobs"].flatMap((name) => entriesIn(join(this.#cache, name)));
    let total = entries.reduce((sum, { bytes }) => sum + (bytes === Infinity ? 0 : bytes), 0);
    for (const { path, bytes, isInUse } of entries.sort((a, b) => a.usedAt - b.usedAt)) {
      if (isInUse || (total <= this.#limit && bytes !== Infinity)) continue;
      // Without its record, an entry that is half deleted is not taken for an image.
      if (fs.statSync(path, { throwIfNoEntry: false })?.isDirectory()) fs.rmSync(join(path, RECORD), { force: true });
      removeTree(path);
      if (bytes !== Infinity) total -= bytes;
    }
  }
}
