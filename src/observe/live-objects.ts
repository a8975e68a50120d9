import type { CallOptions, Cluster } from "../kube/cluster.js";
import { lookUp, type Survey, servedRef, surveyMetadata } from "../kube/survey.js";
import type { ApiCatalog } from "../model/api-catalog.js";
import type { Facts } from "../model/facts.js";
import { hookOf } from "../model/hooks.js";
import { digestOf } from "../model/json-text.js";
import { isKind, NAMESPACE } from "../model/kinds.js";
import { keyOf, type KubeObject, type ObjectKey, type Ref, refOf } from "../model/object.js";
import { releaseSelector } from "../model/ownership.js";

export function namespaceRef(name: string): Ref {
  return { ...NAMESPACE, name };
}

export function isAbsent(facts: Pick<Facts, "live" | "unreadable">, ref: Ref): boolean {
  return !facts.live.has(keyOf(ref)) && !facts.unreadable.has(keyOf(ref));
}

function hasReceipt(facts: Facts, wanted: KubeObject, metadata: KubeObject): boolean {
  const receipt = facts.inventory.get(keyOf(wanted))?.verified;
  const isUntouched = receipt !== undefined && receipt.resourceVersion === metadata.metadata.resourceVersion;
  return isUntouched && receipt.digest === digestOf(wanted);
}

/**
 * Fills in which of these objects, and of the inventory's, exist. Only those that changed since pawl last verified
 * them, in the cluster or in the release, are read whole.
 */
export async function readLiveObjects(
  cluster: Cluster,
  objects: readonly KubeObject[],
  facts: Facts & { apis: ApiCatalog },
  { signal }: CallOptions,
): Promise<void> {
  const { apis, id, inventory } = facts;
  const refs = new Map<ObjectKey, Ref>([...inventory].map(([key, { ref }]) => [key, ref]));
  for (const object of objects) refs.set(keyOf(object), refOf(object));
  const survey: Survey = { found: facts.live, unreadable: facts.unreadable };

  const namespaces = new Set([
    id.namespace,
    ...[...refs.values()].flatMap((ref) => (isKind(ref, NAMESPACE) ? ref.name : (ref.namespace ?? []))),
  ]);
  await Promise.all([...namespaces].map((name) => lookUp(cluster, namespaceRef(name), survey, { signal })));

  const mayExist = [...refs.values()].filter(
    (ref) => !isKind(ref, NAMESPACE) && !(ref.namespace && isAbsent(facts, namespaceRef(ref.namespace))),
  );
  const labelSelector = inventory.size > 0 ? releaseSelector(id) : undefined;
  const { found, unreadable } = await surveyMetadata(cluster, mayExist, { apis, labelSelector, signal });
  for (const [key, why] of unreadable) facts.unreadable.set(key, why);

  for (const object of objects) {
    const key = keyOf(object);
    const current = found.get(key) ?? facts.live.get(key);
    if (!current || hookOf(object) || !hasReceipt(facts, object, current)) continue;
    if (!facts.live.has(key)) facts.live.set(key, { ...object, metadata: current.metadata });
    facts.verified.add(key);
    facts.upToDate.add(key);
  }
  const changed = mayExist.filter((ref) => found.has(keyOf(ref)) && !facts.verified.has(keyOf(ref)));
  await Promise.all(changed.map((ref) => lookUp(cluster, servedRef(ref, apis) ?? ref, survey, { signal })));
}
