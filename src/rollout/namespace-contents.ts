import { LEDGER_LABEL, PART_LABEL } from "../ledger/names.js";
import { groupKindOf, type KubeObject, nameOf } from "../model/object.js";
import type { ReleaseId } from "../model/release.js";
import { listed } from "../model/wording.js";
import { takeCensus } from "./cascade.js";
import { readLive, type Reader } from "./reading.js";

/** What Kubernetes, OpenShift and Istio put in every namespace, and what leader election leaves behind. */
const FURNITURE: Readonly<Record<string, RegExp>> = {
  ServiceAccount: /^(default|builder|deployer)$/,
  ConfigMap: /^(kube-root-ca\.crt|openshift-service-ca\.crt|istio-ca-root-cert)$/,
  Secret: /^(default|builder|deployer)-(token|dockercfg)-[a-z0-9]{5}$/,
  "RoleBinding.rbac.authorization.k8s.io": /^system:(deployers|image-builders|image-pullers)$/,
  "RoleBinding.authorization.openshift.io": /^system:(deployers|image-builders|image-pullers)$/,
  "Lease.coordination.k8s.io": /./,
  Endpoints: /./,
};

function isOwnLedger({ metadata: { labels = {}, namespace } }: KubeObject, id: ReleaseId): boolean {
  return namespace === id.namespace && labels[LEDGER_LABEL] === id.name && !labels[PART_LABEL]?.startsWith("copy");
}

/** Whether the object is there for its own sake, or for an owner outside the namespace that still exists. */
async function standsByItself(reader: Reader, object: KubeObject, neighbours: ReadonlySet<unknown>): Promise<boolean> {
  const { ownerReferences: owners = [], namespace } = object.metadata;
  for (const { apiVersion, kind, name, uid } of owners) {
    if (neighbours.has(uid) || kind === "Namespace") continue;
    const owner = await readLive(reader, { apiVersion, kind, name, namespace }, { metadataOnly: true });
    if (owner?.metadata.uid === uid && !owner.metadata.deletionTimestamp) return true;
  }
  return owners.length === 0;
}

/** Why a Namespace that the release made has to stay; undefined if nothing would be lost with it. */
export async function reasonToKeepNamespace(reader: Reader, name: string, id: ReleaseId): Promise<string | undefined> {
  const { objects, gaps } = await takeCensus(reader, name);
  const neighbours = new Set(objects.map(({ metadata }) => metadata.uid));
  const candidates = objects.filter(
    (object) =>
      !object.metadata.deletionTimestamp &&
      !FURNITURE[groupKindOf(object)]?.test(object.metadata.name) &&
      !isOwnLedger(object, id),
  );
  const standing = await Promise.all(candidates.map((object) => standsByItself(reader, object, neighbours)));
  const foreign = candidates.filter((_, index) => standing[index]).map(nameOf);
  if (foreign.length > 0) return `it holds ${listed(foreign.sort())}`;
  return gaps.length > 0 ? `pawl cannot tell whether it holds any ${listed(gaps.sort())}` : undefined;
}
