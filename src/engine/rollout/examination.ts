import type { Evidence, Health } from "../../core/health/health.js";
import { healthOf } from "../../core/health/health-of.js";
import { API_SERVICE, CRON_JOB, EVENT, isKind, JOB, POD, PVC, SERVICE } from "../../core/k8s/kinds.js";
import { formatSelector } from "../../core/k8s/label-selector.js";
import type { KubeObject } from "../../core/k8s/object.js";
import { isWorkload } from "../../core/k8s/workload.js";
import { objectAt, stringAt, stringMapAt } from "../../core/primitives/json.js";
import { listAll, type Reader, unlessForbidden } from "../../io/kube/reading.js";

export function hasPods(object: KubeObject): boolean {
  return isWorkload(object) && !isKind(object, POD, CRON_JOB);
}

export async function podsSelectedBy(
  reader: Reader,
  namespace: string | undefined,
  selector: unknown,
): Promise<KubeObject[]> {
  const labelSelector = formatSelector(selector);
  if (labelSelector === "") return [];
  return listAll(reader, { ...POD, namespace }, { labelSelector });
}

/** Empty for a caller who may not list pods, who then has only the workload's own status to go by. */
export async function podsOf(reader: Reader, workload: KubeObject): Promise<KubeObject[]> {
  if (!hasPods(workload)) return [];
  const selector = objectAt(workload, "spec", "selector");
  const isPlain = workload.kind === "ReplicationController";
  const pods = podsSelectedBy(
    reader,
    workload.metadata.namespace,
    isPlain ? { matchLabels: stringMapAt(selector) } : selector,
  );
  return (await pods.catch(unlessForbidden)) ?? [];
}

/** The newest pods are the likeliest to explain a wait. */
const PODS_ASKED_ABOUT = 2;

export async function readEventsAbout(
  reader: Reader,
  object: KubeObject,
  pods: readonly KubeObject[],
): Promise<KubeObject[]> {
  const { namespace } = object.metadata;
  if (namespace === undefined) return [];
  const age = (pod: KubeObject): string => pod.metadata.creationTimestamp ?? "";
  const newest = pods.toSorted((a, b) => age(b).localeCompare(age(a))).slice(0, PODS_ASKED_ABOUT);
  const lists = [object, ...newest].map(({ metadata: { uid } }) =>
    listAll(reader, { ...EVENT, namespace }, { fieldSelector: `involvedObject.uid=${uid}` }).catch(unlessForbidden),
  );
  return (await Promise.all(lists)).flatMap((events) => events ?? []);
}

/** Whether the object can be healthy only where real processes run. */
export function needsRealProcess(object: KubeObject): boolean {
  if (isKind(object, API_SERVICE)) return objectAt(object, "spec", "service") !== undefined;
  return isKind(object, SERVICE) && stringAt(object, "spec", "type") === "LoadBalancer";
}

export interface Examination {
  health: Health;
  /** The object's own status looks fine, so no change of it will announce the end of the wait. */
  hingesOnPods: boolean;
}

/** An object's health, with as little read as will settle it. `seeksCause` also reads what explains a wait. */
export async function examine(
  reader: Reader,
  object: KubeObject,
  { seeksCause, baseline }: { seeksCause: boolean } & Pick<Evidence, "baseline">,
): Promise<Examination> {
  const alone = healthOf(object, { baseline });
  const looksWell = alone.state === "healthy";
  const mayHaveOldPods = hasPods(object) && !isKind(object, JOB) && (object.metadata.generation ?? 1) > 1;
  const isUnexplained = alone.state === "failed" || (alone.state === "waiting" && (seeksCause || isKind(object, PVC)));
  if (!(looksWell ? mayHaveOldPods : isUnexplained)) return { health: alone, hingesOnPods: false };
  const pods = await podsOf(reader, object);
  const events = looksWell ? [] : await readEventsAbout(reader, object, pods);
  return { health: healthOf(object, { pods, events, baseline }), hingesOnPods: looksWell };
}
