import type { KubeObject, TypeRef } from "../../core/k8s/object.js";
import { backoffMs } from "../../core/primitives/index.js";
import { pause, unlessAborted } from "../http/abort.js";
import type { Cluster, WatchEvent } from "../kube/cluster.js";

const BACKOFF = { firstMs: 500, longestMs: 30_000 };

export interface Selection extends TypeRef {
  /** Watches the whole cluster, whatever namespaces the operator serves. A kind without namespaces needs it. */
  clusterWide?: boolean;
  labelSelector?: string;
  fieldSelector?: string;
  metadataOnly?: boolean;
  /** What is kept of each object, to save memory. It must keep the name, namespace, `uid` and `resourceVersion`. */
  slim?: (object: KubeObject) => KubeObject;
}

/** `before` is absent for a new object, and `after` for a deleted one. */
export interface Change<T extends KubeObject = KubeObject> {
  before?: T;
  after?: T;
}

export interface InformerOptions {
  /** The whole cluster unless given. */
  namespaces?: readonly string[];
  /** Receives each failure. The informer tries again by itself. */
  onError?: (error: unknown) => void;
}

/** One watch, and what it has shown. */
interface Shard<T> {
  namespace: string | undefined;
  objects: Map<string, T>;
  state: "starting" | "current" | { failure: unknown };
}

export function nameFromKey(key: string): { namespace?: string; name: string } {
  const slash = key.indexOf("/");
  return slash < 0 ? { name: key } : { namespace: key.slice(0, slash), name: key.slice(slash + 1) };
}

export function cacheKey({ namespace, name }: { namespace?: string; name: string }): string {
  return namespace ? `${namespace}/${name}` : name;
}

/** A copy of a selection of objects, which a watch keeps current. Its objects are shared, and must not be changed. */
export class Informer<T extends KubeObject = KubeObject> {
  readonly #cluster: Cluster;
  readonly #selection: Selection;
  readonly #onError: InformerOptions["onError"];
  readonly #shards: Shard<T>[];
  readonly #listeners = new Set<(change: Change<T>) => void>();
  readonly #waiters: (() => void)[] = [];

  constructor(cluster: Cluster, selection: Selection, { namespaces, onError }: InformerOptions = {}) {
    this.#cluster = cluster;
    this.#selection = selection;
    this.#onError = onError;
    const scopes = namespaces && !selection.clusterWide ? [...new Set(namespaces)] : [undefined];
    this.#shards = scopes.map((namespace) => ({ namespace, objects: new Map(), state: "starting" }));
  }

  /** Follows the selection until the signal aborts. It never rejects. */
  async run(signal: AbortSignal): Promise<void> {
    await Promise.all(this.#shards.map((shard) => this.#follow(shard, signal)));
  }

  /** The listener is first told of the objects that are already known. Returns the way to unsubscribe. */
  subscribe(listener: (change: Change<T>) => void): () => void {
    const unsubscribe = this.onChange(listener);
    for (const after of this.known()) listener({ after });
    return unsubscribe;
  }

  /** `subscribe`, for only what happens from now on. */
  onChange(listener: (change: Change<T>) => void): () => void {
    this.#listeners.add(listener);
    return () => void this.#listeners.delete(listener);
  }

  /** What has been seen so far, which may be only a part. */
  known(): T[] {
    return this.#shards.flatMap((shard) => [...shard.objects.values()]);
  }

  /** One of `known`. */
  peek(name: { namespace?: string; name: string }): T | undefined {
    return this.#shards.flatMap((shard) => shard.objects.get(cacheKey(name)) ?? [])[0];
  }

  /** Waits for the first list. While the watch fails it rejects, so that a partial view never passes for the whole. */
  async list(signal?: AbortSignal): Promise<T[]> {
    await this.#current(signal);
    return this.known();
  }

  /** Waits and rejects as `list` does. */
  async get(name: { namespace?: string; name: string }, signal?: AbortSignal): Promise<T | undefined> {
    await this.#current(signal);
    return this.peek(name);
  }

  async #current(signal: AbortSignal | undefined): Promise<void> {
    while (this.#shards.some(({ state }) => state === "starting")) {
      await unlessAborted(new Promise<void>((resolve) => this.#waiters.push(resolve)), signal);
    }
    for (const { state } of this.#shards) if (typeof state === "object") throw state.failure;
  }

  #enter(shard: Shard<T>, state: Shard<T>["state"]): void {
    shard.state = state;
    for (const wake of this.#waiters.splice(0)) wake();
  }

  async #follow(shard: Shard<T>, signal: AbortSignal): Promise<void> {
    const { apiVersion, kind, labelSelector, fieldSelector, metadataOnly } = this.#selection;
    const collection = { apiVersion, kind, namespace: shard.namespace };
    const options = { labelSelector, fieldSelector, metadataOnly, signal };
    let failures = 0;
    while (!signal.aborted) {
      const startedAt = performance.now();
      try {
        for await (const event of this.#cluster.watch(collection, options)) this.#absorb(shard, event);
        // Only an abort ends a watch quietly, and it may be that of the connection.
        break;
      } catch (failure) {
        if (signal.aborted) break;
        this.#enter(shard, { failure });
        this.#onError?.(failure);
      }
      // A list that succeeds proves little: it may be the watch after it that is forbidden.
      failures = performance.now() - startedAt > BACKOFF.longestMs ? 1 : failures + 1;
      await pause(backoffMs(failures, BACKOFF), signal).catch(() => {});
    }
    this.#enter(shard, { failure: new Error(`the informer of ${kind} has stopped`) });
  }

  #absorb(shard: Shard<T>, event: WatchEvent): void {
    const changes: Change<T>[] = [];
    const { slim } = this.#selection;
    const put = (key: string, whole: T | undefined): void => {
      const after = whole && slim ? (slim(whole) as T) : whole;
      const before = shard.objects.get(key);
      if (after) shard.objects.set(key, after);
      else shard.objects.delete(key);
      if (before?.metadata.resourceVersion === after?.metadata.resourceVersion) return;
      // A list after a gap may show another object under the same name.
      if (before && after && before.metadata.uid !== after.metadata.uid) changes.push({ before }, { after });
      else changes.push({ before, after });
    };
    if (event.type === "listed") {
      const listed = new Map(event.objects.map((object) => [cacheKey(object.metadata), object as T]));
      for (const key of new Set([...shard.objects.keys(), ...listed.keys()])) put(key, listed.get(key));
      this.#enter(shard, "current");
    } else {
      put(cacheKey(event.object.metadata), event.type === "changed" ? (event.object as T) : undefined);
    }
    for (const change of changes) this.#announce(change);
  }

  #announce(change: Change<T>): void {
    for (const listener of this.#listeners) {
      try {
        listener(change);
      } catch (error) {
        this.#onError?.(error);
      }
    }
  }
}
