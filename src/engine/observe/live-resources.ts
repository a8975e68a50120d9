import { resourcesServedBy } from "../../core/k8s/crd.js";
import * as kinds from "../../core/k8s/kinds.js";
import { type KubeObject, type TypeRef, versionOf } from "../../core/k8s/object.js";
import { type ExistingObjects, hasOwnerAmong, UnlistableError } from "../../core/release/existing-objects.js";
import { ApiError, UnknownKindError } from "../../io/kube/api-error.js";
import type { CallOptions, Cluster, ListOptions } from "../../io/kube/cluster.js";

/** Secrets come last, since a reader is least likely to be allowed them. */
const COMMONLY_OWNED = [
  kinds.DEPLOYMENT,
  kinds.STATEFUL_SET,
  kinds.DAEMON_SET,
  kinds.JOB,
  kinds.CRON_JOB,
  kinds.PVC,
  kinds.SERVICE,
  kinds.CONFIG_MAP,
  kinds.SECRET,
];

async function* everywhere(
  cluster: Cluster,
  { apiVersion, kind }: TypeRef,
  options: ListOptions,
): AsyncIterable<KubeObject> {
  try {
    yield* cluster.list({ apiVersion, kind }, options);
  } catch (error) {
    if (!(error instanceof ApiError || error instanceof UnknownKindError)) throw error;
    throw new UnlistableError(error.message, { cause: error });
  }
}

/** A cluster's custom resources. Nothing is listed until a rule asks. */
export function liveResources(cluster: Cluster, { signal }: CallOptions): ExistingObjects {
  return {
    areComplete: true,
    async *of(crd, version) {
      const served = resourcesServedBy(crd);
      const resource = served.find(({ apiVersion }) => versionOf(apiVersion) === version) ?? served[0];
      if (!resource) throw new UnlistableError("the CRD serves no version");
      for await (const object of everywhere(cluster, resource, { signal })) yield { object };
    },
    async *ownedBy(uids) {
      for (const type of COMMONLY_OWNED) {
        for await (const object of everywhere(cluster, type, { metadataOnly: true, signal })) {
          if (hasOwnerAmong(object, uids)) yield object;
        }
      }
    },
  };
}
