import { conditionOf } from "../k8s/conditions.js";
import { isKind, LEASE, POD } from "../k8s/kinds.js";
import { selectorMatches } from "../k8s/label-selector.js";
import { type KubeObject, nameOf } from "../k8s/object.js";
import { booleanAt, type JsonObject, numberAt, objectAt, objectsAt, stringAt, stringsAt } from "../primitives/json.js";
import { eventsAbout } from "./cause.js";
import { isReady, phaseOf } from "./pod.js";

const REVISION_ANNOTATION = "deployment.kubernetes.io/revision";
const LEGACY_LOCK_ANNOTATION = "control-plane.alpha.kubernetes.io/leader";

/** A probe may allow a few seconds only. Most healthy operators hold a Lease, so that is the weaker evidence. */
const LEAST_WAIT_MS = { forLife: 10_000, lease: 20_000, placement: 10_000 };

/** A Deployment's pods, by whether they are of its current template. */
export interface Generations {
  newSet: KubeObject | undefined;
  oldSets: KubeObject[];
  newPods: KubeObject[];
  oldPods: KubeObject[];
}

function isOwnedBy({ metadata }: KubeObject, owner: KubeObject | undefined): boolean {
  return metadata.ownerReferences?.some(({ uid }) => uid === owner?.metadata.uid) ?? false;
}

export function revisionOf({ metadata }: KubeObject): number {
  return Number(metadata.annotations?.[REVISION_ANNOTATION] ?? 0);
}

export function isAlive(pod: KubeObject): boolean {
  return phaseOf(pod) !== "Succeeded" && phaseOf(pod) !== "Failed";
}

/** `replicaSets` and `pods` may hold others' too. */
export function generationsOf(
  deployment: KubeObject,
  replicaSets: readonly KubeObject[],
  pods: readonly KubeObject[],
): Generations {
  const [newSet, ...oldSets] = replicaSets
    .filter((set) => isOwnedBy(set, deployment))
    .sort((a, b) => revisionOf(b) - revisionOf(a));
  const alive = pods.filter(isAlive);
  return {
    newSet,
    oldSets,
    newPods: alive.filter((pod) => isOwnedBy(pod, newSet) && !pod.metadata.deletionTimestamp),
    oldPods: alive.filter((pod) => oldSets.some((set) => isOwnedBy(pod, set))),
  };
}

function allowanceOfProbe(probe: JsonObject | undefined): number {
  if (!probe) return 0;
  const rounds = Math.max(numberAt(probe, "failureThreshold") ?? 3, numberAt(probe, "successThreshold") ?? 1);
  return ((numberAt(probe, "initialDelaySeconds") ?? 0) + rounds * (numberAt(probe, "periodSeconds") ?? 10)) * 1000;
}

/** How long the pod's own probes say that it may take to become ready. */
export function allowanceOf(pod: KubeObject): number {
  const allowances = objectsAt(pod, "spec", "containers").map(
    (container) =>
      allowanceOfProbe(objectAt(container, "startupProbe")) + allowanceOfProbe(objectAt(container, "readinessProbe")),
  );
  return Math.max(0, ...allowances);
}

/** Since when the pod has run without being ready. Undefined unless every container is in its first run. */
export function unreadySince(pod: KubeObject): number | undefined {
  const statuses = objectsAt(pod, "status", "containerStatuses");
  const starts = statuses.map((status) => Date.parse(stringAt(status, "state", "running", "startedAt") ?? ""));
  const runsCleanly =
    starts.length > 0 && !starts.some(Number.isNaN) && statuses.every((status) => !numberAt(status, "restartCount"));
  const failsProbe = statuses.some((status) => status.ready !== true);
  return phaseOf(pod) === "Running" && runsCleanly && failsProbe && !isReady(pod) ? Math.max(...starts) : undefined;
}

