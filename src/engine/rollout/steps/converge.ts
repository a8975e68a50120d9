import { healthOf } from "../../../core/health/health-of.js";
import { isMigration, isRepeatable, migrationOccasion, runsOnce, withoutExpiry } from "../../../core/k8s/jobs.js";
import { CRD, isKind } from "../../../core/k8s/kinds.js";
import { type KubeObject, keyOf, refOf, withMetadata } from "../../../core/k8s/object.js";
import { listAt, objectAt } from "../../../core/primitives/json.js";
import { belongsTo } from "../../../core/release/ownership/labels.js";
import { withoutFieldHeld } from "../../../core/release/ownership/managed-fields.js";
import { isRecreatedHook } from "../../../core/release/retention.js";
import type { PlannedObject, StepOf } from "../../../core/release/step.js";
import { hasStatus } from "../../../io/kube/api-error.js";
import { readLive } from "../../../io/kube/reading.js";
import { awaitHealth } from "../await-health.js";
import { deleteObject } from "../deleting.js";
import { spareData } from "../guard.js";
import { type Run, StepFailure } from "../run.js";
import { writeObject } from "../writing.js";
import { awaitIdle } from "./repair.js";
import { saveIfIrreplaceable } from "./saving.js";

const HOOK_RUN_ANNOTATION = "pawl.dev/hook-run";

async function currentOf(
  run: Run,
  { object }: StepOf<"create" | "update" | "unchanged" | "trim" | "widen">,
): Promise<KubeObject | undefined> {
  const recalled = run.cache.recall(object);
  return recalled ? recalled.live : readLive(run, object);
}

/** Work that has failed once may have done half of its changes, so it takes somebody's word to run it again. */
function runsAgain(run: Run, live: KubeObject | undefined): boolean {
  if (!live || !runsOnce(live) || !belongsTo(live, run.id) || healthOf(live).state !== "failed") return false;
  return run.settings.rerunFailed === true || isRepeatable(live);
}

async function writeAndAwait(
  run: Run,
  planned: PlannedObject,
  sent: KubeObject,
  live: KubeObject | undefined,
  onWritten?: () => void,
): Promise<void> {
  const leave = isKind(sent, CRD) ? run.definitions.expect(keyOf(sent)) : undefined;
  try {
    const result = await writeObject(run, { ...planned, object: sent }, live);
    onWritten?.();
    if (planned.slot?.createOnly) return;
    run.cache.matches(planned, result);
    await awaitHealth(run, planned, result, result.metadata.generation !== live?.metadata.generation);
  } finally {
    leave?.();
  }
}

/** A StatefulSet that began with one replica would delete the other pods, so the count is there from the start. */
async function createAtScale(run: Run, planned: PlannedObject, replicas: number): Promise<KubeObject | undefined> {
  const ref = refOf(planned.object);
  const object = { ...planned.object, spec: { ...objectAt(planned.object, "spec"), replicas } };
  if (!(await readLive(run, ref))) await writeObject(run, { ...planned, object }, undefined);
  return run.amend(ref, ({ metadata: { managedFields = [] } }) => ({
    metadata: { managedFields: withoutFieldHeld(managedFields, ["spec", "replicas"]) },
  }));
}

/** Brings an object to its manifest, if it is not there yet, and awaits its health. */
export async function converge(
  run: Run,
  step: StepOf<"create" | "update" | "unchanged" | "trim">,
  onWritten: () => void,
): Promise<void> {
  const planned = run.planned(step.index);
  if (step.action !== "trim" && step.replicas !== undefined)
    return writeAndAwait(run, planned, planned.object, await createAtScale(run, planned, step.replicas), onWritten);
  const recalled = run.cache.recall(step.object);
  const live = await currentOf(run, step);
  if (runsAgain(run, live) && !planned.slot?.createOnly) {
    await deleteObject(run, live);
    return writeAndAwait(run, planned, withoutExpiry(planned.object), undefined, onWritten);
  }
  if (!live || !recalled?.isUpToDate) {
    const expiresLater = step.action !== "unchanged";
    return writeAndAwait(run, planned, expiresLater ? withoutExpiry(planned.object) : planned.object, live, onWritten);
  }
  onWritten();
  if (planned.slot?.createOnly) return;
  run.cache.matches(planned, live);
  const unknown = run.cache.inventory.get(keyOf(live))?.verified?.unknown;
  if (!recalled.isVerified) await awaitHealth(run, planned, live, false);
  else run.noteHealth(step.object, unknown);
}

