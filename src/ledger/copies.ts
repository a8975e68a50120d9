import { hasStatus } from "../kube/api-error.js";
import type { CallOptions, Cluster } from "../kube/cluster.js";
import { InputError } from "../model/errors.js";
import { isJsonObject, isList } from "../model/json.js";
import { SECRET } from "../model/kinds.js";
import { type KubeObject, type Ref, refOf } from "../model/object.js";
import type { ReleaseId } from "../model/release.js";
import { type Blob, BlobStore } from "./blobs.js";
import { contentOfSecret, DamagedLedgerError, pack, secretHolding, unpack } from "./encoding.js";
import { describeRelease, ledgerLabels, ledgerRef, ledgerSelector, validateReleaseId } from "./names.js";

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
}

const BATCH_SIZE = 500;
const LONGEST_SUBJECT = 150;

/** The same at every attempt of one revision, and different after a reinstall, which counts revisions anew. */
export function copyName(startedAt: string, subject: string): string {
  const stamp = startedAt.slice(0, 19).replace(/[-:]/g, "").replace("T", "-");
  return `${stamp}-${subject.slice(0, LONGEST_SUBJECT).replace(/[.-]+$/, "")}`;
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
  secretsOf({ name, batches }: SavedCopy): [Ref, ...Ref[]] {
    return [
      this.#refOf(name),
      ...[...new Set(batches.flat())].map((digest) => ledgerRef(this.#id, "copy-chunk", digest)),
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

  async *objectsIn({ batches }: SavedCopy): AsyncIterable<KubeObject> {
    for (const batch of batches) yield* (await this.#blobs.read(batch, this.#options)) as KubeObject[];
  }

  /** A copy of that name that is complete already stays, since it is the one from before any change. */
  async save(
    about: Pick<SavedCopy, "name" | "holds" | "of">,
    objects: AsyncIterable<KubeObject> | Iterable<KubeObject>,
  ): Promise<void> {
    const ref = this.#refOf(about.name);
    if (await this.#cluster.get(ref, { ...this.#options, metadataOnly: true })) return;
    const copy: SavedCopy = { ...about, count: 0, savedAt: new Date().toISOString(), batches: [] };
    const batch: KubeObject[] = [];
    const store = async (): Promise<void> =>
      void copy.batches.push(await this.#blobs.write(batch.splice(0), this.#options));
    for await (const object of objects) {
      copy.count++;
      if (batch.push(object) === BATCH_SIZE) await store();
    }
    if (batch.length > 0) await store();
    if (copy.count === 0) return;
    const head = secretHolding(pack(copy), ref, ledgerLabels(this.#id, "copy"));
    await this.#cluster.create(head, this.#options).catch((error: unknown) => {
      if (!hasStatus(error, 409)) throw error;
    });
  }

  /** Deletes these copies, and whatever a save that was cut short has left. Only the holder of the lock may. */
  async discard(doomed: (copy: SavedCopy) => boolean, assertHeld: () => void): Promise<SavedCopy[]> {
    const copies = await this.list();
    for (const { name } of copies.filter(doomed)) {
      assertHeld();
      await this.#cluster.delete(this.#refOf(name), this.#options);
    }
    const staying = copies.filter((copy) => !doomed(copy));
    await this.#blobs.sweep(
      staying.flatMap(({ batches }) => batches),
      assertHeld,
      this.#options,
    );
    return staying;
  }

  #refOf(name: string): Ref {
    return ledgerRef(this.#id, "copy", name);
  }
}
