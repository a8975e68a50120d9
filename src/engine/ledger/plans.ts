import { messageOf, PawlError } from "../../core/primitives/index.js";
import type { ReleaseId } from "../../core/release/release.js";
import { hasStatus } from "../../io/kube/api-error.js";
import type { CallOptions } from "../../io/kube/cluster.js";
import { type BlobStore, blobOf } from "./blobs.js";
import { MissingChunkError } from "./encoding.js";
import { ledgerRef } from "./names.js";
import { joinPlan, type MainPart, type PlanPart, remoteNamespacesOf, splitPlan } from "./plan-parts.js";
import type { OpenedPlan, RevisionRecord, StoredPlan } from "./record.js";
import { lacksNamespace, newKey, type RemotePart } from "./remote.js";

type PlanPlace = Pick<RevisionRecord, "plan" | "remote">;

/** Reads and writes the plans of a release's revisions, with their parts in other namespaces. */
export class Plans {
  readonly #id: ReleaseId;
  readonly #blobs: BlobStore;
  /** Both by their chunks, which never change. */
  readonly #homes = new Map<string, MainPart>();
  readonly #parts = new Map<string, PlanPart>();
  #unstored: RemotePart[] = [];

  constructor(id: ReleaseId, blobs: BlobStore) {
    this.#id = id;
    this.#blobs = blobs;
  }

  async read(place: PlanPlace, options: CallOptions): Promise<OpenedPlan> {
    const name = place.plan.join();
    const [main, parts] = await Promise.all([
      this.#homes.get(name) ?? (this.#blobs.read(place.plan, options) as Promise<MainPart>),
      this.readParts(place, options),
    ]);
    this.#homes.set(name, main);
    return joinPlan(main, parts, ledgerRef(this.#id));
  }

  /** By namespace. One that has gone with its namespace, or that the caller may not read, is undefined. */
  async readParts(
    { remote = [] }: Pick<PlanPlace, "remote">,
    options: CallOptions,
  ): Promise<Map<string, PlanPart | undefined>> {
    const readPart = async ({ namespace, blob }: RemotePart): Promise<[string, PlanPart | undefined]> => {
      try {
        const part =
          this.#parts.get(blob.join()) ?? ((await this.#blobs.in(namespace).read(blob, options)) as PlanPart);
        this.#parts.set(blob.join(), part);
        return [namespace, part];
      } catch (error) {
        if (error instanceof MissingChunkError || hasStatus(error, 403)) return [namespace, undefined];
        throw error;
      }
    };
    return new Map(await Promise.all(remote.map(readPart)));
  }

  /** Stores what lies in the release namespace. The rest waits for `storeRemoteParts`, until the head names it. */
  async store(plan: StoredPlan, sourceDigest: string, options: CallOptions): Promise<PlanPlace> {
    const { main, parts } = splitPlan(plan, sourceDigest, this.#id.namespace);
    const remote = [...parts].map(([namespace, part]) => {
      const blob = blobOf(part);
      this.#parts.set(blob.join(), part);
      return { namespace, blob };
    });
    this.#unstored.push(...remote);
    return { plan: await this.#blobs.write(main, options), remote: remote.length > 0 ? remote : undefined };
  }

  /** Those whose namespace does not exist yet are left for the next call. Tells whether all are stored. */
  async storeRemoteParts(options: CallOptions): Promise<boolean> {
    const storePart = async (part: RemotePart): Promise<RemotePart[]> => {
      try {
        await this.#blobs.in(part.namespace).write(this.#parts.get(part.blob.join()), options);
        return [];
      } catch (error) {
        if (lacksNamespace(error)) return [part];
        if (!hasStatus(error, 403)) throw error;
        throw new PawlError(
          `the ledger keeps the release's Secrets of ${part.namespace} in that namespace, and cannot: ${messageOf(error)}`,
        );
      }
    };
    this.#unstored = (await Promise.all(this.#unstored.map(storePart))).flat();
    return this.#unstored.length === 0;
  }

  /** Format 1 has every plan whole in the release namespace. One stays so if a namespace that it names has gone. */
  async migrate(revisions: readonly RevisionRecord[], options: CallOptions): Promise<RevisionRecord[]> {
    const standIns = new Map<string, string>();
    const migrated: RevisionRecord[] = [];
    for (const revision of revisions) {
      const plan = await this.read(revision, options).catch((error: unknown) => {
        if (!(error instanceof MissingChunkError)) throw error;
      });
      const isRemote = plan && remoteNamespacesOf(plan, this.#id.namespace).size > 0;
      const place = isRemote && (await this.store(plan, revision.sourceDigest, options));
      const sourceDigest = standIns.get(revision.sourceDigest) ?? newKey();
      standIns.set(revision.sourceDigest, sourceDigest);
      migrated.push(
        place && (await this.storeRemoteParts(options)) ? { ...revision, ...place, sourceDigest } : revision,
      );
      this.#unstored = [];
    }
    return migrated;
  }
}
