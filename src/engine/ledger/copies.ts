import { SECRET } from "../../core/k8s/kinds.js";
import { type KubeObject, type Ref, refOf } from "../../core/k8s/object.js";
import { InputError } from "../../core/primitives/index.js";
import { isJsonObject, isList } from "../../core/primitives/json.js";
import { describeRelease, type ReleaseId } from "../../core/release/release.js";
import { hasStatus } from "../../io/kube/api-error.js";
import type { CallOptions, Cluster } from "../../io/kube/cluster.js";
import { type Blob, BlobStore } from "./blobs.js";
import { contentOfSecret, DamagedLedgerError, MissingChunkError, pack, secretHolding, unpack } from "./encoding.js";
import { ledgerLabels, ledgerRef, ledgerSelector, validateReleaseId } from "./names.js";
import { decrypt, encrypt, lacksNamespace, newKey, type RemotePart, remoteNamespaceOf } from "./remote.js";

/** Objects that pawl saved before a step that could lose them. */
export interface SavedCopy {
  name: string;
  /** A CRD's `resources` and built-in `objects` outlive an uninstall. Helm's record of an adopted release does not. */
  holds: "resources" | "objects" | "helm-record";
  /** The CRD's name, what the objects are called, or the Helm release's name. */
  of: string;
  count: number;
  savedAt: string;
  batches: Blob[];
  /** The batches of Secrets from other namespaces, which lie there. */
  remote?: RemotePart[];
  /** Present if the batches are encrypted: the keys, one in each namespace whose Secrets they reveal. */
  keys?: RemotePart[];
}

/** A batch that lies in another namespace, or that is encrypted. Any other is a plain list. */
interface Envelope {
  key: string;
  objects: KubeObject[] | string;
}

const BATCH_SIZE = 500;
const MAX_SUBJECT_LENGTH = 150;

/** The same at every attempt of one revision, and different after a reinstall, which counts revisions anew. */
export function copyName(startedAt: string, subject: string): string {
  const stamp = startedAt.slice(0, 19).replace(/[-:]/g, "").replace("T", "-");
  return `${stamp}-${subject.slice(0, MAX_SUBJECT_LENGTH).replace(/[.-]+$/, "")}`;
}

function remotePartsOf({ remote = [], keys = [] }: SavedCopy): RemotePart[] {
  return [...remote, ...keys];
}

function copyIn(secret: KubeObject): SavedCopy {
  const ref = refOf(secret);
  const copy = unpack(contentOfSecret(secret, ref), ref);
  if (!isJsonObject(copy) || !isList(copy.batches)) throw new DamagedLedgerError(ref, "does not describe a saved copy");
  return copy as unknown as SavedCopy;
}

/** A release's saved copies. They need no ledger, and so can be read after an uninstall. */
export class Copies {
  readonly #cluster: Cluster;
  readonly #id: ReleaseId;
  readonly #blobs: BlobStore;
  readonly #options: CallOptions;

  constructor(cluster: Cluster, id: ReleaseId, { signal }: CallOptions = {}) {
    validateReleaseId(id);
    this.#cluster = cluster;
    this.#id = id;
    this.#blobs = new BlobStore(cluster, id, "copy-chunk");
    this.#options = { signal };
  }

