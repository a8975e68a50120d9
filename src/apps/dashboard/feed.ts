import { type KubeObject, keyOf, type TypeRef } from "../../core/k8s/object.js";
import { messageOf } from "../../core/primitives/index.js";
import type { Listing } from "../../core/release/reports/dashboard.js";
import { linkSignals, pause } from "../../io/http/abort.js";
import { hasStatus } from "../../io/kube/api-error.js";
import type { Cluster, ListOptions } from "../../io/kube/cluster.js";
import { Informer } from "../../io/runtime/informer.js";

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

type Slim<Row> = KubeObject & { row: Row };

/** Follows one kind, whether or not it is served yet. It keeps only rows, so no object's other fields can leak. */
export class Feed<Row> {
  readonly #scope: Scope;
  readonly #type: TypeRef;
  readonly #rowOf: (object: KubeObject) => Row;
  /** The last one that got a list. Its rows stay on the page while the watch fails. */
  #informer: Informer<Slim<Row>> | undefined;
  #standing: Omit<Listing<Row>, "rows"> = { state: "loading" };

  constructor(scope: Scope, type: TypeRef, rowOf: (object: KubeObject) => Row) {
    this.#scope = scope;
    this.#type = type;
    this.#rowOf = rowOf;
  }

  get listing(): Listing<Row> {
    const sorted = (this.#informer?.known() ?? []).sort((a, b) => (keyOf(a) < keyOf(b) ? -1 : 1));
    return { ...this.#standing, rows: sorted.map(({ row }) => row) };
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
      this.#informer = undefined;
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

  #slim(object: KubeObject): Slim<Row> {
    const { name, namespace, uid, resourceVersion } = object.metadata;
    return { ...this.#type, metadata: { name, namespace, uid, resourceVersion }, row: this.#rowOf(object) };
  }

  /** Rejects at the informer's first failure, since the next attempt may need discovery or a narrower scope. */
  async #watch(namespace: string | undefined, options: ListOptions, note?: string): Promise<void> {
    const { cluster, onChange } = this.#scope;
    const failed = new AbortController();
    const { signal, unlink } = linkSignals(this.#scope.signal, failed.signal);
    const informer = new Informer<Slim<Row>>(
      cluster,
      { ...this.#type, ...options, slim: (object) => this.#slim(object) },
      { namespaces: namespace === undefined ? undefined : [namespace], onError: (error) => failed.abort(error) },
    );
    informer.onChange(onChange);
    const running = informer.run(signal).finally(unlink);
    await informer.list(signal);
    this.#informer = informer;
    this.#standing = { state: "listed", note };
    onChange();
    await running;
    failed.signal.throwIfAborted();
  }
}
