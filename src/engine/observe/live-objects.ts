import type { ApiCatalog } from "../../core/k8s/api-catalog.js";
import { hookOf } from "../../core/k8s/hooks.js";
import { isKind, NAMESPACE } from "../../core/k8s/kinds.js";
import {
  groupKindOf,
  type KubeObject,
  keyOf,
  type ObjectKey,
  type Ref,
  refOf,
  type TypeRef,
} from "../../core/k8s/object.js";
import { digestOf } from "../../core/primitives/digest.js";
import { groupBy, stringifyJson } from "../../core/primitives/index.js";
import type { Facts } from "../../core/release/facts.js";
import { releaseSelector } from "../../core/release/ownership/labels.js";
import type { CallOptions, Cluster } from "../../io/kube/cluster.js";
import { lookUp, type Survey, servedRef, surveyObjects } from "../../io/kube/survey.js";

export function namespaceRef(name: string): Ref {
  return { ...NAMESPACE, name };
}

export function isAbsent(facts: Pick<Facts, "live" | "unreadable">, ref: Ref): boolean {
  return !facts.live.has(keyOf(ref)) && !facts.unreadable.has(keyOf(ref));
}

/** About what the server spends on a request besides its content, in bytes of content. */
const COST_OF_REQUEST = 16_000;

/** The objects whose manifest is the one that pawl last verified. */
function withSameManifest(objects: readonly KubeObject[], { inventory }: Facts): Set<KubeObject> {
  const isSame = (object: KubeObject): boolean => {
    const receipt = inventory.get(keyOf(object))?.verified;
    return receipt !== undefined && !hookOf(object) && receipt.digest === digestOf(object);
  };
  return new Set(objects.filter(isSame));
}

/** The kinds of which so many objects have to be read whole that it is cheaper to list them all so. */
function kindsToReadWhole(objects: readonly KubeObject[], same: ReadonlySet<KubeObject>, facts: Facts): Set<string> {
  const isWorthIt = (ofKind: KubeObject[]): boolean => {
    const changed = ofKind.filter((object) => !same.has(object) && facts.inventory.has(keyOf(object)));
    if (changed.length < 2 || ofKind.some(({ apiVersion }) => apiVersion !== changed[0]?.apiVersion)) return false;
    return stringifyJson(ofKind.filter((object) => same.has(object))).length < changed.length * COST_OF_REQUEST;
  };
  return new Set([...groupBy(objects, groupKindOf)].filter(([, ofKind]) => isWorthIt(ofKind)).map(([kind]) => kind));
}

/**
 * Fills in which of these objects, and of the inventory's, exist. Only those that changed since pawl last verified
 * them, in the cluster or in the release, are read whole.
 */
export async function readLiveObjects(
  cluster: Cluster,
  objects: readonly KubeObject[],
  facts: Facts & { apis: ApiCatalog },
  { signal, known }: CallOptions & { known?: ReadonlyMap<ObjectKey, KubeObject> },
): Promise<void> {
  const { apis, id, inventory } = facts;
  const refs = new Map<ObjectKey, Ref>([...inventory].map(([key, { ref }]) => [key, ref]));
  for (const object of objects) refs.set(keyOf(object), refOf(object));
  const survey: Survey = { found: facts.live, unreadable: facts.unreadable };

  const namespaces = new Set([
    id.namespace,
    ...[...refs.values()].flatMap((ref) => (isKind(ref, NAMESPACE) ? ref.name : (ref.namespace ?? []))),
  ]);
  const ownNamespaces = [...inventory.values()].filter(({ ref }) => isKind(ref, NAMESPACE)).length;
  const labelSelector = inventory.size > 0 ? releaseSelector(id) : undefined;
  await surveyObjects(
    cluster,
    [...namespaces].map(namespaceRef),
    {
      apis,
      labelSelector: ownNamespaces > 1 ? labelSelector : undefined,
      readsWhole: () => true,
      signal,
    },
    survey,
  );

  for (const [key, live] of known ?? []) {
    if (refs.get(key)?.apiVersion !== live.apiVersion) continue;
    facts.live.set(key, live);
    refs.delete(key);
  }
  const mayExist = [...refs.values()].filter(
    (ref) => !isKind(ref, NAMESPACE) && !(ref.namespace && isAbsent(facts, namespaceRef(ref.namespace))),
  );
  const same = withSameManifest(objects, facts);
  const wholeKinds = kindsToReadWhole(objects, same, facts);
  const readsWhole = (type: TypeRef): boolean => wholeKinds.has(groupKindOf(type));
  const { found, unreadable } = await surveyObjects(cluster, mayExist, { apis, labelSelector, readsWhole, signal });
  for (const [key, why] of unreadable) facts.unreadable.set(key, why);

  for (const object of same) {
    const key = keyOf(object);
    const current = found.get(key) ?? facts.live.get(key);
    if (!current || current.metadata.resourceVersion !== inventory.get(key)?.verified?.resourceVersion) continue;
    if (!facts.live.has(key)) facts.live.set(key, { ...object, metadata: current.metadata });
    facts.verified.add(key);
    facts.upToDate.add(key);
  }
  const readWhole = async (ref: Ref): Promise<void> => {
    const [listed, served] = [found.get(keyOf(ref)), servedRef(ref, apis) ?? ref];
    if (!listed || facts.verified.has(keyOf(ref))) return;
    if (readsWhole(ref) && listed.apiVersion === served.apiVersion) facts.live.set(keyOf(ref), listed);
    else await lookUp(cluster, served, survey, { signal });
  };
  await Promise.all(mayExist.map(readWhole));
}
