import { safeExitMessage } from "../health/cause.js";
import { isAlive } from "../health/wait-cycle.js";
import { DEPLOYMENT, isKind, REPLICA_SET } from "../k8s/kinds.js";
import { type KubeObject, keyOf, nameOf, type OwnerReference, type Ref, refOf } from "../k8s/object.js";
import { counted, groupBy } from "../primitives/index.js";
import { type JsonObject, objectAt, objectsAt, stringAt } from "../primitives/json.js";

export function controllerOf({ metadata }: KubeObject): OwnerReference | undefined {
  return metadata.ownerReferences?.find(({ controller }) => controller);
}

/** What a person would edit to change the pod: its Deployment, another controller, or the pod itself. */
export function workloadOf(pod: KubeObject): Ref {
  const owner = controllerOf(pod);
  // A static pod's owner is its node.
  if (!owner || owner.kind === "Node") return refOf(pod);
  const { namespace, labels } = pod.metadata;
  const suffix = `-${labels?.["pod-template-hash"]}`;
  return isKind(owner, REPLICA_SET) && owner.name.endsWith(suffix)
    ? { ...DEPLOYMENT, namespace, name: owner.name.slice(0, -suffix.length) }
    : { apiVersion: owner.apiVersion, kind: owner.kind, namespace, name: owner.name };
}

export function byWorkload(pods: readonly KubeObject[]): [KubeObject, ...KubeObject[]][] {
  return [...groupBy(pods, (pod) => keyOf(workloadOf(pod))).values()];
}

/** Neither ended nor on its way out. */
export function isCurrent(pod: KubeObject): boolean {
  return isAlive(pod) && !pod.metadata.deletionTimestamp;
}

export interface ContainerRun {
  pod: KubeObject;
  name: string;
  status: JsonObject;
}

export function runsOf(pod: KubeObject): ContainerRun[] {
  return ["initContainerStatuses", "containerStatuses"]
    .flatMap((field) => objectsAt(pod, "status", field))
    .map((status) => ({ pod, name: stringAt(status, "name") ?? "", status }));
}

export function lastExitOf({ status }: ContainerRun): JsonObject | undefined {
  return objectAt(status, "state", "terminated") ?? objectAt(status, "lastState", "terminated");
}

/** Between two runs, a node serves the ended run's log as the current one. */
export function isRunning({ status }: ContainerRun): boolean {
  return objectAt(status, "state", "running") !== undefined;
}

/** `pod/web-1`, or `pod/web-1 (and 2 more pods)`. */
export function podsText([first, ...others]: readonly [KubeObject, ...KubeObject[]]): string {
  return `${nameOf(first)}${others.length > 0 ? ` (and ${counted(others.length, "more pod")})` : ""}`;
}

/** What a container says as it ends may be the tail of its log, and so hold a secret. The runtime's words stay. */
export function withoutLastWords(pod: KubeObject): KubeObject {
  const silenced = (state: JsonObject | undefined): JsonObject | undefined => {
    const exit = objectAt(state, "terminated");
    return exit ? { terminated: { ...exit, message: safeExitMessage(exit) } } : state;
  };
  const statuses = (field: string): JsonObject[] =>
    objectsAt(pod, "status", field).map((status) => ({
      ...status,
      state: silenced(objectAt(status, "state")),
      lastState: silenced(objectAt(status, "lastState")),
    }));
  const status = {
    ...objectAt(pod, "status"),
    initContainerStatuses: statuses("initContainerStatuses"),
    containerStatuses: statuses("containerStatuses"),
  };
  return { ...pod, status };
}
