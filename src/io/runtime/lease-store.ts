import { LEASE } from "../../core/k8s/kinds.js";
import { FIELD_MANAGER, isKubeObject, type KubeObject, refOf } from "../../core/k8s/object.js";
import { hasStatus } from "../kube/api-error.js";
import type { ApiRequest, Cluster } from "../kube/cluster.js";
import { builtInRoute } from "../kube/known-routes.js";
import { collectionPath, objectPath } from "../kube/paths.js";
import { holderOf, type LeaseName, vacated } from "./lease-record.js";

export interface Observation {
  lease: KubeObject | undefined;
  serverTime: number | undefined;
}

type RequestLimits = Pick<ApiRequest, "signal" | "timeoutMs">;

const ROUTE = builtInRoute(LEASE);
const VACATE_MS = 3000;

/** Reads and writes of one Lease. */
export class LeaseStore {
  readonly #cluster: Cluster;
  readonly #name: LeaseName;
  readonly #collectionPath: string;
  readonly #path: string;

  constructor(cluster: Cluster, { namespace, name }: LeaseName) {
    this.#cluster = cluster;
    this.#name = { namespace, name };
    this.#collectionPath = collectionPath(ROUTE, namespace);
    this.#path = objectPath(ROUTE, namespace, name);
  }

  async read(limits: RequestLimits): Promise<Observation> {
    try {
      const { body, serverTime } = await this.#cluster.request({ method: "GET", path: this.#path, ...limits });
      return { lease: isKubeObject(body) ? body : undefined, serverTime };
    } catch (error) {
      if (hasStatus(error, 404)) return { lease: undefined, serverTime: undefined };
      throw error;
    }
  }

  /** Undefined if the Lease is no longer as it was read. That may be the work of this very write, sent twice. */
  async write(lease: KubeObject, limits: RequestLimits): Promise<KubeObject | undefined> {
    const exists = lease.metadata.resourceVersion !== undefined;
    try {
      const { body } = await this.#cluster.request({
        method: exists ? "PUT" : "POST",
        path: exists ? this.#path : this.#collectionPath,
        query: { fieldManager: FIELD_MANAGER },
        body: lease,
        ...limits,
      });
      return body as KubeObject;
    } catch (error) {
      if (hasStatus(error, 409) || (exists && hasStatus(error, 404))) return undefined;
      throw error;
    }
  }

  /** Frees the Lease if `identity` holds it. It gives up quietly, since the Lease then expires by itself. */
  async vacate(identity: string, { known, remove }: { known?: KubeObject; remove?: boolean } = {}): Promise<void> {
    const { unfenced } = this.#cluster;
    if (unfenced) return new LeaseStore(unfenced, this.#name).vacate(identity, { known, remove });
    const signal = AbortSignal.timeout(VACATE_MS);
    try {
      let lease = known ?? (await this.read({ signal })).lease;
      while (lease && holderOf(lease) === identity) {
        if (await (remove ? this.#remove(lease, signal) : this.write(vacated(lease, new Date()), { signal }))) return;
        lease = (await this.read({ signal })).lease;
      }
    } catch {
      return;
    }
  }

  async #remove(lease: KubeObject, signal: AbortSignal): Promise<boolean> {
    const { uid, resourceVersion } = lease.metadata;
    try {
      await this.#cluster.delete(refOf(lease), { preconditions: { uid, resourceVersion }, signal });
      return true;
    } catch (error) {
      if (hasStatus(error, 409)) return false;
      throw error;
    }
  }
}
