import { POD } from "../../core/k8s/kinds.js";
import { formatSelector } from "../../core/k8s/label-selector.js";
import { type KubeObject, type TypeRef, withMetadata } from "../../core/k8s/object.js";
import { InputError } from "../../core/primitives/errors.js";
import type { ClusterView } from "../../core/release/cluster-view.js";
import { UnknownReleaseError } from "../../core/release/release.js";
import { Unanswered } from "../../core/release/surroundings.js";
import { accountMay } from "../../io/kube/access-review.js";
import { ApiError, UnknownKindError } from "../../io/kube/api-error.js";
import type { CallOptions, Cluster } from "../../io/kube/cluster.js";
import { readPodLog } from "../../io/kube/pod-log.js";
import { damageTo, listReleases, readStatus } from "../ledger/status.js";

const LOG_LINES = 2000;
/** Whole objects may be large: a CRD or a ClusterServiceVersion runs to megabytes. */
const WHOLE_OBJECTS_IN_PAGE = 100;

async function answered<T>(question: () => Promise<T>): Promise<T | Unanswered> {
  try {
    return await question();
  } catch (error) {
    // An InputError here is a ledger that cannot be read.
    if (error instanceof ApiError || error instanceof UnknownKindError || error instanceof InputError)
      return new Unanswered(error.message);
    throw error;
  }
}

/** Managed fields are half of an object, and matter only to tell who set a finalizer. */
function lightened(object: KubeObject): KubeObject {
  return object.metadata.deletionTimestamp ? object : withMetadata(object, { managedFields: undefined });
}

/** A cluster as the caller may see it. Its only requests besides GET are access reviews. */
export async function liveView(cluster: Cluster, { signal }: CallOptions = {}): Promise<ClusterView> {
  const [apis, { serverTime }] = await Promise.all([
    cluster.discover({ signal, refresh: true }),
    cluster.request({ method: "GET", path: "/api", signal }),
  ]);
  const served = (type: TypeRef): TypeRef | undefined => {
    const resource = apis.findAnyVersion(type);
    return resource && { apiVersion: resource.apiVersion, kind: resource.kind };
  };
  return {
    isLive: true,
    now: serverTime ?? Date.now(),
    kinds: async () => apis.preferred().filter(({ verbs }) => verbs.includes("list") && verbs.includes("delete")),
    list: (type, { namespace, labels, keep = () => true, metadataOnly, fieldSelector }) =>
      answered(async () => {
        const target = served(type);
        if (!target) return [];
        const options = {
          labelSelector: labels && formatSelector(labels),
          pageSize: metadataOnly ? undefined : WHOLE_OBJECTS_IN_PAGE,
          // That a kind is deprecated is no news to someone who did not ask for it.
          onWarning: (): void => {},
        };
        const kept: KubeObject[] = [];
        const objects = cluster.list({ ...target, namespace }, { ...options, metadataOnly, fieldSelector, signal });
        for await (const object of objects) if (keep(object)) kept.push(lightened(object));
        return kept;
      }),
    get: (ref) =>
      answered(async () => {
        const target = served(ref);
        return target && cluster.get({ ...ref, ...target }, { signal });
      }),
    async log({ namespace, pod: name, container, previous }) {
      const pod = { ...POD, metadata: { namespace, name } };
      const log = await readPodLog(cluster, pod, { container, previous, tailLines: LOG_LINES, signal });
      return "why" in log ? new Unanswered(log.why) : log;
    },
    accountMay: (account, grant) =>
      answered(
        async () =>
          (await accountMay(cluster, account, grant, { signal })) ??
          new Unanswered("you may not create SubjectAccessReviews"),
      ),
    ledgerDamage: (id) => answered(() => damageTo(cluster, id, { signal })),
    releases: (namespace) => answered(() => listReleases(cluster, namespace, { signal })),
    release: (id) =>
      answered(() =>
        readStatus(cluster, id, { signal }).catch((error: unknown) => {
          if (error instanceof UnknownReleaseError) return undefined;
          throw error;
        }),
      ),
  };
}
