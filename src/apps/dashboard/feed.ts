import { type KubeObject, keyOf, type TypeRef } from "../../core/k8s/object.js";
import { messageOf } from "../../core/primitives/index.js";
import type { Listing } from "../../core/release/reports/dashboard.js";
import { linkSignals, pause } from "../../io/http/abort.js";
import { hasStatus, UnknownKindError } from "../../io/kube/api-error.js";
import type { Cluster, Collection, ListOptions } from "../../io/kube/cluster.js";
import { listAll } from "../../io/kube/reading.js";
import { cacheKey, Informer } from "../../io/runtime/informer.js";

const RETRY_MS = 3000;
/** A refusal seldom changes, and each one is a line in somebody's audit log. */
const REFUSED_RETRY_MS = 60_000;
/** A watch that works brings a change within this time. */
const WATCH_LAG_MS = 500;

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
  /** What the informer follows, while it does. */
  #watched: { collection: Collection; options: ListOptions } | undefined;
  /** Whether the server has said that there is nothing to follow, or that it may not be followed. */
  #isSettled = false;
  #attempting = new AbortController();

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
    const { signal: outer, onChange } = this.#scope;
    while (!outer.aborted) {
      this.#attempting = new AbortController();
      const { signal, unlink } = linkSignals(outer, this.#attempting.signal);
      let delayMs = RETRY_MS;
      try {
        await this.#attempt(options, signal);
      } catch (error) {
        if (!signal.aborted) this.#standing = { state: "failed", note: messageOf(error) };
        this.#isSettled = hasStatus(error, 403);
        if (this.#isSettled) delayMs = REFUSED_RETRY_MS;
      }
      this.#watched = undefined;
      onChange();
      await pause(delayMs, signal).catch(() => {});
      unlink();
    }
  }

  /** Lists anew at once, since a watch may have died in silence. */
  restart(): void {
    this.#watched = undefined;
    this.#attempting.abort();
  }

  /** Whether the rows are what the server has now. It rejects if the server, or the etcd behind it, does not answer. */
  confirm(signal: AbortSignal): Promise<boolean> {
    return this.#compare(signal).catch((error: unknown) => {
      // A right was withdrawn, or the kind has gone. The next attempt finds out which.
      if (!hasStatus(error, 403, 404) && !(error instanceof UnknownKindError)) throw error;
      this.restart();
      return false;
    });
  }

  async #compare(signal: AbortSignal): Promise<boolean> {
    const [informer, watched, { cluster }] = [this.#informer, this.#watched, this.#scope];
    if (!informer || !watched) return this.#isSettled;
    const { collection, options } = watched;
    const held = informer.known();
    const reading = { metadataOnly: true, signal };
    // One object from etcd shows that the cache is no relic. A selector would make etcd read them all.
    const [listed] = await Promise.all([
      listAll({ cluster, signal }, collection, { ...options, ...reading, fromCache: true }),
      cluster
        .list(collection, { ...reading, pageSize: 1 })
        [Symbol.asyncIterator]()
        .next(),
    ]);
    const names = new Set(listed.map(({ metadata }) => cacheKey(metadata)));
    const isKnown = ({ metadata }: KubeObject): boolean =>
      Number(informer.peek(metadata)?.metadata.resourceVersion) >= Number(metadata.resourceVersion);
    const agrees = (): boolean =>
      listed.every(isKnown) && held.every(({ metadata }) => names.has(cacheKey(metadata)) || !informer.peek(metadata));
    if (!agrees()) await pause(WATCH_LAG_MS, signal);
    if (agrees()) return true;
    this.restart();
    return false;
  }

  async #attempt(options: ListOptions, signal: AbortSignal): Promise<void> {
    const { cluster, namespace } = this.#scope;
    const resource = (await cluster.discover({ signal })).find(this.#type);
    if (!resource) {
      this.#informer = undefined;
      this.#standing = { state: "unserved" };
      this.#isSettled = true;
      return;
    }
    try {
      await this.#watch(resource.namespaced ? namespace : undefined, { ...options, signal });
    } catch (error) {
      if (!hasStatus(error, 403) || namespace !== undefined || !resource.namespaced) throw error;
      const note = `Only in ${cluster.namespace}: you may not list every namespace.`;
      await this.#watch(cluster.namespace, { ...options, signal }, note);
    }
  }

  #slim(object: KubeObject): Slim<Row> {
    const { name, namespace, uid, resourceVersion } = object.metadata;
    return { ...this.#type, metadata: { name, namespace, uid, resourceVersion }, row: this.#rowOf(object) };
  }

  /** Rejects at the informer's first failure, since the next attempt may need discovery or a narrower scope. */
  async #watch(
    namespace: string | undefined,
    { signal: outer, ...options }: ListOptions,
    note?: string,
  ): Promise<void> {
    const { cluster, onChange } = this.#scope;
    const failed = new AbortController();
    const { signal, unlink } = linkSignals(outer, failed.signal);
    const informer = new Informer<Slim<Row>>(
      cluster,
      { ...this.#type, ...options, slim: (object) => this.#slim(object) },
      { namespaces: namespace === undefined ? undefined : [namespace], onError: (error) => failed.abort(error) },
    );
    informer.onChange(onChange);
    const running = informer.run(signal).finally(unlink);
    await informer.list(signal);
    this.#informer = informer;
    this.#watched = { collection: { ...this.#type, namespace }, options };
    this.#isSettled = false;
    this.#standing = { state: "listed", note };
    onChange();
    await running;
    failed.signal.throwIfAborted();
  }
}
