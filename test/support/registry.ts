import { createHash, randomUUID } from "node:crypto";
import { once } from "node:events";
import { readdirSync, readFileSync } from "node:fs";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { join, relative } from "node:path";
import { text } from "node:stream/consumers";
import { gzipSync } from "node:zlib";
import { packTar } from "modern-tar";

/** A file's content, a link, or `null` for a folder. A whiteout is an empty file named `.wh.NAME`. */
export type LayerFile = string | Uint8Array | { symlink: string } | { hardlink: string } | null;
export type FileMap = Record<string, LayerFile>;

export interface TestImage {
  /** The lowest first. Bytes are served as they are. */
  layers: (FileMap | Uint8Array)[];
  /** The `config` of the image's config: `Labels`, `Env`, `WorkingDir`, `Entrypoint`. */
  config?: Record<string, unknown>;
}

export interface RegistryOptions {
  /** `token` without a `login` hands a token to anyone, as public registries do. */
  auth?: "basic" | "token";
  login?: { username: string; password: string; identityToken?: string };
}

export interface Pushed {
  /** With its tag. */
  image: string;
  /** With its digest. */
  pinned: string;
  digest: string;
  /** The digests of its layers. */
  layers: string[];
}

const MANIFEST = "application/vnd.oci.image.manifest.v1+json";
const INDEX = "application/vnd.oci.image.index.v1+json";

export function sha256(bytes: Uint8Array | string): string {
  return `sha256:${createHash("sha256").update(bytes).digest("hex")}`;
}

/** An uncompressed tar archive. Names are written as given. */
export function tarOf(files: FileMap): Promise<Uint8Array> {
  return packTar(
    Object.entries(files).map(([name, file]) => {
      const header = { name, size: 0, mtime: new Date(0) };
      if (file === null) return { header: { ...header, type: "directory" as const } };
      if (typeof file === "string" || file instanceof Uint8Array) {
        const body = Buffer.from(file);
        return { header: { ...header, size: body.length }, body };
      }
      return "symlink" in file
        ? { header: { ...header, type: "symlink" as const, linkname: file.symlink } }
        : { header: { ...header, type: "link" as const, linkname: file.hardlink } };
    }),
  );
}

