import { isKind, NAMESPACE } from "../k8s/kinds.js";
import { type KubeObject, keyOf, type Ref, type TypeRef } from "../k8s/object.js";
import { type LookupOptions, ReadError } from "../release/cluster-reader.js";
import { isOffline } from "../release/facts.js";
import type { Manifest } from "../release/release.js";
import { oncePerUpgrade, type Upgrade } from "./rule.js";

export const NO_CLUSTER = "there is no cluster to ask";

const manifestsByKey = oncePerUpgrade(
  ({ release }) => new Map(release.manifests.map((manifest) => [keyOf(manifest.object), manifest])),
);

export function manifestOf(ref: Ref | KubeObject, upgrade: Upgrade): Manifest | undefined {
  return manifestsByKey(upgrade).get(keyOf(ref));
}

/** The object as the new version has it. */
export function shipped(ref: Ref | KubeObject, upgrade: Upgrade): KubeObject | undefined {
  return manifestOf(ref, upgrade)?.object;
}

/** Whether the Namespace is known not to exist yet. Only those of the release's objects are known. */
export function isNamespaceAbsent(name: string, { release, facts }: Upgrade): boolean {
  const key = keyOf({ ...NAMESPACE, name });
  if (isOffline(facts) || facts.live.has(key) || facts.unreadable.has(key)) return false;
  return name === facts.id.namespace || release.manifests.some(({ object }) => object.metadata.namespace === name);
}

/** Any object as it is now, from what is known already, or else from the cluster. */
export async function lookUp(
  ref: Ref,
  upgrade: Upgrade,
  options?: LookupOptions,
): Promise<KubeObject | undefined | ReadError> {
  const { live, cluster } = upgrade.facts;
  const known = live.get(keyOf(ref));
  if (known) return known;
  if (ref.namespace !== undefined && isNamespaceAbsent(ref.namespace, upgrade)) return undefined;
  return cluster ? cluster.get(ref, options) : new ReadError(NO_CLUSTER);
}

/** The objects of a kind. Offline, those that the old release and `--objects` hold. */
export async function listKnown(
  collection: TypeRef & { namespace?: string },
  { facts }: Upgrade,
  options?: LookupOptions,
): Promise<KubeObject[] | ReadError> {
  if (facts.cluster) return facts.cluster.list(collection, options);
  return [...facts.live.values()].filter(
    (object) => isKind(object, collection) && [undefined, object.metadata.namespace].includes(collection.namespace),
  );
}

/** A Namespace's labels once the release is applied. */
export function namespaceLabels(name: string, upgrade: Upgrade): Record<string, string> {
  const ref = { ...NAMESPACE, name };
  const { facts } = upgrade;
  const manifest = manifestOf(ref, upgrade);
  const dryRun = manifest && facts.dryRuns.get(manifest);
  if (dryRun?.outcome === "accepted") return dryRun.result.metadata.labels ?? {};
  const isReplaced = manifest !== undefined && isOffline(facts) && facts.inventory.has(keyOf(ref));
  return {
    ...(isReplaced ? {} : facts.live.get(keyOf(ref))?.metadata.labels),
    ...manifest?.object.metadata.labels,
    "kubernetes.io/metadata.name": name,
  };
}
