import { setImmediate as nextTurn } from "node:timers/promises";
import type { KubeObject } from "../../core/k8s/object.js";
import { hasStatus } from "./api-error.js";
import type { Cluster, Collection, ListOptions } from "./cluster.js";

/** From this many namespaces on, one request for the whole cluster takes the place of one for each. */
export const MANY_NAMESPACES = 3;
/** A cluster that holds more than this for each namespace that was asked about is mostly other people's. */
const MAX_PER_NAMESPACE = 250;

type ByNamespace = Map<string | undefined, KubeObject[]>;

interface Party {
  signal: AbortSignal | undefined;
  namespaces: Set<string>;
  /** Undefined if each namespace has to be listed by itself. */
  answer: Promise<ByNamespace | undefined>;
}

const gathering = new WeakMap<Cluster, Map<string, Party>>();

async function listEverywhere(
  objects: AsyncIterable<KubeObject>,
  namespaces: ReadonlySet<string>,
): Promise<ByNamespace | undefined> {
  const found: ByNamespace = new Map([...namespaces].map((namespace) => [namespace, []]));
  let allowance = namespaces.size * MAX_PER_NAMESPACE;
  try {
    for await (const object of objects) {
      if (--allowance < 0 || object.metadata.namespace === undefined) return undefined;
      found.get(object.metadata.namespace)?.push(object);
    }
  } catch (error) {
    if (hasStatus(error, 403)) return undefined;
    throw error;
  }
  return found;
}

function partyFor(cluster: Cluster, { apiVersion, kind }: Collection, options: ListOptions): Party | undefined {
  const { labelSelector, fieldSelector, metadataOnly, signal } = options;
  const question = JSON.stringify([apiVersion, kind, labelSelector, fieldSelector, metadataOnly]);
  const parties = gathering.get(cluster) ?? new Map<string, Party>();
  gathering.set(cluster, parties);
  const existing = parties.get(question);
  // One caller's abort must not end another's list.
  if (existing) return existing.signal === signal ? existing : undefined;
  const namespaces = new Set<string>();
  const answer = nextTurn().then(() => {
    parties.delete(question);
    if (namespaces.size < MANY_NAMESPACES) return undefined;
    return listEverywhere(cluster.list({ apiVersion, kind }, options), namespaces);
  });
  const party = { signal, namespaces, answer };
  parties.set(question, party);
  return party;
}

/**
 * As `cluster.list`, but those who ask the same about several namespaces at the same moment share one cluster-wide
 * list. It is sent after all of them have asked, so it is as fresh as their own would be.
 */
export async function* listJointly(
  cluster: Cluster,
  collection: Collection,
  options: ListOptions = {},
): AsyncIterable<KubeObject> {
  const { namespace } = collection;
  const party = namespace === undefined ? undefined : partyFor(cluster, collection, options);
  party?.namespaces.add(namespace as string);
  yield* (await party?.answer)?.get(namespace) ?? cluster.list(collection, options);
}