/** A folder's files, as they would stand under `prefix` in an image. */
export function filesOf(folder: string, prefix = ""): FileMap {
  const paths = readdirSync(folder, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map((entry) => join(entry.parentPath, entry.name));
  return Object.fromEntries(paths.map((path) => [join(prefix, relative(folder, path)), readFileSync(path)]));
}

/** A pull-only registry on loopback, over plain HTTP. Give the client a `PAWL_CACHE_DIR` of the test's own. */
export class TestRegistry {
  /** By digest. Change or delete one to damage an image. */
  readonly blobs = new Map<string, Uint8Array>();
  /** By `REPOSITORY/TAG` and `REPOSITORY/DIGEST`. */
  readonly manifests = new Map<string, { mediaType: string; digest: string; body: string }>();
  readonly requests: { method: string; path: string; authorization?: string }[] = [];
  /** The tokens in force. Clear it to expire them. */
  readonly tokens = new Set<string>();
  /** Sees each request first, and returns true if it has answered. */
  intercept: ((request: IncomingMessage, response: ServerResponse) => boolean) | undefined;
  readonly #options: RegistryOptions;
  readonly #server = createServer((request, response) => void this.#serve(request, response));
  #port = 0;

  private constructor(options: RegistryOptions) {
    this.#options = options;
  }

  static async start(options: RegistryOptions = {}): Promise<TestRegistry> {
    const registry = new TestRegistry(options);
    await once(registry.#server.listen(0, "127.0.0.1"), "listening");
    registry.#port = (registry.#server.address() as AddressInfo).port;
    return registry;
  }

  get host(): string {
    return `127.0.0.1:${this.#port}`;
  }

  /** `name` is `REPOSITORY:TAG`. */
  async push(name: string, { layers, config = {} }: TestImage): Promise<Pushed> {
    const packed = await Promise.all(
      layers.map(async (layer) => (layer instanceof Uint8Array ? layer : gzipSync(await tarOf(layer)))),
    );
    const settings = Buffer.from(JSON.stringify({ os: "linux", architecture: "amd64", config }));
    const pushed = this.pushDocument(name, {
      mediaType: MANIFEST,
      config: this.#store("application/vnd.oci.image.config.v1+json", settings),
      layers: packed.map((layer) => this.#store("application/vnd.oci.image.layer.v1.tar+gzip", layer)),
    });
    return { ...pushed, layers: packed.map(sha256) };
  }

  /** An image for each platform, such as `linux/arm64`. */
  async pushIndex(name: string, images: Record<string, TestImage>): Promise<Pushed> {
    const [repository] = name.split(":");
    const manifests = [];
    for (const [platform, image] of Object.entries(images)) {
      const [os, architecture, variant] = platform.split("/");
      const { digest } = await this.push(`${repository}:${platform.replaceAll("/", "-")}`, image);
      const size = Buffer.byteLength(this.manifests.get(`${repository}/${digest}`)!.body);
      manifests.push({ mediaType: MANIFEST, digest, size, platform: { os, architecture, variant } });
    }
    return this.pushDocument(name, { mediaType: INDEX, manifests });
  }

  /** Serves any document as a manifest. */
  pushDocument(name: string, document: Record<string, unknown>): Pushed {
    const [repository, tag = "latest"] = name.split(":");
    const body = JSON.stringify({ schemaVersion: 2, ...document });
    const digest = sha256(body);
    const mediaType = typeof document.mediaType === "string" ? document.mediaType : MANIFEST;
    for (const key of [tag, digest]) this.manifests.set(`${repository}/${key}`, { mediaType, digest, body });
    const base = `${this.host}/${repository}`;
    return { image: `${base}:${tag}`, pinned: `${base}@${digest}`, digest, layers: [] };
  }

  async stop(): Promise<void> {
    this.#server.closeAllConnections();
    await new Promise((done) => this.#server.close(done));
  }

  #store(mediaType: string, bytes: Uint8Array) {
    this.blobs.set(sha256(bytes), bytes);
    return { mediaType, digest: sha256(bytes), size: bytes.length };
  }

  #knows({ headers }: IncomingMessage): boolean {
    const { login } = this.#options;
    return !login || headers.authorization === `Basic ${btoa(`${login.username}:${login.password}`)}`;
  }

  #challengeFor(request: IncomingMessage): string | undefined {
    if (this.#options.auth === "basic") return this.#knows(request) ? undefined : 'Basic realm="test"';
    if (!this.#options.auth || this.tokens.has(request.headers.authorization?.replace("Bearer ", "") ?? "")) return;
    return `Bearer realm="http://${this.host}/token",service="test"`;
  }

  async #grantToken(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const refreshToken = new URLSearchParams(await text(request)).get("refresh_token");
    const known = refreshToken === null ? this.#knows(request) : refreshToken === this.#options.login?.identityToken;
    if (!known) return void response.writeHead(401).end();
    const token = randomUUID();
    this.tokens.add(token);
    response.end(JSON.stringify(refreshToken === null ? { token } : { access_token: token }));
  }

  async #serve(request: IncomingMessage, response: ServerResponse): Promise<unknown> {
    const { method = "GET", url: path = "/" } = request;
    this.requests.push({ method, path, authorization: request.headers.authorization });
    if (this.intercept?.(request, response)) return;
    if (path.startsWith("/token")) return this.#grantToken(request, response);
    const challenge = this.#challengeFor(request);
    if (challenge) return response.writeHead(401, { "www-authenticate": challenge }).end();
    if (path === "/v2/") return response.end("{}");
    const listed = /^\/v2\/(.+)\/tags\/list$/.exec(path)?.[1];
    const tags = [...this.manifests.keys()].filter((key) => key.startsWith(`${listed}/`) && !key.includes(":"));
    if (tags.length > 0) return response.end(JSON.stringify({ tags: tags.map((key) => key.split("/").at(-1)) }));
    const [, repository, section, reference = ""] = /^\/v2\/(.+)\/(manifests|blobs)\/([^/]+)$/.exec(path) ?? [];
    const blob = section === "blobs" && this.blobs.get(reference);
    if (blob) return response.writeHead(200, { "content-length": blob.length }).end(blob);
    const manifest = section === "manifests" && this.manifests.get(`${repository}/${reference}`);
    if (!manifest) return response.writeHead(404).end();
    const headers = { "content-type": manifest.mediaType, "docker-content-digest": manifest.digest };
    return response.writeHead(200, headers).end(manifest.body);
  }
}
