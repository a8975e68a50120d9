import { isKind, REPLICA_SET } from "../../../core/k8s/kinds.js";
import { type KubeObject, refOf } from "../../../core/k8s/object.js";
import { withoutValueAt, withValueAt } from "../../../core/primitives/index.js";
import { numberAt, objectAt } from "../../../core/primitives/json.js";
import type { PlannedObject } from "../../../core/release/step.js";
import { readLive } from "../../../io/kube/reading.js";
import { examine } from "../examination.js";
import type { Run } from "../run.js";
import { Pending } from "../waits.js";
import { writeObject } from "../writing.js";
import type { Succession } from "./scene.js";

/** On what pawl has stopped: the count that it had, and the ReplicaSet that it made way for. */
const MARK = "pawl.dev/handed-over";
const RETURN_WITHIN_MS = 60_000;

export function markedIn({
  predecessors,
  newSet,
}: Succession): { controller: KubeObject; replicas: number } | undefined {
  for (const { controller } of predecessors) {
    const [replicas, successor] = controller.metadata.annotations?.[MARK]?.split(" ") ?? [];
    if (successor !== undefined && successor === newSet?.metadata.name)
      return { controller, replicas: Number(replicas) };
  }
  return undefined;
}

function scale(run: Run, controller: KubeObject, replicas: number): Promise<unknown> {
  return run.amend(refOf(controller), (live) =>
    numberAt(live, "spec", "replicas") === replicas ? undefined : { spec: { replicas } },
  );
}

export async function clearMark(run: Run, controller: KubeObject): Promise<void> {
  await run.amend(refOf(controller), () => ({ metadata: { annotations: { [MARK]: null } } }));
}

/**
 * Scales the old version to nothing. A deleted pod would be replaced by one that wins the lock again, and a deleted
 * lock would let two leaders run. Other old ReplicaSets go first, since their pods would be next in line.
 */
export async function stopPredecessor(
  run: Run,
  { predecessors, newSet }: Succession,
  holder: KubeObject,
): Promise<void> {
  const own = predecessors.find(({ pods }) => pods.includes(holder))?.controller;
  if (!own) return;
  for (const { controller } of predecessors)
    if (controller !== own && isKind(controller, REPLICA_SET)) await scale(run, controller, 0);
  await run.amend(refOf(own), (live) => ({
    metadata: { annotations: { [MARK]: `${numberAt(live, "spec", "replicas") || 1} ${newSet?.metadata.name}` } },
    spec: { replicas: 0 },
  }));
}

/** Only a Deployment's template decides which ReplicaSet stays up, so the old one's is put back. */
async function restoreTemplate(run: Run, planned: PlannedObject, oldSet: KubeObject): Promise<void> {
  const template = withoutValueAt(objectAt(oldSet, "spec", "template"), ["metadata", "labels", "pod-template-hash"]);
  const object = withValueAt(planned.object, ["spec", "template"], template);
  await writeObject(run, { ...planned, object }, await readLive(run, refOf(object)));
}

/** Undoes a handover. Gives a clause that says how that went; undefined if there is none to undo. */
export async function bringBack(run: Run, planned: PlannedObject, succession: Succession): Promise<string | undefined> {
  const marked = markedIn(succession);
  const { newSet } = succession;
  if (!marked || !newSet) return undefined;
  const { controller, replicas } = marked;
  const isSameDeployment = isKind(controller, REPLICA_SET);
  if (isSameDeployment) {
    await restoreTemplate(run, planned, controller);
  } else {
    await scale(run, planned.object, 0);
    await scale(run, controller, replicas);
  }
  const returning = refOf(isSameDeployment ? planned.object : controller);
  const outcome = await run.waits.until(returning, async (waitedMs) => {
    // The failed pod now has the lock or the node, and the controller would keep it until the old one is ready.
    if (isSameDeployment) await scale(run, newSet, 0);
    const live = await readLive(run, returning);
    const health = live && (await examine(run, live, { seeksCause: true, baseline: live })).health;
    if (health?.state === "healthy") return "the old version runs again";
    const reason = health?.reason ?? "it is gone";
    if (waitedMs > RETURN_WITHIN_MS) return `the old version was started again, and is not yet healthy (${reason})`;
    return new Pending(`the new version failed, and the old one is coming back: ${reason}`);
  });
  await clearMark(run, controller);
  return outcome;
}
