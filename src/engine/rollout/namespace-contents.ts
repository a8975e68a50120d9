import { ENDPOINTS, isKind, LEASE } from "../../core/k8s/kinds.js";
import { isReleased } from "../../core/k8s/leader-leases.js";
import { groupKindOf, type KubeObject, nameOf, type OwnerReference, refOf } from "../../core/k8s/object.js";
import { listed } from "../../core/primitives/index.js";
import type { ReleaseId } from "../../core/release/release.js";
import { type Reader, readLive } from "../../io/kube/reading.js";
import { isLedgerOf } from "../ledger/names.js";
import { takeCensus } from "./cascade.js";

/** What Kubernetes, OpenShift and Istio put in every namespace. */
const FURNITURE: Readonly<Record<string, RegExp>> = {
  ServiceAccount: /^(default|builder|deployer)$/,
  ConfigMap: /^(kube-root-ca\.crt|openshift-service-ca\.crt|istio-ca-root-cert)$/,
  Secret: /^(default|builder|deployer)-(token|dockercfg)-[a-z0-9]{5}$/,
  "RoleBinding.rbac.authorization.k8s.io": /^system:(deployers|image-builders|image-pullers)$/,
  "RoleBinding.authorization.openshift.io": /^system:(deployers|image-builders|image-pullers)$/,
};

/** Whether it is a lock that nobody holds, or the Endpoints of a Service, which go when that has gone. */
async function isLeftover(reader: Reader, object: KubeObject): Promise<boolean> {
  if (!isKind(object, LEASE, ENDPOINTS)) return false;
  const whole = await readLive(reader, refOf(object));
  if (!whole) return true;
  if (isKind(whole, LEASE)) return isReleased(whole);
  return whole.metadata.managedFields?.some(({ manager }) => manager === "kube-controller-manager") ?? false;
}

/** Whether the garbage collector takes an owner from outside the census for gone. One of an unknown kind it does not. */
async function isGone(
  reader: Reader,
  { apiVersion, kind, name, uid }: OwnerReference,
  namespace: string,
): Promise<boolean> {
  if (!(await reader.cluster.discover({ signal: reader.signal })).findAnyVersion({ apiVersion, kind })) return false;
  const owner = await readLive(reader, { apiVersion, kind, name, namespace }, { metadataOnly: true });
  return owner?.metadata.uid !== uid || takesDependents(owner);
}

function takesDependents({ metadata }: KubeObject): boolean {
  return metadata.deletionTimestamp !== undefined && !metadata.finalizers?.includes("orphan");
}

/** The objects that are being deleted, or are about to be with their owners. */
async function findLeaving(
  reader: Reader,
  objects: readonly KubeObject[],
  namespace: string,
): Promise<Set<KubeObject>> {
  const inside = new Set(objects.map(({ metadata }) => metadata.uid));
  const references = new Map(
    objects.flatMap(({ metadata }) => metadata.ownerReferences ?? []).map((each) => [each.uid, each]),
  );
  const gone = new Set(objects.filter(takesDependents).map(({ metadata }) => metadata.uid));
  const outside = [...references.values()].filter(({ uid }) => !inside.has(uid));
  await Promise.all(outside.map(async (owner) => (await isGone(reader, owner, namespace)) && gone.add(owner.uid)));
  const leaving = new Set(objects.filter(({ metadata }) => metadata.deletionTimestamp));
  const isOrphaned = (object: KubeObject): boolean => {
    const { ownerReferences: owners = [] } = object.metadata;
    return !leaving.has(object) && owners.length > 0 && owners.every(({ uid }) => gone.has(uid));
  };
  for (let orphans: KubeObject[]; (orphans = objects.filter(isOrphaned)).length > 0; ) {
    for (const orphan of orphans) {
      leaving.add(orphan);
      gone.add(orphan.metadata.uid);
    }
  }
  return leaving;
}

/** Why a Namespace that the release made has to stay; undefined if nothing would be lost with it. */
export async function reasonToKeepNamespace(reader: Reader, name: string, id: ReleaseId): Promise<string | undefined> {
  const { objects, gaps } = await takeCensus(reader, name);
  const leaving = await findLeaving(reader, objects, name);
  const candidates = objects.filter(
    (object) =>
      !leaving.has(object) && !FURNITURE[groupKindOf(object)]?.test(object.metadata.name) && !isLedgerOf(object, id),
  );
  const leftovers = await Promise.all(candidates.map((object) => isLeftover(reader, object)));
  const foreign = candidates.filter((_, index) => !leftovers[index]);
  // An owner stands for what it owns.
  const uids = new Set(foreign.map(({ metadata }) => metadata.uid));
  const owners = foreign.filter(({ metadata }) => !metadata.ownerReferences?.some(({ uid }) => uids.has(uid)));
  if (foreign.length > 0) return `it holds ${listed((owners.length > 0 ? owners : foreign).map(nameOf).sort())}`;
  return gaps.length > 0 ? `pawl cannot tell whether it holds any ${listed(gaps.sort())}` : undefined;
}
