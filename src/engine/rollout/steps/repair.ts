import { statusCount } from "../../../core/health/health.js";
import { healthOf } from "../../../core/health/health-of.js";
import { conditionOf } from "../../../core/k8s/conditions.js";
import { isKind, JOB } from "../../../core/k8s/kinds.js";
import { formatSelector } from "../../../core/k8s/label-selector.js";
import { type KubeObject, keyOf, type Ref, refOf } from "../../../core/k8s/object.js";
import { replicasBeforeStop, STOPPED_ANNOTATION } from "../../../core/k8s/operators.js";
import { counted } from "../../../core/primitives/index.js";
import { type JsonObject, numberAt, stringAt } from "../../../core/primitives/json.js";
import type { Dependent, OrphanedPods, StepOf } from "../../../core/release/step.js";
import { hasStatus } from "../../../io/kube/api-error.js";
import { listAll, readLive } from "../../../io/kube/reading.js";
import { awaitHealth } from "../await-health.js";
import { detach, retainClaims } from "../claims.js";
import { deleteObject } from "../deleting.js";
import { podsOf, podsSelectedBy } from "../examination.js";
import { findDataGoingWith } from "../guard.js";
import type { Run } from "../run.js";
import { Pending } from "../waits.js";
import { saveIfIrreplaceable } from "./saving.js";

const REVISION = { apiVersion: "apps/v1", kind: "ControllerRevision" };

/** A Job that is at work may be halfway through a migration. One that is stuck is not waited for. */
export async function awaitIdle(run: Run, job: Ref): Promise<void> {
  await run.waits.until(job, async () => {
    const live = await readLive(run, job);
    if (!live || healthOf(live).state !== "waiting") return undefined;
    // The Job's verdict comes a moment after its last pod has ended.
    const isAtWork =
      statusCount(live, "ready") > 0 ||
      conditionOf(live, "FailureTarget", "True") !== undefined ||
      (await podsOf(run, live)).some((pod) => conditionOf(pod, "Ready", "True"));
    return isAtWork ? new Pending("its old run has to finish before it is deleted") : undefined;
  });
}

/** Once a StatefulSet has let go of them, its pods and revisions have no owner. */
async function deleteOrphans(run: Run, set: Ref, { selector }: OrphanedPods): Promise<void> {
  const { namespace, name } = set;
  const isOrphan = ({ metadata }: KubeObject): boolean =>
    !metadata.ownerReferences?.length && metadata.name.slice(0, metadata.name.lastIndexOf("-")) === name;
  const deleteAmong = (objects: KubeObject[]): Promise<unknown> =>
    Promise.all(objects.filter(isOrphan).map((orphan) => deleteObject(run, orphan, { propagation: "Background" })));
  await deleteAmong(await podsSelectedBy(run, namespace, selector));
  try {
    const options = { labelSelector: formatSelector(selector), metadataOnly: true };
    await deleteAmong(await listAll(run, { ...REVISION, namespace }, options));
  } catch (error) {
    // They do no harm, and a namespace's admin may only read them.
    if (!hasStatus(error, 403)) throw error;
    run.cannotVerify(set, "its old ControllerRevisions stay, since you may not delete them");
  }
}

/** Ends only when the old pods are gone, so that two versions never run at once. */
export async function remove(run: Run, { object, uid, dependents, pods }: StepOf<"remove">): Promise<void> {
  if (isKind(object, JOB)) await awaitIdle(run, object);
  const live = await readLive(run, object);
  if (live && live.metadata.uid !== uid) return;
  if (live) await retainClaims(run, live);
  // Data may be younger than the plan.
  const { lost = [], detachable = [] } = live ? await findDataGoingWith(run, live) : {};
  for (const dependent of [...dependents, ...lost.map(refOf), ...detachable])
    await detach(run, dependent, (owner) => owner.uid === uid);
  if (live) await saveIfIrreplaceable(run, live);
  await deleteObject(run, live, { propagation: pods && "Orphan" });
  run.cache.touch(object);
  run.cache.inventory.set(keyOf(object), { ref: object });
  if (pods && !pods.stay) await deleteOrphans(run, object, pods);
}

export async function reattach(run: Run, { object, dependents }: StepOf<"reattach">): Promise<void> {
  const uid = (await readLive(run, object, { metadataOnly: true }))?.metadata.uid;
  if (uid === undefined) return;
  const owner = { apiVersion: object.apiVersion, kind: object.kind, name: object.name, uid };
  const attach = ({ controller, blockOwnerDeletion, ...dependent }: Dependent): Promise<unknown> =>
    run.amend(dependent, ({ metadata: { ownerReferences: others = [] } }) => {
      if (others.some((other) => other.uid === uid)) return undefined;
      // The server allows one controller, and another may have taken the object meanwhile.
      const terms = {
        controller: others.some((other) => other.controller) ? undefined : controller,
        blockOwnerDeletion,
      };
      return { metadata: { ownerReferences: [...others, { ...owner, ...terms }] } };
    });
  await Promise.all(
    dependents.map((dependent) =>
      attach(dependent).catch((error: unknown) => {
        // Some clusters let only those who may update the owner's finalizers set this.
        if (!hasStatus(error, 403) || !dependent.blockOwnerDeletion) throw error;
        run.cannotVerify(refOf(dependent), "it no longer blocks its owner's deletion, since you may not set that");
        return attach({ ...dependent, blockOwnerDeletion: undefined });
      }),
    ),
  );
}

function stoppingPatch(live: KubeObject): JsonObject | undefined {
  const replicas = numberAt(live, "spec", "replicas") ?? 1;
  const annotations = { [STOPPED_ANNOTATION]: String(replicas) };
  return replicas === 0 ? undefined : { metadata: { annotations }, spec: { replicas: 0 } };
}

export async function stop(run: Run, { object }: { object: Ref }): Promise<void> {
  run.cache.touch(object);
  await run.waits.until(object, async () => {
    const live = await run.amend(object, stoppingPatch);
    if (!live) return undefined;
    const running = (await podsOf(run, live)).filter(
      (pod) => !["Succeeded", "Failed"].includes(stringAt(pod, "status", "phase") ?? ""),
    );
    const isAtRest = running.length === 0 && healthOf(live).state === "healthy";
    return isAtRest ? undefined : new Pending(`${counted(running.length, "pod")} still stopping`);
  });
}

export async function start(run: Run, { object, replicas }: StepOf<"start">): Promise<void> {
  const planned = run.plan.objects.find((candidate) => keyOf(candidate.object) === keyOf(object));
  const live = await run.amend(object, (current) =>
    replicasBeforeStop(current) === undefined
      ? undefined
      : { metadata: { annotations: { [STOPPED_ANNOTATION]: null } }, spec: { replicas } },
  );
  if (planned && live) await awaitHealth(run, planned, live, true);
}
