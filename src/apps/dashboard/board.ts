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
import { linkSignals, pause } from "../../io/http/abort.js";
import { Feed, type Scope } from "./feed.js";
import { boundInstance, clusterVersionRow, instanceRow, subscriptionRow } from "./rows.js";

const SERVICE_INSTANCE = { apiVersion: "servicecatalog.k8s.io/v1beta1", kind: "ServiceInstance" };
const SERVICE_BINDING = { ...SERVICE_INSTANCE, kind: "ServiceBinding" };
const PULSE_MS = 2000;
/** A confirmation that takes longer says nothing about now. */
const PULSE_LIMIT_MS = 5000;
/** While rows are being listed, or nobody looks yet. */
const SHORT_PULSE_MS = 500;
const DISCOVER_EVERY_MS = 12_000;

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

  /** Ends only with the signal. `isWatched` tells whether anyone looks, and `onConfirmed` that the rows are current. */
  async run({ isWatched, onConfirmed }: { isWatched: () => boolean; onConfirmed: () => void }): Promise<void> {
    const following = this.#feeds.map((feed) => feed.follow(feed === this.#releases ? LEDGER_HEADS : {}));
    const { cluster, signal, onChange } = this.#scope;
    let discoveredAt = -Infinity;
    while (!signal.aborted) {
      // Also while nobody looks, or a page would open by denying a kind that came meanwhile. A failure is tried again.
      if (performance.now() - discoveredAt > DISCOVER_EVERY_MS) {
        discoveredAt = performance.now();
        cluster.discover({ refresh: true, signal }).catch(() => {});
      }
      const looks = isWatched();
      const isCurrent = looks && (await this.#pulse());
      if (looks) onChange();
      if (isCurrent) onConfirmed();
      await pause(isCurrent || this.#outage ? PULSE_MS : SHORT_PULSE_MS, signal).catch(() => {});
    }
    await Promise.all(following);
  }

  get #feeds(): Pick<Feed<unknown>, "follow" | "confirm" | "restart">[] {
    return [this.#releases, this.#subscriptions, this.#versions, this.#instances, this.#bindings];
  }

  /** Looks for what no watch reports: a server or a watch that has gone silent. Tells whether the rows are current. */
  async #pulse(): Promise<boolean> {
    const { cluster } = this.#scope;
    const [limit, startedAt] = [AbortSignal.timeout(PULSE_LIMIT_MS), performance.now()];
    const { signal, unlink } = linkSignals(this.#scope.signal, limit);
    try {
      await cluster.request({ method: "GET", path: "/version", retry: false, signal });
      const confirmed = await Promise.all(this.#feeds.map((feed) => feed.confirm(signal)));
      await this.#noteAbandoned(signal);
      const wasOut = this.#outage !== undefined;
      this.#outage = undefined;
      // The watches may not have survived.
      if (wasOut) for (const feed of this.#feeds) feed.restart();
      // This process may have been suspended meanwhile.
      return !wasOut && confirmed.every(Boolean) && performance.now() - startedAt < PULSE_LIMIT_MS;
    } catch (error) {
      this.#outage = limit.aborted ? `nothing came within ${PULSE_LIMIT_MS / 1000} s` : messageOf(error);
      return false;
    } finally {
      unlink();
    }
  }

  /** A runner that has died changes no object: its Lease only runs out. */
  async #noteAbandoned(signal: AbortSignal): Promise<void> {
    const { cluster } = this.#scope;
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