  /** The Secrets that a copy consists of, its head first. */
  secretsOf(copy: SavedCopy): [Ref, ...Ref[]] {
    return [
      this.#refOf(copy.name),
      ...[...new Set(copy.batches.flat())].map((digest) => this.#blobs.refOf(digest)),
      ...remotePartsOf(copy).flatMap(({ namespace, blob }) =>
        blob.map((digest) => this.#blobs.in(namespace).refOf(digest)),
      ),
    ];
  }

  /** Oldest first. */
  async list(): Promise<SavedCopy[]> {
    const copies: SavedCopy[] = [];
    const options = { ...this.#options, labelSelector: ledgerSelector(this.#id, "copy") };
    for await (const secret of this.#cluster.list({ ...SECRET, namespace: this.#id.namespace }, options)) {
      copies.push(copyIn(secret));
    }
    return copies;
  }

  async get(name: string): Promise<SavedCopy> {
    const copy = (await this.list()).find((candidate) => candidate.name === name);
    if (copy) return copy;
    throw new InputError(
      `${describeRelease(this.#id)} has no saved copy "${name}"; "pawl saved list ${this.#id.name}" lists them`,
    );
  }

  async *objectsIn({ name, batches, remote = [], keys: keyParts = [] }: SavedCopy): AsyncIterable<KubeObject> {
    const read = ({ namespace, blob }: RemotePart): Promise<unknown> =>
      this.#blobs
        .in(namespace)
        .read(blob, this.#options)
        .catch((error: unknown) => {
          if (!(error instanceof MissingChunkError) || namespace === this.#id.namespace) throw error;
          throw new InputError(`the saved copy ${name} cannot be read, since its part in ${namespace} has gone`);
        });
    const keys = (await Promise.all(keyParts.map(read))) as string[];
    for (const part of [...batches.map((blob) => ({ namespace: this.#id.namespace, blob })), ...remote]) {
      const batch = (await read(part)) as KubeObject[] | Envelope;
      const objects = Array.isArray(batch) ? batch : batch.objects;
      yield* typeof objects === "string" ? (decrypt(objects, keys, this.#refOf(name)) as KubeObject[]) : objects;
    }
  }

  /**
   * A copy of that name that is complete already stays, since it is the one from before any change. `reveals` names the
   * other namespaces whose Secrets can be read from these objects, as they can from Helm's record.
   */
  async save(
    about: Pick<SavedCopy, "name" | "holds" | "of">,
    objects: AsyncIterable<KubeObject> | Iterable<KubeObject>,
    reveals: Iterable<string> = [],
  ): Promise<void> {
    const ref = this.#refOf(about.name);
    if (await this.#cluster.get(ref, { ...this.#options, metadataOnly: true })) return;
    const copy: SavedCopy = { ...about, count: 0, savedAt: new Date().toISOString(), batches: [] };
    const keys: string[] = [];
    for (const namespace of reveals) {
      const key = newKey();
      const part = await this.#storeRemote(namespace, key);
      if (!part) continue;
      keys.push(key);
      (copy.keys ??= []).push(part);
    }
    const releaseNamespace = this.#id.namespace;
    const batches = new Map<string, KubeObject[]>();
    for await (const object of objects) {
      const namespace = remoteNamespaceOf(object, releaseNamespace) ?? releaseNamespace;
      const batch = batches.get(namespace) ?? [];
      batches.set(namespace, batch);
      if (batch.push(object) === BATCH_SIZE) await this.#storeBatch(copy, namespace, batch.splice(0), keys);
    }
    for (const [namespace, batch] of batches)
      if (batch.length > 0) await this.#storeBatch(copy, namespace, batch, keys);
    if (copy.count === 0) return;
    const head = secretHolding(pack(copy), ref, ledgerLabels(this.#id, "copy"));
    await this.#cluster.create(head, this.#options).catch((error: unknown) => {
      if (!hasStatus(error, 409)) throw error;
    });
  }

  /**
   * Deletes these copies, and whatever a save that was cut short has left, here or in `namespaces`. Only the holder of
   * the lock may.
   */
  async discard(
    doomed: (copy: SavedCopy) => boolean,
    assertHeld: () => void,
    namespaces: Iterable<string> = [],
  ): Promise<SavedCopy[]> {
    const copies = await this.list();
    const staying = copies.filter((copy) => !doomed(copy));
    // These go first, since only a copy's head says where they are.
    const used = copies.flatMap(remotePartsOf).map(({ namespace }) => namespace);
    await this.#blobs.sweepRemote([...namespaces, ...used], staying.flatMap(remotePartsOf), assertHeld, this.#options);
    for (const { name } of copies.filter(doomed)) {
      assertHeld();
      await this.#cluster.delete(this.#refOf(name), this.#options);
    }
    await this.#blobs.sweep(
      staying.flatMap(({ batches }) => batches),
      assertHeld,
      this.#options,
    );
    return staying;
  }

  /** A namespace that is being deleted takes its Secrets along whatever pawl does, so those are not saved. */
  async #storeBatch(copy: SavedCopy, namespace: string, batch: KubeObject[], keys: readonly string[]): Promise<void> {
    const envelope: Envelope = { key: newKey(), objects: keys.length > 0 ? encrypt(batch, keys) : batch };
    if (namespace === this.#id.namespace) {
      copy.batches.push(await this.#blobs.write(keys.length > 0 ? envelope : batch, this.#options));
    } else {
      const part = await this.#storeRemote(namespace, envelope);
      if (!part) return;
      (copy.remote ??= []).push(part);
    }
    copy.count += batch.length;
  }

  async #storeRemote(namespace: string, value: unknown): Promise<RemotePart | undefined> {
    try {
      return { namespace, blob: await this.#blobs.in(namespace).write(value, this.#options) };
    } catch (error) {
      if (lacksNamespace(error)) return undefined;
      throw error;
    }
  }

  #refOf(name: string): Ref {
    return ledgerRef(this.#id, "copy", name);
  }
}
