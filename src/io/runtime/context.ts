import type { KubeObject } from "../../core/k8s/object.js";
import { canonicalJson, messageOf } from "../../core/primitives/index.js";
import type { Cluster } from "../kube/cluster.js";
import { Informer, type Selection } from "./informer.js";
import type { Log } from "./log.js";
import type { Metrics } from "./metrics.js";

/** What work gets while its process leads. */
export interface Context {
  /** Refuses every call once leadership has ended. Its field manager is the operator's name. */
  cluster: Cluster;
  /**
   * The same, but it still works while the tasks are being stopped, for as long as the Lease is held. It is for work that
   * heeds `signal` by itself, and then has a record to close or a lock to free.
   */
  lingering: Cluster;
  /** Aborts when leadership ends. Pass it to whatever else takes long, such as a query or a child process. */
  signal: AbortSignal;
  /** Where the operator runs. */
  namespace: string;
  log: Log;
  metrics: Metrics;
  /** The running informer of a selection, in the served namespaces. Equal selections share one. */
  informer<T extends KubeObject = KubeObject>(this: void, selection: Selection): Informer<T>;
}

/** Work that only the leader does. It runs until the context's signal aborts, or until it has finished. */
export type Task = (context: Context) => Promise<void>;

export function contextOf(parts: Omit<Context, "informer">, namespaces: readonly string[] | undefined): Context {
  const bySlim = new Map<Selection["slim"], Map<string, Informer>>();
  const start = (selection: Selection): Informer => {
    const onError = (error: unknown): void =>
      parts.log.error("Watch failed", { kind: selection.kind, error: messageOf(error) });
    const informer = new Informer(parts.cluster, selection, { namespaces, onError });
    void informer.run(parts.signal);
    return informer;
  };
  return {
    ...parts,
    informer<T extends KubeObject>(selection: Selection): Informer<T> {
      const { slim, ...plain } = selection;
      const key = canonicalJson(plain);
      const informers = bySlim.get(slim) ?? new Map<string, Informer>();
      bySlim.set(slim, informers);
      const informer = informers.get(key) ?? start(selection);
      informers.set(key, informer);
      return informer as unknown as Informer<T>;
    },
  };
}
