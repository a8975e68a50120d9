import { conditionOf, type ObservedCondition } from "../../core/k8s/conditions.js";
import * as kinds from "../../core/k8s/kinds.js";
import { type KubeObject, nameOf, type TypeRef } from "../../core/k8s/object.js";
import { belongsTo, RELEASE_LABEL, releaseOf } from "../../core/release/ownership/labels.js";
import type { ReleaseId } from "../../core/release/release.js";
import type { Context } from "../../io/runtime/context.js";
import type { Change, Selection } from "../../io/runtime/informer.js";

const WATCHED = [
  kinds.SERVICE_ACCOUNT,
  kinds.ROLE,
  kinds.ROLE_BINDING,
  kinds.CLUSTER_ROLE,
  kinds.CLUSTER_ROLE_BINDING,
  kinds.SERVICE,
  kinds.CONFIG_MAP,
  kinds.SECRET,
  kinds.CRD,
  kinds.API_SERVICE,
  kinds.VALIDATING_WEBHOOK,
  kinds.MUTATING_WEBHOOK,
];

function identityOf({ apiVersion, kind, metadata }: KubeObject): KubeObject {
  const { name, namespace, uid, resourceVersion, generation, ownerReferences, labels = {} } = metadata;
  const own = Object.entries(labels).filter(([key]) => key.startsWith(RELEASE_LABEL));
  return {
    apiVersion,
    kind,
    metadata: { name, namespace, uid, resourceVersion, generation, ownerReferences, labels: Object.fromEntries(own) },
  };
}

function outageOf(deployment: KubeObject): ObservedCondition | undefined {
  return conditionOf(deployment, "Available", "False");
}

export const DEPLOYMENTS: Selection = {
  ...kinds.DEPLOYMENT,
  labelSelector: RELEASE_LABEL,
  slim: (deployment) => ({ ...identityOf(deployment), status: { conditions: [outageOf(deployment)].filter(Boolean) } }),
};

function metadataOf(type: TypeRef): Selection {
  return { ...type, labelSelector: RELEASE_LABEL, metadataOnly: true, slim: identityOf };
}

export const ACCOUNTS = metadataOf(kinds.SERVICE_ACCOUNT);

function isEdit({ before, after }: Change): boolean {
  if (!before) return false;
  return !after || after.metadata.generation === undefined || after.metadata.generation !== before.metadata.generation;
}

/** Calls back when an object of a release is edited or deleted, or when a Deployment's availability changes. */
export function watchReleases({ informer }: Context, received: (id: ReleaseId, isEdited: boolean) => void): void {
  for (const selection of [DEPLOYMENTS, ...WATCHED.map(metadataOf)]) {
    informer(selection).subscribe((change) => {
      const { before, after } = change;
      const id = before && releaseOf(before);
      const changesOutage = before && after && (outageOf(before) === undefined) !== (outageOf(after) === undefined);
      if (id && (isEdit(change) || changesOutage)) received(id, isEdit(change));
    });
  }
}

/** Undefined while all the release's Deployments are available. */
export async function outageIn(id: ReleaseId, { informer, signal }: Context): Promise<string | undefined> {
  const down = (await informer(DEPLOYMENTS).list(signal)).find((each) => belongsTo(each, id) && outageOf(each));
  return down && `${nameOf(down)} is not available. "pawl doctor -n ${id.namespace}" says why.`;
}
