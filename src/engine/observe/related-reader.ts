import { CRD, NAMESPACE, PVC, VOLUME } from "../../core/k8s/kinds.js";
import { type KubeObject, keyOf, type Ref } from "../../core/k8s/object.js";
import { listed } from "../../core/primitives/index.js";
import { lastingOwnersOf } from "../../core/release/effects/cascade.js";
import type { Related } from "../../core/release/effects/effect.js";
import type { NotChecked } from "../../core/release/finding.js";
import { ApiError, UnknownKindError } from "../../io/kube/api-error.js";
import type { CallOptions, Cluster, Collection, ReadOptions } from "../../io/kube/cluster.js";
import { listJointly } from "../../io/kube/joint-list.js";
import { surveyObjects } from "../../io/kube/survey.js";

/** Reads the objects that a plan's effects can reach, and keeps track of what could not be read. */
export class RelatedReader implements Related {
  readonly claimsListedIn = new Set<string | undefined>();
  readonly absentOwners = new Set<string>();
  readonly gaps: NotChecked[] = [];
  readonly #found = new Map<string, KubeObject>();
  readonly #askedOwners = new Set<string>();
  readonly #cluster: Cluster;
  readonly #signal: AbortSignal | undefined;

  constructor(cluster: Cluster, { signal }: CallOptions) {
    this.#cluster = cluster;
    this.#signal = signal;
  }

  get objects(): KubeObject[] {
    return [...this.#found.values()];
  }

  /** Keeps the objects that `keeps` picks. False if they cannot be listed. `purpose` says what is then not checked. */
  async list(
    { apiVersion, kind, namespace }: Collection,
    purpose: string,
    { metadataOnly, keeps }: Pick<ReadOptions, "metadataOnly"> & { keeps?: (object: KubeObject) => boolean },
  ): Promise<boolean> {
    const options = { metadataOnly, signal: this.#signal };
    try {
      for await (const object of listJointly(this.#cluster, { apiVersion, kind, namespace }, options))
        if (keeps?.(object) ?? true) this.#add(object, metadataOnly);
      return true;
    } catch (error) {
      if (error instanceof UnknownKindError) return true;
      if (!(error instanceof ApiError)) throw error;
      if (!this.gaps.some(({ what }) => what === purpose)) this.gaps.push({ what: purpose, why: error.message });
      return false;
    }
  }

  /** The PVCs of these namespaces. `undefined` stands for the whole cluster, and brings the other kinds that hold data. */
  async readData(namespaces: ReadonlySet<string | undefined>): Promise<void> {
    const readClaims = async (namespace: string | undefined): Promise<void> => {
      const purpose = "whether any PVC would be deleted or left behind";
      if (await this.list({ ...PVC, namespace }, purpose, { metadataOnly: true })) this.claimsListedIn.add(namespace);
    };
    if (namespaces.has(undefined)) {
      const options = {
        metadataOnly: true,
        keeps: (object: KubeObject): boolean => lastingOwnersOf(object).length > 0,
      };
      const readOwned = (type: Collection): Promise<boolean> =>
        this.list(type, `whether an object that is deleted owns any ${type.kind}`, options);
      await Promise.all([readClaims(undefined), ...[NAMESPACE, CRD, VOLUME].map(readOwned)]);
    }
    // A caller who may not list the cluster's PVCs may well list those of one namespace.
    if (!this.claimsListedIn.has(undefined))
      await Promise.all([...namespaces].filter((namespace) => namespace !== undefined).map(readClaims));
  }

  /** Follows the owner references of all that was read, to any depth. That asks far less than to list every kind. */
  async readOwners(): Promise<void> {
    const [cluster, signal] = [this.#cluster, this.#signal];
    for (let open = this.#openReferences(); open.length > 0; open = this.#openReferences()) {
      const apis = await cluster.discover({ signal });
      // The garbage collector leaves alone what is owned by a kind that is not served.
      const owners = open.flatMap(({ uid, ...ref }) => {
        const resource = apis.findAnyVersion(ref);
        return resource ? { uid, ref: { ...ref, namespace: resource.namespaced ? ref.namespace : undefined } } : [];
      });
      const refs = owners.map(({ ref }) => ref);
      const { found, unreadable } = await surveyObjects(cluster, refs, { apis, signal });
      for (const { uid, ref } of owners) {
        const owner = found.get(keyOf(ref));
        if (owner?.metadata.uid === uid && !owner.metadata.deletionTimestamp) this.#add(owner, true);
        else if (!unreadable.has(keyOf(ref))) this.absentOwners.add(uid);
      }
      const [why] = unreadable.values();
      const kinds = new Set(refs.filter((ref) => unreadable.has(keyOf(ref))).map(({ kind }) => kind));
      if (why)
        this.gaps.push({ what: `whether an object that is deleted owns data through a ${listed([...kinds])}`, why });
    }
  }

  #openReferences(): (Ref & { uid: string })[] {
    return this.objects.flatMap((object) =>
      lastingOwnersOf(object).flatMap(({ apiVersion, kind, name, uid }) => {
        if (this.#askedOwners.has(uid)) return [];
        this.#askedOwners.add(uid);
        return { apiVersion, kind, name, uid, namespace: object.metadata.namespace };
      }),
    );
  }

  #add(object: KubeObject, metadataOnly = false): void {
    if (metadataOnly && this.#found.has(keyOf(object))) return;
    const { managedFields: _, ...metadata } = object.metadata;
    this.#found.set(keyOf(object), {
      ...object,
      metadata: metadataOnly ? { ...metadata, annotations: undefined } : metadata,
    });
  }
}
