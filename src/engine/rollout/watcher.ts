import {
  compareResourceVersions,
  groupKindOf,
  type KubeObject,
  keyOf,
  type ObjectKey,
  type Ref,
} from "../../core/k8s/object.js";
import { groupBy } from "../../core/primitives/index.js";
import { belongsTo, releaseSelector } from "../../core/release/ownership/labels.js";
import type { ReleaseId } from "../../core/release/release.js";
import { linkSignals, pause } from "../../io/http/abort.js";
import type { Cluster, Collection, WatchEvent } from "../../io/kube/cluster.js";
import { MANY_NAMESPACES } from "../../io/kube/joint-list.js";

/** What a watch knows of an object: a state that is no older than the one asked about, or that it has left the release. */
export type CachedState = KubeObject | "gone";

/** What one watch has told. */
class Feed {
  /** It has failed, as it does for a caller who may not watch. */
  isBroken = false;
  #objects = new Map<ObjectKey, KubeObject>();
  /** It has told every change up to this `resourceVersion`. */
  #reached: string | undefined;

  /** Gives the object that the event is about, unless it is about all. */
  take(event: WatchEvent): ObjectKey | undefined {
    if (event.type === "listed") {
      this.#objects = new Map(event.objects.map((object) => [keyOf(object), object]));
      this.#reached = event.resourceVersion;
      return undefined;
    }
    const key = keyOf(event.object);
    if (event.type === "changed") this.#objects.set(key, event.object);
    else this.#objects.delete(key);
    this.#reached = event.object.metadata.resourceVersion;
    return key;
  }

  /** Undefined if only the server can tell. */
  cachedStateOf(known: KubeObject): CachedState | undefined {
    const lead = compareResourceVersions(this.#reached, known.metadata.resourceVersion);
    if (Number.isNaN(lead)) return undefined;
    if (lead <= 0) return known;
    const last = this.#objects.get(keyOf(known));
    return last && last.metadata.uid === known.metadata.uid ? last : "gone";
  }
}

/** Follows the release's objects of each kind that is waited on: in the whole cluster if they are spread widely. */
export class Watcher {
  readonly #cluster: Cluster;
  readonly #id: ReleaseId;
  readonly #widespreadKinds: Set<string>;
  readonly #stop = new AbortController();
  readonly #feeds = new Map<string, Feed>();
  readonly #sleepers = new Map<ObjectKey, Set<() => void>>();

  constructor(cluster: Cluster, id: ReleaseId, objects: readonly Ref[]) {
    this.#cluster = cluster;
    this.#id = id;
    const isWidespread = ([, refs]: [string, Ref[]]): boolean =>
      new Set(refs.map(({ namespace }) => namespace)).size >= MANY_NAMESPACES;
    this.#widespreadKinds = new Set([...groupBy(objects, groupKindOf)].filter(isWidespread).map(([kind]) => kind));
  }

  /** Starts the watch that covers this object, and tells whether it works. */
  covers(object: KubeObject): boolean {
    return this.#feedOf(object) !== undefined;
  }

  cachedStateOf(known: KubeObject): CachedState | undefined {
    return this.#feedOf(known)?.cachedStateOf(known);
  }

  /** Resolves when there is an event for the object, or after `limitMs`. */
  async changed(known: KubeObject, limitMs: number, signal: AbortSignal): Promise<void> {
    const hasChanged = (word: CachedState | undefined): boolean =>
      word === "gone" || word?.metadata.resourceVersion !== known.metadata.resourceVersion;
    if (!this.covers(known) || hasChanged(this.cachedStateOf(known) ?? known)) return;
    const key = keyOf(known);
    const alarm = new AbortController();
    const wake = (): void => {
      if (hasChanged(this.cachedStateOf(known))) alarm.abort(key);
    };
    const sleepers = this.#sleepers.get(key) ?? new Set();
    this.#sleepers.set(key, sleepers.add(wake));
    const either = linkSignals(signal, alarm.signal);
    try {
      await pause(limitMs, either.signal);
    } catch {
      signal.throwIfAborted();
    } finally {
      either.unlink();
      if (sleepers.delete(wake) && sleepers.size === 0) this.#sleepers.delete(key);
    }
  }

  close(): void {
    this.#stop.abort();
  }

  #feedOf(object: KubeObject): Feed | undefined {
    if (!belongsTo(object, this.#id)) return undefined;
    const { apiVersion, kind, metadata } = object;
    const scopes = [...(this.#widespreadKinds.has(groupKindOf(object)) ? [undefined] : []), metadata.namespace];
    for (const namespace of scopes) {
      const name = `${apiVersion}/${kind}/${namespace ?? ""}`;
      const feed = this.#feeds.get(name) ?? this.#open({ apiVersion, kind, namespace });
      this.#feeds.set(name, feed);
      if (!feed.isBroken) return feed;
    }
    return undefined;
  }

  #open(collection: Collection): Feed {
    const feed = new Feed();
    const follow = async (): Promise<void> => {
      const options = { labelSelector: releaseSelector(this.#id), signal: this.#stop.signal };
      for await (const event of this.#cluster.watch(collection, options)) this.#wake(feed.take(event));
    };
    follow().catch(() => {
      feed.isBroken = true;
      this.#wake(undefined);
    });
    return feed;
  }

  #wake(key: ObjectKey | undefined): void {
    const groups = key ? [this.#sleepers.get(key)] : this.#sleepers.values();
    for (const sleepers of groups) for (const wake of sleepers ?? []) wake();
  }
}
