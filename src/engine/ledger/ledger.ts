import { endsRelease } from "../../core/k8s/hooks.js";
import { type KubeObject, keyOf, refOf, withMetadata } from "../../core/k8s/object.js";
import { PawlError } from "../../core/primitives/index.js";
import { jsonEqual } from "../../core/primitives/json.js";
import type { Inventory, InventoryEntry } from "../../core/release/inventory.js";
import { describeRelease, type ReleaseId } from "../../core/release/release.js";
import { hasStatus } from "../../io/kube/api-error.js";
import type { CallOptions, Cluster } from "../../io/kube/cluster.js";
import { type Blob, BlobStore } from "./blobs.js";
import { contentOfSecret, DamagedLedgerError, FORMAT, formatOf, pack, secretHolding, unpack } from "./encoding.js";
import { ledgerLabels, ledgerRef, validateReleaseId } from "./names.js";
import { withDigestMasked } from "./plan-parts.js";
import { Plans } from "./plans.js";
import { isLedgerRecord, type LedgerRecord, latestOf, type OpenedPlan, type RevisionRecord } from "./record.js";

export function recordIn(head: KubeObject): LedgerRecord {
  const ref = refOf(head);
  const record = unpack(contentOfSecret(head, ref), ref);
  if (!isLedgerRecord(record)) throw new DamagedLedgerError(ref, "does not hold a list of revisions");
  return record;
}

/** One release's stored state, as last read or written. */
export class Ledger {
  readonly id: ReleaseId;
  readonly plans: Plans;
  readonly #cluster: Cluster;
  readonly #blobs: BlobStore;
  #head: KubeObject | undefined;
  #record: LedgerRecord | undefined;

  private constructor(cluster: Cluster, id: ReleaseId) {
    this.id = id;
    this.#cluster = cluster;
    this.#blobs = new BlobStore(cluster, id, "chunk");
    this.plans = new Plans(id, this.#blobs);
  }

  static async open(cluster: Cluster, id: ReleaseId, options: CallOptions = {}): Promise<Ledger> {
    validateReleaseId(id);
    const ledger = new Ledger(cluster, id);
    await ledger.refresh(options);
    return ledger;
  }

  /** Undefined before the first install. */
  get record(): LedgerRecord | undefined {
    return this.#record;
  }

  /** Oldest first. Those of a ledger that is being erased no longer count. */
  get revisions(): readonly RevisionRecord[] {
    return this.#record && !this.#record.erasing ? this.#record.revisions : [];
  }

  get latest(): RevisionRecord | undefined {
    return this.#record && latestOf(this.#record);
  }

  get needsMigration(): boolean {
    return this.#head !== undefined && formatOf(this.#head) < FORMAT;
  }

  /** Reads the head again, and tells whether it has changed. */
  async refresh({ signal }: CallOptions = {}): Promise<boolean> {
    const before = this.#head?.metadata.resourceVersion;
    this.#head = await this.#cluster.get(ledgerRef(this.id), { signal });
    this.#record = this.#head && recordIn(this.#head);
    return this.#head?.metadata.resourceVersion !== before;
  }

  async inventory(options: CallOptions = {}): Promise<Inventory> {
    for (;;) {
      if (!this.#record || this.#record.erasing) return new Map();
      try {
        const [entries, parts] = await Promise.all([
          this.#blobs.read(this.#record.inventory, options) as Promise<InventoryEntry[]>,
          this.plans.readParts(latestOf(this.#record), options),
        ]);
        return new Map(entries.map((entry) => [keyOf(entry.ref), withDigestMasked(entry, parts)]));
      } catch (error) {
        // A writer may have swept the chunk since the head was read.
        if (!(error instanceof DamagedLedgerError) || !(await this.refresh(options))) throw error;
      }
    }
  }

  planOf(revision: RevisionRecord, { signal }: CallOptions = {}): Promise<OpenedPlan> {
    return this.plans.read(revision, { signal });
  }

  /** The plans whose objects the cluster may hold: that of the last revision that succeeded, and those since. */
  appliedPlans(options: CallOptions = {}): Promise<OpenedPlan[]> {
    const revisions = this.revisions.filter(({ operation }) => !endsRelease(operation));
    const lastGood = revisions.findLastIndex(({ state }) => state === "succeeded");
    return Promise.all(revisions.slice(Math.max(0, lastGood)).map((revision) => this.planOf(revision, options)));
  }

  /** `latest` is the latest revision of the head that will name it. */
  async storeInventory(
    inventory: Inventory,
    { signal }: CallOptions = {},
    latest: Pick<RevisionRecord, "remote"> = this.latest ?? {},
  ): Promise<Blob> {
    const stored = this.#record?.erasing ? [] : this.#record?.inventory;
    const parts = await this.plans.readParts(latest, { signal });
    const entries = [...inventory.values()].map((entry) => withDigestMasked(entry, parts));
    return this.#blobs.write(entries, { stored, signal });
  }

  /** Replaces the head, provided that nobody else has since it was read. */
  async commit(record: LedgerRecord, { signal }: CallOptions = {}): Promise<void> {
    const fresh = secretHolding(pack(record), ledgerRef(this.id), ledgerLabels(this.id, "head"));
    for (;;) {
      const before = this.#head;
      try {
        this.#head = before
          ? await this.#cluster.replace(withMetadata(fresh, before.metadata), { signal })
          : await this.#cluster.create(fresh, { signal });
        break;
      } catch (error) {
        if (!hasStatus(error, 409, 404)) throw error;
        const current = await this.#cluster.get(ledgerRef(this.id), { signal });
        const holds = (other: KubeObject | undefined): boolean => !!current && jsonEqual(current.data, other?.data);
        if (!holds(fresh) && !holds(before)) {
          throw new PawlError(`someone else changed or deleted the ledger of ${describeRelease(this.id)}`);
        }
        // Either the write landed and its answer was lost, or only the metadata was edited.
        this.#head = current;
        if (holds(fresh)) break;
      }
    }
    this.#record = record;
  }

  /** Deletes the chunks that the head no longer names. Gives the other namespaces in which the caller may not. */
  async sweep(
    assertHeld: () => void,
    { signal }: CallOptions = {},
    namespaces: Iterable<string> = this.#record?.namespaces ?? [],
  ): Promise<string[]> {
    const { revisions } = this;
    const inUse = revisions.length > 0 ? [this.#record?.inventory ?? [], ...revisions.map(({ plan }) => plan)] : [];
    await this.#blobs.sweep(inUse, assertHeld, { signal });
    const parts = revisions.flatMap(({ remote = [] }) => remote);
    return this.#blobs.sweepRemote(namespaces, parts, assertHeld, { signal });
  }

  async deleteHead({ signal }: CallOptions = {}): Promise<void> {
    for (let head = this.#head; head; ) {
      const { uid, resourceVersion } = head.metadata;
      try {
        await this.#cluster.delete(ledgerRef(this.id), { preconditions: { uid, resourceVersion }, signal });
        break;
      } catch (error) {
        if (!hasStatus(error, 409)) throw error;
        // An edit of the metadata alone is no reason to stop.
        head = await this.#cluster.get(ledgerRef(this.id), { signal });
        if (head && !jsonEqual(head.data, this.#head?.data)) throw error;
      }
    }
    [this.#head, this.#record] = [undefined, undefined];
  }
}

/** The objects that a release has made. Empty if there is no such release. */
export async function readInventory(cluster: Cluster, id: ReleaseId, options: CallOptions = {}): Promise<Inventory> {
  return (await Ledger.open(cluster, id, options)).inventory(options);
}