function legacyHolderOf({ metadata }: KubeObject): string | undefined {
  return /"holderIdentity":\s*"([^"]*)"/.exec(metadata.annotations?.[LEGACY_LOCK_ANNOTATION] ?? "")?.[1];
}

/** The name in a Lease, or in a ConfigMap that serves as one, up to the suffix that client-go's users add. */
export function leaseHolderOf(lock: KubeObject): string | undefined {
  return (
    (isKind(lock, LEASE) ? stringAt(lock, "spec", "holderIdentity") : legacyHolderOf(lock))?.split("_")[0] || undefined
  );
}

/** Whether the object is a lock that lasts as long as the pod that owns it. */
export function isHeldForLife(lock: KubeObject, pod: KubeObject): boolean {
  const [owner, ...others] = lock.metadata.ownerReferences ?? [];
  const isEmpty = Object.keys({ ...objectAt(lock, "data"), ...objectAt(lock, "binaryData") }).length === 0;
  return owner !== undefined && others.length === 0 && isKind(owner, POD) && owner.uid === pod.metadata.uid && isEmpty;
}

function holdsLease(lock: KubeObject, { metadata: { name } }: KubeObject): boolean {
  const holder = leaseHolderOf(lock) ?? "";
  return holder.startsWith(name) && !/[a-z0-9]/.test(holder.charAt(name.length));
}

/** The old pod stays until the new one is ready, and the new one cannot be until the old one has gone. */
export interface WaitCycle {
  newPod: KubeObject;
  oldPod: KubeObject;
  /** Absent where the old pod leaves the new one no node, or no volume. */
  lock?: KubeObject;
  /** A clause that names all three. */
  cause: string;
}

export interface Scene extends Pick<Generations, "newPods" | "oldPods"> {
  /** Leases, and whole ConfigMaps. They may hold others than locks. */
  locks: readonly KubeObject[];
  /** Those of the new pods that `mayAwaitVolume` picks. They may hold others. */
  events?: readonly KubeObject[];
  /** By the cluster's clock, in milliseconds. */
  now: number;
}

function lockCycle(newPod: KubeObject, oldPod: KubeObject, { locks, now }: Scene): WaitCycle | undefined {
  const since = unreadySince(newPod);
  const nearby = locks.filter(({ metadata }) => metadata.namespace === oldPod.metadata.namespace);
  const forLife = nearby.find((candidate) => isHeldForLife(candidate, oldPod));
  const lock = forLife ?? nearby.find((candidate) => holdsLease(candidate, oldPod));
  if (!lock || since === undefined) return undefined;
  if (now - since <= Math.max(allowanceOf(newPod), forLife ? LEAST_WAIT_MS.forLife : LEAST_WAIT_MS.lease))
    return undefined;
  const cause = `${nameOf(newPod)} runs but stays unready, while the old ${nameOf(oldPod)} holds the lock ${nameOf(lock)}${forLife ? " for life" : ""}`;
  return { newPod, oldPod, lock, cause };
}

function hostPortsOf(pod: KubeObject): string[] {
  const field = booleanAt(pod, "spec", "hostNetwork") ? "containerPort" : "hostPort";
  const ports = objectsAt(pod, "spec", "containers").flatMap((container) => objectsAt(container, "ports"));
  return ports.flatMap((port) =>
    numberAt(port, field) ? `${numberAt(port, field)}/${stringAt(port, "protocol") ?? "TCP"}` : [],
  );
}

function repels(pod: KubeObject, other: KubeObject): boolean {
  return objectsAt(pod, "spec", "affinity", "podAntiAffinity", "requiredDuringSchedulingIgnoredDuringExecution").some(
    (term) => {
      const namespaces = stringsAt(term, "namespaces");
      const reaches =
        term.namespaceSelector !== undefined ||
        namespaces.length === 0 ||
        namespaces.includes(other.metadata.namespace ?? "");
      return reaches && term.labelSelector != null && selectorMatches(term.labelSelector, other.metadata.labels);
    },
  );
}

