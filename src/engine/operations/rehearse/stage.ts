import { ApiCatalog } from "../../../core/k8s/api-catalog.js";
import {
  CLUSTER_ROLE,
  CLUSTER_ROLE_BINDING,
  LEASE,
  POD,
  ROLE_BINDING,
  SECRET,
  SERVICE_ACCOUNT,
} from "../../../core/k8s/kinds.js";
import type { KubeObject, ObjectKey, Ref, TypeRef } from "../../../core/k8s/object.js";
import { groupKindOf, groupOf, keyOf, refOf, withMetadata } from "../../../core/k8s/object.js";
import type { Grant, ServiceAccountRef } from "../../../core/k8s/rbac.js";
import { digestOf } from "../../../core/primitives/digest.js";
import { withValueAt } from "../../../core/primitives/index.js";
import { stringAt } from "../../../core/primitives/json.js";
import type { Snapshot } from "../../../core/rehearsal/changes.js";
import { Leadership } from "../../../core/rehearsal/leadership.js";
import type { PodRequest } from "../../../core/rehearsal/requests.js";
import { requestOf } from "../../../core/rehearsal/requests.js";
import { isNeverCopied } from "../../../core/rehearsal/selection.js";
import type { RunningPod } from "../../../io/containers/running-pod.js";
import type { Runtime } from "../../../io/containers/runtime.js";
import { ApiError } from "../../../io/kube/api-error.js";
import type { Cluster } from "../../../io/kube/cluster.js";
import { readLive } from "../../../io/kube/reading.js";
import { cacheKey, Informer } from "../../../io/runtime/informer.js";
import { AuditLog } from "../../../io/sandbox/audit-log.js";

/** Kinds that say nothing of what an operator did, or that change all the time. */
const UNCOMPARED =
  /^(Event|Lease|EndpointSlice|ControllerRevision|ComponentStatus|FlowSchema|PriorityLevelConfiguration|IPAddress|APIService)$/;
const GRANT_PREFIX = "pawl-rehearsal-";

/** A copy while it runs: what can be seen of it, and the few things that a rehearsal does to it besides the upgrade. */
export class Stage {
  readonly cluster: Cluster;
  readonly signal: AbortSignal;
  /** When a pod was last made or deleted. */
  lastPodChangeAt = 0;
  readonly #runtime: Runtime;
  readonly #audit: AuditLog;
  readonly #leadership = new Leadership();
  readonly #released = new WeakSet<PodRequest>();
  /** Every state that a Secret has had, by its values. */
  readonly #secrets = new Map<string, KubeObject>();

  constructor(cluster: Cluster, runtime: Runtime, auditLog: string, signal: AbortSignal) {
    this.cluster = cluster;
    this.signal = signal;
    this.#runtime = runtime;
    this.#audit = new AuditLog(auditLog);
    const pods = new Informer(cluster, {
      ...POD,
      metadataOnly: true,
      slim: (pod) => withMetadata(pod, { managedFields: undefined }),
    });
    pods.onChange(({ before, after }) => (!before || !after) && (this.lastPodChangeAt = Date.now()));
    const secrets = new Informer(cluster, SECRET);
    secrets.onChange(
      ({ after }) => after && !isNeverCopied(after) && this.#secrets.set(digestOf(after.data ?? {}), after),
    );
    for (const informer of [pods, secrets]) void informer.run(signal);
  }

  get pods(): RunningPod[] {
    return this.#runtime.pods;
  }

