import { isKind, PVC, STATEFUL_SET } from "../../core/k8s/kinds.js";
import { type KubeObject, refOf } from "../../core/k8s/object.js";
import { groupBy } from "../../core/primitives/index.js";
import { claimsMadeBy, claimTemplatesOf } from "../../core/release/effects/volumes.js";
import { ApiError, UnknownKindError } from "../../io/kube/api-error.js";
import { listJointly } from "../../io/kube/joint-list.js";
import { listAll, type Reader, readLive } from "../../io/kube/reading.js";

export interface Census {
  /** Metadata only. */
  objects: KubeObject[];
  /** The kinds that could not be listed, and the API versions that gave no answer. */
  gaps: string[];
}

/** The objects of every kind that can be deleted, events aside: in one namespace, or in the whole cluster. */
export async function takeCensus(
  reader: Reader,
  namespace: string | undefined,
  counts: (object: KubeObject) => boolean = () => true,
): Promise<Census> {
  const { cluster, signal } = reader;
  const apis = await cluster.discover({ refresh: true, signal });
  const census: Census = { objects: [], gaps: [...apis.unavailable] };
  const kinds = apis
    .preferred()
    .filter(({ kind, verbs }) => kind !== "Event" && verbs.includes("list") && verbs.includes("delete"))
    .filter(({ namespaced }) => namespaced || namespace === undefined);
  await Promise.all(
    kinds.map(async ({ apiVersion, kind }) => {
      // Nobody asked for these kinds, so the server's warnings about them would only puzzle.
      const options = { metadataOnly: true, onWarning: (): void => {}, signal };
      try {
        for await (const object of listJointly(cluster, { apiVersion, kind, namespace }, options)) {
          const { managedFields: _, annotations: __, ...metadata } = object.metadata;
          if (counts(object)) census.objects.push({ ...object, metadata });
        }
      } catch (error) {
        // Somebody has deleted its CRD since the discovery.
        if (error instanceof UnknownKindError) return;
        if (!(error instanceof ApiError)) throw error;
        if (error.status !== 404) census.gaps.push(kind);
      }
    }),
  );
  return census;
}

/** Who owns what, among all that the garbage collector could reach from some objects. */
export class Ownership {
  readonly gaps: readonly string[];
  readonly #reader: Reader;
  readonly #dependents: Map<string, { dependent: KubeObject }[]>;

  private constructor(reader: Reader, { objects, gaps }: Census) {
    const edges = objects.flatMap((dependent) =>
      (dependent.metadata.ownerReferences ?? []).map(({ uid }) => ({ uid, dependent })),
    );
    this.gaps = gaps;
    this.#reader = reader;
    this.#dependents = groupBy(edges, ({ uid }) => uid);
  }

  static async around(reader: Reader, owners: readonly KubeObject[]): Promise<Ownership> {
    if (owners.length === 0) return new Ownership(reader, { objects: [], gaps: [] });
    const namespaces = new Set(owners.map(({ metadata }) => metadata.namespace));
    const [only] = namespaces.size === 1 ? namespaces : [];
    const isOwned = ({ metadata }: KubeObject): boolean => (metadata.ownerReferences?.length ?? 0) > 0;
    return new Ownership(reader, await takeCensus(reader, only, isOwned));
  }

  childrenOf({ metadata: { uid = "" } }: KubeObject): KubeObject[] {
    return (this.#dependents.get(uid) ?? []).map(({ dependent }) => dependent);
  }

  /** Nearest first, with the PVCs of the StatefulSets among them, which have no owner. */
  async descendantsOf(owner: KubeObject): Promise<KubeObject[]> {
    const family = new Map([[owner.metadata.uid, owner]]);
    for (const member of family.values()) {
      const claims = isKind(member, STATEFUL_SET) ? await claimsOfSet(this.#reader, member) : [];
      for (const child of [...this.childrenOf(member), ...claims]) family.set(child.metadata.uid, child);
    }
    return [...family.values()].slice(1);
  }
}

/** The PVCs that a StatefulSet made from its templates. */
export async function claimsOfSet(reader: Reader, set: KubeObject): Promise<KubeObject[]> {
  const whole = set.spec ? set : await readLive(reader, refOf(set));
  if (!whole || claimTemplatesOf(whole).length === 0) return [];
  const { namespace } = set.metadata;
  return claimsMadeBy(whole, await listAll(reader, { ...PVC, namespace }, { metadataOnly: true }));
}