function claimsOf(pod: KubeObject): string[] {
  return objectsAt(pod, "spec", "volumes").flatMap(
    (volume) => stringAt(volume, "persistentVolumeClaim", "claimName") ?? [],
  );
}

/** The scheduler's complaint counts only if this old pod is a cause of it. */
function obstacleIn(complaint: string, newPod: KubeObject, oldPod: KubeObject): string | undefined {
  const port = hostPortsOf(newPod).find((candidate) => hostPortsOf(oldPod).includes(candidate));
  if (port && complaint.includes("free ports")) return `holds the host port ${port}`;
  if (complaint.includes("anti-affinity") && (repels(newPod, oldPod) || repels(oldPod, newPod)))
    return "keeps it away by anti-affinity";
  const claim = claimsOf(newPod).find((candidate) => claimsOf(oldPod).includes(candidate));
  return claim && complaint.includes("ReadWriteOncePod") ? `holds the PVC ${claim}` : undefined;
}

function placementCycle(newPod: KubeObject, oldPod: KubeObject, { now }: Scene): WaitCycle | undefined {
  const unplaced = conditionOf(newPod, "PodScheduled", "False");
  const hasWaited = now - Date.parse(newPod.metadata.creationTimestamp ?? "") > LEAST_WAIT_MS.placement;
  const obstacle =
    unplaced && hasWaited && stringAt(oldPod, "spec", "nodeName") && obstacleIn(unplaced.message, newPod, oldPod);
  return obstacle
    ? { newPod, oldPod, cause: `${nameOf(newPod)} finds no node, since the old ${nameOf(oldPod)} ${obstacle}` }
    : undefined;
}

/** Whether a pod has a node, but has not started there, while an old pod on another node has one of its PVCs. */
export function mayAwaitVolume(newPod: KubeObject, oldPod: KubeObject): boolean {
  const [node, other] = [newPod, oldPod].map((pod) => stringAt(pod, "spec", "nodeName"));
  const shares = claimsOf(newPod).some((claim) => claimsOf(oldPod).includes(claim));
  return shares && phaseOf(newPod) === "Pending" && node !== undefined && other !== undefined && node !== other;
}

function attachmentCycle(newPod: KubeObject, oldPod: KubeObject, { events = [] }: Scene): WaitCycle | undefined {
  const refusal = eventsAbout(newPod, events).find(({ message }) => message.includes("Multi-Attach"));
  // The controller names the pods that hold the volume, if they are in this namespace.
  const holders = /used by pod\(s\) (.*)/.exec(refusal?.message ?? "")?.[1]?.split(/[, ]+/);
  if (!refusal || !mayAwaitVolume(newPod, oldPod) || holders?.includes(oldPod.metadata.name) === false)
    return undefined;
  return {
    newPod,
    oldPod,
    cause: `${nameOf(newPod)} cannot attach its volume, since the old ${nameOf(oldPod)} holds it on another node`,
  };
}

/** The cycle that holds a rollout up, if the evidence shows one. A new pod that is ready, or that crashes, shows none. */
export function waitCycleIn(scene: Scene): WaitCycle | undefined {
  const { newPods, oldPods } = scene;
  const hasCrashed = (pod: KubeObject): boolean =>
    objectsAt(pod, "status", "containerStatuses").some((status) => numberAt(status, "restartCount"));
  if (newPods.some(isReady) || newPods.some(hasCrashed)) return undefined;
  const staying = oldPods.filter(({ metadata }) => !metadata.deletionTimestamp);
  return newPods.flatMap((newPod) =>
    staying.flatMap(
      (oldPod) =>
        lockCycle(newPod, oldPod, scene) ??
        placementCycle(newPod, oldPod, scene) ??
        attachmentCycle(newPod, oldPod, scene) ??
        [],
    ),
  )[0];
}
