import { ApiError, UnknownKindError } from "../kube/api-error.js";
import type { CallOptions, Cluster } from "../kube/cluster.js";
import { resourcesServedBy } from "../model/crd.js";
import { type ExistingObjects, UnlistableError } from "../model/existing-objects.js";
import { versionOf } from "../model/object.js";

/** A cluster's custom resources. Nothing is listed until a rule asks. */
export function liveResources(cluster: Cluster, { signal }: CallOptions): ExistingObjects {
  return {
    areComplete: true,
    async *of(crd, version) {
      const served = resourcesServedBy(crd);
      const resource = served.find(({ apiVersion }) => versionOf(apiVersion) === version) ?? served[0];
      if (!resource) throw new UnlistableError("the CRD serves no version");
      try {
        for await (const object of cluster.list({ apiVersion: resource.apiVersion, kind: crd.kind }, { signal })) {
          yield { object };
        }
      } catch (error) {
        if (!(error instanceof ApiError || error instanceof UnknownKindError)) throw error;
        throw new UnlistableError(error.message, { cause: error });
      }
    },
  };
}
