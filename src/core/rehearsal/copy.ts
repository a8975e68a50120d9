import { isServedBy } from "../checks/webhooks/servers.js";
import { isAlive } from "../health/wait-cycle.js";
import type { ApiResource } from "../k8s/api-catalog.js";
import { crdShape } from "../k8s/crd.js";
import {
  CONFIG_MAP,
  CRD,
  ENDPOINTS,
  isKind,
  LEASE,
  MUTATING_WEBHOOK,
  NODE,
  SERVICE,
  VALIDATING_WEBHOOK,
} from "../k8s/kinds.js";
import type { KubeObject, Ref } from "../k8s/object.js";
import { groupOf, keyOf, versionOf, withMetadata } from "../k8s/object.js";
import { listed, withoutValueAt, withValueAt } from "../primitives/index.js";
import { objectsAt } from "../primitives/json.js";
import type { NotChecked } from "../release/finding.js";
import { isNeverCopied } from "./selection.js";
import { isPodOf, servicesCalledBy } from "./workloads.js";

const LEADER_ANNOTATION = "control-plane.alpha.kubernetes.io/leader";

/** A CRD that takes any object, for a kind whose real definition or server is not at hand. */
export function standInCrd({ apiVersion, kind, plural, namespaced }: Omit<ApiResource, "verbs">): KubeObject {
  const group = groupOf(apiVersion);
  const schema = { openAPIV3Schema: { type: "object", "x-kubernetes-preserve-unknown-fields": true } };
  return {
    ...CRD,
    metadata: { name: `${plural}.${group}`, annotations: { "api-approved.kubernetes.io": "unapproved, a stand-in" } },
    spec: {
      group,
      scope: namespaced ? "Namespaced" : "Cluster",
      names: { kind, plural },
      versions: [{ name: versionOf(apiVersion), served: true, storage: true, schema, subresources: { status: {} } }],
    },
  };
}

function adjusted(object: KubeObject, running: readonly KubeObject[], isServed: (service: Ref) => boolean): KubeObject {
  // The process that held a lock is not in the copy, so there is no need to wait for its term to end.
  if (isKind(object, LEASE)) return withValueAt(object, ["spec", "holderIdentity"], "");
  if (isKind(object, CONFIG_MAP, ENDPOINTS))
    return withoutValueAt(object, ["metadata", "annotations", LEADER_ANNOTATION]);
  if (isKind(object, NODE)) return withoutValueAt(object, ["status", "images"]);
  if (isPodOf(object, running) && isAlive(object)) return { ...object, status: { phase: "Pending" } };
  const convertsElsewhere =
    isKind(object, CRD) && crdShape(object).convertsByWebhook && !servicesCalledBy(object).some(isServed);
  return convertsElsewhere ? withValueAt(object, ["spec", "conversion"], { strategy: "None" }) : object;
}

/**
 * Objects as they can stand in a copy. A webhook that no running pod serves would refuse every write, and an object
 * whose owner is absent would be collected.
 */
export function fitForCopy(
  objects: readonly KubeObject[],
  running: readonly KubeObject[],
): { objects: KubeObject[]; notChecked: NotChecked[] } {
  const services = objects.filter(
    (object) => isKind(object, SERVICE) && running.some((workload) => isServedBy(object, workload)),
  );
  const isServed = (ref: Ref): boolean => services.some((service) => keyOf(service) === keyOf(ref));
  const isOthers = (object: KubeObject): boolean =>
    isKind(object, VALIDATING_WEBHOOK, MUTATING_WEBHOOK) &&
    objectsAt(object, "webhooks").length > 0 &&
    !servicesCalledBy(object).some(isServed);
  const kept = objects.filter((object) => !isOthers(object) && !isNeverCopied(object));
  const uids = new Set(kept.map(({ metadata }) => metadata.uid));
  const withKnownOwners = (object: KubeObject): KubeObject =>
    withMetadata(object, { ownerReferences: object.metadata.ownerReferences?.filter(({ uid }) => uids.has(uid)) });
  const others = objects.filter(isOthers).map(({ metadata }) => metadata.name);
  const gap = {
    what: `what the webhooks of ${listed(others)} say to the operator's writes`,
    why: "their servers do not run in the copy",
  };
  return {
    objects: kept.map((object) => withKnownOwners(adjusted(object, running, isServed))),
    notChecked: others.length > 0 ? [gap] : [],
  };
}