  get secrets(): KubeObject[] {
    return [...this.#secrets.values()];
  }

  podOf({ pod, at }: PodRequest): RunningPod | undefined {
    return this.pods.findLast((each) => cacheKey(each) === pod && (each.runs[0]?.startedAt ?? Infinity) <= at);
  }

  readonly #isAlive = (request: PodRequest): boolean =>
    this.podOf(request)?.runs.some(({ startedAt, exit }) => startedAt <= request.at && !exit) ?? false;

  async *readRequests(): AsyncIterable<PodRequest> {
    for await (const entry of this.#audit.readNew()) {
      const request = requestOf(entry);
      if (!request) continue;
      this.#leadership.note(request);
      yield request;
    }
  }

  /** When the last lock was renewed that a running pod still waits for. */
  get awaitedLockAt(): number {
    return Math.max(0, ...this.#leadership.awaited(this.#isAlive).map(({ at }) => at));
  }

  /** A Lease whose holder has ended runs out by itself. This spares the wait. */
  async releaseAbandonedLeases(): Promise<void> {
    const { cluster, signal } = this;
    for (const renewal of this.#leadership.abandoned(this.#isAlive)) {
      const { resource, namespace, name } = renewal.target;
      if (resource !== "leases" || this.#released.has(renewal)) continue;
      this.#released.add(renewal);
      const lease = await cluster.get({ ...LEASE, namespace, name }, { signal });
      if (!lease || Date.parse(stringAt(lease, "spec", "renewTime") ?? "") > renewal.at) continue;
      await cluster.replace(withValueAt(lease, ["spec", "holderIdentity"], ""), { signal }).catch(unlessRefused);
    }
  }

  /** Gives an account what it was denied. */
  async grant(account: ServiceAccountRef, { permission, namespace }: Grant): Promise<void> {
    const { cluster, signal } = this;
    const target =
      "url" in permission
        ? { nonResourceURLs: [permission.url] }
        : {
            apiGroups: [permission.group],
            resources: [permission.resource],
            ...(permission.name !== undefined && { resourceNames: [permission.name] }),
          };
    const name = GRANT_PREFIX + digestOf(permission).slice(0, 16);
    const role = { ...CLUSTER_ROLE, metadata: { name }, rules: [{ ...target, verbs: [permission.verb] }] };
    const binding = {
      ...(namespace === undefined ? CLUSTER_ROLE_BINDING : ROLE_BINDING),
      metadata: { name: `${name}-${digestOf(account).slice(0, 8)}`, namespace },
      roleRef: { apiGroup: groupOf(CLUSTER_ROLE.apiVersion), kind: CLUSTER_ROLE.kind, name },
      subjects: [{ kind: SERVICE_ACCOUNT.kind, ...account }],
    };
    // The denial is reported all the same if this fails, as in a namespace that the copy lacks.
    for (const object of [role, binding]) await cluster.create(object, { signal }).catch(unlessRefused);
  }

  /** Has their workloads make them anew, so that their init containers run again too. */
  async deletePods(pods: readonly RunningPod[]): Promise<void> {
    const { cluster, signal } = this;
    await Promise.all(
      pods.map(({ object, uid }) =>
        cluster.delete(refOf(object), { signal, preconditions: { uid } }).catch(unlessRefused),
      ),
    );
  }

  /** These objects alone, each in the version that `earlier` has it in. */
  async readObjects(refs: readonly Ref[], earlier: Snapshot): Promise<Snapshot> {
    const read = (ref: Ref): Promise<KubeObject | void> =>
      readLive(this, { ...ref, apiVersion: (earlier.get(keyOf(ref)) ?? ref).apiVersion }).catch(unlessRefused);
    const objects = (await Promise.all(refs.map(read))).flatMap((object) => object ?? []);
    return new Map(objects.filter((object) => !isNeverCopied(object)).map((object) => [keyOf(object), object]));
  }

  /**
   * A kind is read in the version that `earlier` has it in, while that is served. `unread` holds the kinds that could
   * not be listed, as when their conversion webhook is down.
   */
  async takeSnapshot(earlier: Snapshot): Promise<{ snapshot: Snapshot; apis: ApiCatalog; unread: string[] }> {
    const { cluster, signal } = this;
    const apis = await cluster.discover({ refresh: true, signal });
    const snapshot = new Map<ObjectKey, KubeObject>();
    const read = async ({ apiVersion, kind }: TypeRef): Promise<void> => {
      for await (const object of cluster.list({ apiVersion, kind }, { signal, pageSize: 100, onWarning: () => {} }))
        if (!isNeverCopied(object)) snapshot.set(keyOf(object), withMetadata(object, { managedFields: undefined }));
    };
    const known = new Map([...earlier.values()].map((object) => [groupKindOf(object), object]));
    const types = apis
      .preferred()
      .filter(({ kind, verbs }) => verbs.includes("watch") && !UNCOMPARED.test(kind))
      .map((type) => apis.find(known.get(groupKindOf(type)) ?? type) ?? type);
    const unread: string[] = [];
    await Promise.all(
      types.map((type) => read(type).catch((error: unknown) => unread.push(groupKindOf(type)) && unlessRefused(error))),
    );
    return { snapshot, apis, unread };
  }
}

function unlessRefused(error: unknown): void {
  if (!(error instanceof ApiError)) throw error;
}
