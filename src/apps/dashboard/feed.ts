import { type KubeObject, keyOf, type TypeRef } from "../../core/k8s/object.js";
import { messageOf } from "../../core/primitives/errors.js";
import type { Listing } from "../../core/release/reports/dashboard.js";
import { pause } from "../../io/http/abort.js";
import { hasStatus } from "../../io/kube/api-error.js";
import type { Cluster, ListOptions } from "../../io/kube/cluster.js";

const RETRY_MS = 3000;
/** A refusal seldom changes, and each one is a line in somebody's audit log. */
const REFUSED_RETRY_MS = 60_000;

export interface Scope {
  cluster: Cluster;
  /** Every namespace unless given. */
  namespace?: string;
  signal: AbortSignal;
  onChange: () => void;
}

/** Follows one kind, whether or not it is served yet. It keeps only rows, so no object's other fields can leak. */
export class Feed<Row> {
  readonly #scope: Scope;
  readonly #type: TypeRef;
  readonly #rowOf: (object: KubeObject) => Row;
  #rows = new Map<string, Row>();
  #standing: Omit<Listing<Row>, "rows"> = { state: "loading" };

  constructor(scope: Scope, type: TypeRef, rowOf: (object: KubeObject) => Row) {
    this.#scope = scope;
    this.#type = type;
    this.#rowOf = rowOf;
  }

  get listing(): Listing<Row> {
    const sorted = [...this.#rows].sort(([a], [b]) => (a < b ? -1 : 1));
    return { ...this.#standing, rows: sorted.map(([, row]) => row) };
  }

  /** Ends only with the signal. */
  async follow(options: ListOptions = {}): Promise<void> {
    const { signal, onChange } = this.#scope;
    while (!signal.aborted) {
      let delayMs = RETRY_MS;
      try {
        await this.#attempt(options);
      } catch (error) {
        this.#standing = { state: "failed", note: messageOf(error) };
        if (hasStatus(error, 403)) delayMs = REFUSED_RETRY_MS;
      }
      onChange();
      await pause(delayMs, signal).catch(() => {});
    }
  }

  async #attempt(options: ListOptions): Promise<void> {
    const { cluster, namespace, signal } = this.#scope;
    const resource = (await cluster.discover({ signal })).find(this.#type);
    if (!resource) {
      this.#rows.clear();
      this.#standing = { state: "unserved" };
      return;
    }
    try {
      await this.#watch(resource.namespaced ? namespace : undefined, options);
    } catch (error) {
      if (!hasStatus(error, 403) || namespace !== undefined || !resource.namespaced) throw error;
      await this.#watch(cluster.namespace, options, `Only in ${cluster.namespace}: you may not list every namespace.`);
    }
  }

  async #watch(namespace: string | undefined, options: ListOptions, note?: string): Promise<void> {
    const { cluster, signal, onChange } = this.#scope;
    for await (const event of cluster.watch({ ...this.#type, namespace }, { ...options, signal })) {
      if (event.type === "listed") this.#rows = new Map(event.objects.map((each) => [keyOf(each), this.#rowOf(each)]));
      else if (event.type === "deleted") this.#rows.delete(keyOf(event.object));
      else this.#rows.set(keyOf(event.object), this.#rowOf(event.object));
      this.#standing = { state: "listed", note };
      onChange();
    }
  }
}