export async function widen(run: Run, step: StepOf<"widen">): Promise<void> {
  const planned = run.planned(step.index);
  const object = { ...planned.object, [step.field]: [...listAt(planned.object, step.field), ...step.retained] };
  const live = await currentOf(run, step);
  try {
    await writeObject(run, { ...planned, object }, live);
  } catch (error) {
    // RBAC lets nobody write a grant that they do not hold, not even one that is there already.
    if (!hasStatus(error, 403)) throw error;
    await writeObject(run, planned, live);
    run.cannotVerify(step.object, "the old version lost its permissions early, since you may not grant them");
  }
}

/** False if the last run's object is not the release's to delete. */
async function prepareToReplaceHook(run: Run, live: KubeObject): Promise<boolean> {
  const isListed = live.metadata.uid === run.cache.inventory.get(keyOf(live))?.uid;
  if (!belongsTo(live, run.id) && !isListed) return false;
  if (live.metadata.deletionTimestamp) return true;
  const why = await spareData(run, live);
  if (why) throw new StepFailure(`the hook cannot run again, since ${why}`);
  await saveIfIrreplaceable(run, live);
  return true;
}

/** A hook is marked with the occasion of its run, so that a resumed revision awaits it and does not run it twice. */
export async function runHook(run: Run, step: StepOf<"run-hook">): Promise<void> {
  const planned = run.planned(step.index);
  const { revision, startedAt, version } = run.revision;
  const isOncePerVersion = isMigration(planned.object) && run.revision.operation !== "uninstall";
  const occasion = isOncePerVersion
    ? migrationOccasion(planned.object, step.phase, version)
    : `${step.phase} ${revision} ${startedAt}`;
  if (run.cache.inventory.get(keyOf(step.object))?.ran === occasion) return;
  let live = await readLive(run, step.object);
  const isStale = live?.metadata.annotations?.[HOOK_RUN_ANNOTATION] !== occasion && isRecreatedHook(planned.object);
  if (live && isStale && isOncePerVersion) await awaitIdle(run, step.object);
  const mayGo = (current: KubeObject): Promise<boolean> => prepareToReplaceHook(run, current);
  if (!planned.shared && (isStale || runsAgain(run, live)) && (await deleteObject(run, live, { mayGo })))
    live = undefined;
  const annotations = { ...planned.object.metadata.annotations, [HOOK_RUN_ANNOTATION]: occasion };
  await writeAndAwait(run, planned, withMetadata(withoutExpiry(planned.object), { annotations }), live);
  if (isOncePerVersion) run.cache.ran(step.object, occasion);
}

function withOccasionOf({ metadata }: KubeObject, planned: PlannedObject): PlannedObject {
  const occasion = metadata.annotations?.[HOOK_RUN_ANNOTATION];
  if (occasion === undefined) return planned;
  const annotations = { ...planned.object.metadata.annotations, [HOOK_RUN_ANNOTATION]: occasion };
  return { ...planned, object: withMetadata(planned.object, { annotations }) };
}

export async function expire(run: Run, step: StepOf<"expire">): Promise<void> {
  const planned = run.planned(step.index);
  const live = await readLive(run, step.object);
  const { ran } = run.cache.inventory.get(keyOf(step.object)) ?? {};
  const result =
    live && !live.metadata.deletionTimestamp ? await writeObject(run, withOccasionOf(live, planned), live) : undefined;
  run.cache.finished(planned, result);
  if (ran) run.cache.ran(step.object, ran);
}
