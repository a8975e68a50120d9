import { linkSignals, pause } from "../kube/abort.js";
import type { Cluster } from "../kube/cluster.js";
import { groupKindOf, keyOf, type ObjectKey, type Ref } from "../model/object.js";
import { releaseSelector } from "../model/ownership.js";
import type { ReleaseId } from "../model/release.js";

const DELETED = "";

/**
 * Wakes a wait when one of the release's objects changes. A watch may lag, so it is only the alarm: whoever wakes
 * reads the object itself. There is one watch, of metadata only, for each kind and namespace that is waited on.
 */
export class Watcher {
  readonly #cluster: Cluster;
  readonly #id: ReleaseId;
  readonly #stop = new AbortController();
  /** False once a collection's watch has failed, as it does for a caller who may not watch. */
  readonly #collections = new Map<string, boolean>();
  /** The `resourceVersion` of the last change that woke nobody. */
  readonly #unheard = new Map<ObjectKey, string>();
  readonly #sleepers = new Map<ObjectKey, Set<(resourceVersion: string) => void>>();

  constructor(cluster: Cluster, id: ReleaseId) {
    this.#cluster = cluster;
    this.#id = id;
  }

  /** Starts the watch that covers this object, and tells whether it works. */
  covers({ apiVersion, kind, namespace }: Ref): boolean {
    const name = `${groupKindOf({ apiVersion, kind })}/${namespace ?? ""}`;
    if (!this.#collections.has(name)) {
      this.#collections.set(name, true);
      this.#follow({ apiVersion, kind, namespace }).catch(() => this.#collections.set(name, false));
    }
    return this.#collections.get(name) === true;
  }

  /** Resolves when the object is heard of at another `resourceVersion` than `seen`, or after `limitMs`. */
  async changed(ref: Ref, seen: string | undefined, limitMs: number, signal: AbortSignal): Promise<void> {
    const key = keyOf(ref);
    const unheard = this.#unheard.get(key);
    this.#unheard.delete(key);
    if (unheard !== undefined && unheard !== seen) return;
    const alarm = new AbortController();
    const wake = (resourceVersion: string): void => {
      if (resourceVersion !== seen) alarm.abort();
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

  async #follow(collection: Omit<Ref, "name">): Promise<void> {
    const options = { labelSelector: releaseSelector(this.#id), metadataOnly: true, signal: this.#stop.signal };
    for await (const event of this.#cluster.watch(collection, options)) {
      for (const object of event.type === "listed" ? event.objects : [event.object]) {
        const resourceVersion = event.type === "deleted" ? DELETED : (object.metadata.resourceVersion ?? "");
        const sleepers = this.#sleepers.get(keyOf(object));
        if (sleepers) for (const wake of sleepers) wake(resourceVersion);
        else this.#unheard.set(keyOf(object), resourceVersion);
      }
    }
  }
}
