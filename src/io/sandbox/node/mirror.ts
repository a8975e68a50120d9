import { setTimeout as sleep } from "node:timers/promises";
import { type KubeObject, keyOf, type ObjectKey, type TypeRef } from "../../../core/k8s/object.js";
import type { Cluster, ListOptions, WatchEvent } from "../../kube/cluster.js";

const REWATCH_MS = 500;

export interface FollowOptions extends ListOptions {
  signal: AbortSignal;
  /** Hears of an object that has come, changed or gone, after the mirror shows it. */
  onChange: (object: KubeObject) => void;
  onError: (error: unknown) => void;
}

/** The latest known state of every object of one kind. */
export class Mirror {
  readonly #type: TypeRef;
  #objects = new Map<ObjectKey, KubeObject>();

  constructor(type: TypeRef) {
    this.#type = type;
  }

  get(key: ObjectKey): KubeObject | undefined {
    return this.#objects.get(key);
  }

  all(): KubeObject[] {
    return [...this.#objects.values()];
  }

  /** Runs until the signal aborts, whatever the server answers. */
  async follow(cluster: Cluster, { onChange, onError, ...options }: FollowOptions): Promise<void> {
    while (!options.signal.aborted) {
      try {
        for await (const event of cluster.watch(this.#type, options)) this.#absorb(event).forEach(onChange);
      } catch (error) {
        onError(error);
      }
      await sleep(REWATCH_MS, undefined, { signal: options.signal }).catch(() => {});
    }
  }

  #absorb(event: WatchEvent): KubeObject[] {
    if (event.type === "listed") {
      const before = this.all();
      this.#objects = new Map(event.objects.map((object) => [keyOf(object), object]));
      return [...before.filter((object) => !this.#objects.has(keyOf(object))), ...event.objects];
    }
    if (event.type === "deleted") this.#objects.delete(keyOf(event.object));
    else this.#objects.set(keyOf(event.object), event.object);
    return [event.object];
  }
}
