import { CLUSTER_VERSION, SECRET, SUBSCRIPTION } from "../../core/k8s/kinds.js";
import { groupBy, messageOf } from "../../core/primitives/index.js";
import type {
  ClusterVersionRow,
  InstanceRow,
  Overview,
  ReleaseRow,
  SubscriptionRow,
} from "../../core/release/reports/dashboard.js";
import { isAbandoned, LEDGER_HEADS, releaseRowOf } from "../../engine/operations/status.js";
import { pause } from "../../io/http/abort.js";
import { Feed, type Scope } from "./feed.js";
import { boundInstance, clusterVersionRow, instanceRow, subscriptionRow } from "./rows.js";

const SERVICE_INSTANCE = { apiVersion: "servicecatalog.k8s.io/v1beta1", kind: "ServiceInstance" };
const SERVICE_BINDING = { ...SERVICE_INSTANCE, kind: "ServiceBinding" };
const PULSE_MS = 3000;

/** What the dashboard shows of a cluster, kept up to date by one set of watches for all who look. */
export class Board {
  readonly #scope: Scope;
  readonly #releases: Feed<ReleaseRow>;
  readonly #subscriptions: Feed<SubscriptionRow>;
  readonly #versions: Feed<ClusterVersionRow>;
  readonly #instances: Feed<InstanceRow>;
  readonly #bindings: Feed<string>;
  /** Any write to a ledger makes a new row, which is then not among these. */
  readonly #abandoned = new WeakSet<ReleaseRow>();
  #outage: string | undefined;

  constructor(scope: Scope) {
    this.#scope = scope;
    this.#releases = new Feed(scope, SECRET, releaseRowOf);
    this.#subscriptions = new Feed(scope, SUBSCRIPTION, subscriptionRow);
    this.#versions = new Feed(scope, CLUSTER_VERSION, clusterVersionRow);
    this.#instances = new Feed(scope, SERVICE_INSTANCE, instanceRow);
    this.#bindings = new Feed(scope, SERVICE_BINDING, boundInstance);
  }

  get overview(): Overview {
    const [releases, instances, bindings] = [this.#releases.listing, this.#instances.listing, this.#bindings.listing];
    const bound = groupBy(bindings.rows, (instance) => instance);
    const asItIs = (row: ReleaseRow): ReleaseRow =>
      row.status && this.#abandoned.has(row) ? { ...row, status: { ...row.status, state: "interrupted" } } : row;
    const withBindings = (row: InstanceRow): InstanceRow =>
      bindings.state === "listed" ? { ...row, bindings: bound.get(`${row.namespace}/${row.name}`)?.length ?? 0 } : row;
    return {
      server: this.#scope.cluster.server,
      namespace: this.#scope.namespace,
      outage: this.#outage,
      releases: { ...releases, rows: releases.rows.map(asItIs) },
      subscriptions: this.#subscriptions.listing,
      clusterVersions: this.#versions.listing,
      instances: { ...instances, rows: instances.rows.map(withBindings) },
    };
  }

  /** Ends only with the signal. `isWatched` tells whether anyone looks. */
  async run(isWatched: () => boolean): Promise<void> {
    const others = [this.#subscriptions, this.#versions, this.#instances, this.#bindings];
    const following = [this.#releases.follow(LEDGER_HEADS), ...others.map((feed) => feed.follow())];
    const { cluster, signal, onChange } = this.#scope;
    for (let beat = 0; !signal.aborted; await pause(PULSE_MS, signal).catch(() => {})) {
      // Also while nobody looks, or a page would open by denying a kind that came meanwhile. A failure is tried again.
      if (beat++ % 4 === 0) cluster.discover({ refresh: true, signal }).catch(() => {});
      if (!isWatched()) continue;
      await this.#pulse();
      onChange();
    }
    await Promise.all(following);
  }

  /** Looks for what no watch reports: a server that has gone silent, and a runner that has died. */
  async #pulse(): Promise<void> {
    const { cluster, signal } = this.#scope;
    try {
      await cluster.request({ method: "GET", path: "/version", retry: false, timeoutMs: 2 * PULSE_MS, signal });
      this.#outage = undefined;
    } catch (error) {
      this.#outage = messageOf(error);
      return;
    }
    const running = this.#releases.listing.rows.filter(({ status }) => status?.state === "running");
    // Whatever fails here is tried again at the next beat.
    await Promise.allSettled(
      running.map(async (row) => {
        if (await isAbandoned(cluster, row, { signal })) this.#abandoned.add(row);
        else this.#abandoned.delete(row);
      }),
    );
  }
}
