import { createHash } from "node:crypto";
import { SECRET } from "../../core/k8s/kinds.js";
import { type KubeObject, type Ref, refOf, withMetadata } from "../../core/k8s/object.js";
import type { ReleaseId } from "../../core/release/release.js";
import { hasStatus } from "../../io/kube/api-error.js";
import type { CallOptions, Cluster } from "../../io/kube/cluster.js";
import { contentOfSecret, DamagedLedgerError, MissingChunkError, pack, secretHolding, unpack } from "./encoding.js";
import { ledgerLabels, ledgerRef, RELEASE_NAMESPACE_LABEL } from "./names.js";

/** A stored value: the digest of each of its chunks, which also names the chunk's Secret. */
export type Blob = string[];

/** A Secret holds at most 1 MiB. */
const CHUNK_BYTES = 700_000;
const RETAKEN_ANNOTATION = "pawl.dev/retaken-from";

function digestOfChunk(bytes: Buffer): string {
  return createHash("sha256").update(bytes).digest("hex").slice(0, 32);
}

function chunksOf(value: unknown): Buffer[] {
  const bytes = pack(value);
  return Array.from({ length: Math.ceil(bytes.length / CHUNK_BYTES) }, (_, index) =>
    bytes.subarray(index * CHUNK_BYTES, (index + 1) * CHUNK_BYTES),
  );
}

/** What `write` will give for this value. */
export function blobOf(value: unknown): Blob {
  return chunksOf(value).map(digestOfChunk);
}

/** Values of any size, in Secrets that are named by their content and never change. */
export class BlobStore {
  readonly #cluster: Cluster;
  readonly #id: ReleaseId;
  readonly #part: "chunk" | "copy-chunk";
  readonly #namespace: string;

  constructor(cluster: Cluster, id: ReleaseId, part: "chunk" | "copy-chunk", namespace = id.namespace) {
    this.#cluster = cluster;
    this.#id = id;
    this.#part = part;
    this.#namespace = namespace;
  }

  /** The release's store of the same kind in another namespace. */
  in(namespace: string): BlobStore {
    return new BlobStore(this.#cluster, this.#id, this.#part, namespace);
  }

  /** Chunks that `stored` lists are not sent again. */
  async write(value: unknown, { signal, stored = [] }: CallOptions & { stored?: Blob } = {}): Promise<Blob> {
    const writeChunk = async (chunk: Buffer): Promise<string> => {
      const digest = digestOfChunk(chunk);
      if (stored.includes(digest)) return digest;
      const secret = secretHolding(chunk, this.refOf(digest), this.#labels());
      await this.#store(secret, signal);
      return digest;
    };
    return Promise.all(chunksOf(value).map(writeChunk));
  }

  async read(blob: Blob, { signal }: CallOptions = {}): Promise<unknown> {
    const readChunk = async (digest: string): Promise<Buffer> => {
      const ref = this.refOf(digest);
      const secret = await this.#cluster.get(ref, { signal });
      if (!secret) throw new MissingChunkError(ref);
      const chunk = contentOfSecret(secret, ref);
      if (digestOfChunk(chunk) !== digest) throw new DamagedLedgerError(ref, "does not match its checksum");
      return chunk;
    };
    return unpack(Buffer.concat(await Promise.all(blob.map(readChunk))), this.refOf(blob[0] ?? ""));
  }

  /** Deletes every chunk that none of these blobs uses. Only the holder of the release's lock may. */
  async sweep(inUse: readonly Blob[], assertHeld: () => void, { signal }: CallOptions = {}): Promise<void> {
    const needed = new Set(inUse.flat().map((digest) => this.refOf(digest).name));
    const labelSelector = Object.entries(this.#labels())
      .map((label) => label.join("="))
      .join();
    const options = { labelSelector, metadataOnly: true, signal };
    for await (const chunk of this.#cluster.list({ ...SECRET, namespace: this.#namespace }, options)) {
      const { name, uid, resourceVersion } = chunk.metadata;
      if (needed.has(name)) continue;
      assertHeld();
      try {
        await this.#cluster.delete(refOf(chunk), { preconditions: { uid, resourceVersion }, signal });
      } catch (error) {
        if (!hasStatus(error, 409)) throw error;
        return this.sweep(inUse, assertHeld, { signal });
      }
    }
  }

  /** The same in other namespaces. Gives those in which the caller may not. */
  async sweepRemote(
    namespaces: Iterable<string>,
    inUse: readonly { namespace: string; blob: Blob }[],
    assertHeld: () => void,
    options: CallOptions,
  ): Promise<string[]> {
    const sweepIn = async (namespace: string): Promise<string[]> => {
      const blobs = inUse.filter((part) => part.namespace === namespace).map(({ blob }) => blob);
      try {
        await this.in(namespace).sweep(blobs, assertHeld, options);
        return [];
      } catch (error) {
        if (hasStatus(error, 403)) return [namespace];
        throw error;
      }
    };
    const others = [...new Set(namespaces)].filter((namespace) => namespace !== this.#id.namespace);
    return (await Promise.all(others.map(sweepIn))).flat();
  }

  /** A chunk that is there already gets a new version, so that an earlier holder's late sweep cannot delete it. */
  async #store(secret: KubeObject, signal: AbortSignal | undefined): Promise<void> {
    for (let present: KubeObject | undefined; ; ) {
      try {
        const { resourceVersion = "" } = present?.metadata ?? {};
        const retaken = withMetadata(secret, {
          resourceVersion,
          annotations: { [RETAKEN_ANNOTATION]: resourceVersion },
        });
        await (present ? this.#cluster.replace(retaken, { signal }) : this.#cluster.create(secret, { signal }));
        return;
      } catch (error) {
        if (!hasStatus(error, 409) && !(present && hasStatus(error, 404))) throw error;
        present = await this.#cluster.get(refOf(secret), { metadataOnly: true, signal });
      }
    }
  }

  /** A release of the same name may live in the other namespace, and must not take these chunks for its own. */
  #labels(): Record<string, string> {
    const id = this.#id;
    if (this.#namespace === id.namespace) return ledgerLabels(id, this.#part);
    return { ...ledgerLabels(id, `${this.#part}-remote`), [RELEASE_NAMESPACE_LABEL]: id.namespace };
  }

  refOf(digest: string): Ref {
    const [id, namespace] = [this.#id, this.#namespace];
    if (namespace === id.namespace) return ledgerRef(id, this.#part, digest);
    return { ...ledgerRef(id, `${this.#part}-remote`, id.namespace, digest), namespace };
  }
}
