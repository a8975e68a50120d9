import { conditionOf } from "../../k8s/conditions.js";
import * as kinds from "../../k8s/kinds.js";
import { type KubeObject, keyOf, type ObjectKey, refOf, type TypeRef } from "../../k8s/object.js";
import { isWorkload, podSpecOf } from "../../k8s/workload.js";
import { objectsAt, stringAt } from "../../primitives/json.js";
import { belongsTo } from "../ownership/labels.js";
import type { Cascade } from "./cascade.js";
import type { Changes, EffectOf, Related } from "./effect.js";
import { type Claims, claimsMadeBy, claimsOf, claimTemplatesOf } from "./volumes.js";

const { PVC, STORAGE_CLASS, VOLUME, isKind } = kinds;

export const WORKLOAD_KINDS = [
  kinds.DEPLOYMENT,
  kinds.STATEFUL_SET,
  kinds.DAEMON_SET,
  kinds.CRON_JOB,
  kinds.JOB,
  kinds.REPLICA_SET,
  kinds.POD,
];

/** A kind that other objects refer to by name, and cannot work without. */
interface Usage {
  type: TypeRef;
  userKinds: readonly TypeRef[];
  namesIn: (user: KubeObject) => (string | undefined)[];
}

const USAGES: readonly Usage[] = [
  {
    type: kinds.CSI_DRIVER,
    userKinds: [VOLUME, STORAGE_CLASS, ...WORKLOAD_KINDS],
    namesIn: (user) => [
      stringAt(user, "spec", "csi", "driver"),
      stringAt(user, "provisioner"),
      ...objectsAt(podSpecOf(user), "volumes").map((volume) => stringAt(volume, "csi", "driver")),
    ],
  },
  {
    type: STORAGE_CLASS,
    userKinds: [PVC, VOLUME, kinds.STATEFUL_SET],
    namesIn: (user) => [user, ...claimTemplatesOf(user)].map((each) => stringAt(each, "spec", "storageClassName")),
  },
  {
    type: kinds.RUNTIME_CLASS,
    userKinds: WORKLOAD_KINDS,
    namesIn: (user) => [stringAt(podSpecOf(user), "runtimeClassName")],
  },
  {
    type: kinds.PRIORITY_CLASS,
    userKinds: WORKLOAD_KINDS,
    namesIn: (user) => [stringAt(podSpecOf(user), "priorityClassName")],
  },
  {
    type: kinds.INGRESS_CLASS,
    userKinds: [kinds.INGRESS],
    namesIn: (user) => [
      stringAt(user, "spec", "ingressClassName") ?? user.metadata.annotations?.["kubernetes.io/ingress.class"],
    ],
  },
  { type: PVC, userKinds: WORKLOAD_KINDS, namesIn: (user) => claimsOf(user).map(({ name }) => name) },
];

/** The kinds whose objects may use this one. */
export function userKindsOf(used: TypeRef): readonly TypeRef[] {
  return USAGES.find(({ type }) => isKind(used, type))?.userKinds ?? [];
}

/** A pod is checked by the workload that made it, and one that has ended needs nothing. */
function speaksForItself(user: KubeObject): boolean {
  if (user.metadata.deletionTimestamp) return false;
  if (!isWorkload(user)) return true;
  const hasEnded =
    ["Succeeded", "Failed"].includes(stringAt(user, "status", "phase") ?? "") ||
    ["Complete", "Failed"].some((type) => conditionOf(user, type, "True"));
  return !hasEnded && !user.metadata.ownerReferences?.some((owner) => owner.controller && isWorkload(owner));
}

export function uses(user: KubeObject, used: KubeObject): boolean {
  const { name, namespace } = used.metadata;
  const usage = USAGES.find(({ type }) => isKind(used, type));
  if (!usage || !isKind(user, ...usage.userKinds) || (namespace && namespace !== user.metadata.namespace)) return false;
  return speaksForItself(user) && usage.namesIn(user).includes(name);
}

function boundClaimOf(volume: KubeObject): ObjectKey | undefined {
  const [namespace, name] = ["namespace", "name"].map((field) => stringAt(volume, "spec", "claimRef", field));
  return isKind(volume, VOLUME) && name ? keyOf({ ...PVC, namespace, name }) : undefined;
}

/** What goes while objects that are not the release's still use it. */
export function* usages(
  { id, deleted, wanted }: Changes,
  related: Related,
  known: Claims,
  cascade: Cascade,
): Iterable<EffectOf<"in-use">> {
  const returning = new Set(wanted.map(keyOf));
  const going = deleted.filter((object) => userKindsOf(object).length > 0 && !returning.has(keyOf(object)));
  if (going.length === 0) return;
  const isOwn = (object: KubeObject): boolean => belongsTo(object, id) || cascade.takes(object);
  const own = [...deleted, ...wanted, ...related.objects.filter(isOwn)];
  const ownKeys = new Set([...own, ...own.flatMap((object) => claimsMadeBy(object, known.all))].map(keyOf));
  const others = related.objects.filter(
    (object) => !ownKeys.has(boundClaimOf(object) ?? keyOf(object)) && !ownKeys.has(keyOf(object)),
  );
  for (const object of going) {
    const users = new Map(others.filter((user) => uses(user, object)).map((user) => [keyOf(user), user]));
    // A PVC stands for the volume that is bound to it.
    const named = [...users.values()].filter((user) => !users.has(boundClaimOf(user) as ObjectKey));
    if (named.length > 0) yield { type: "in-use", object, users: named.map(refOf) };
  }
}
