import { describeDeletion } from "../../../core/health/health-of.js";
import { crdShape } from "../../../core/k8s/crd.js";
import { hookOf } from "../../../core/k8s/hooks.js";
import { isFailedMigration, isMigration } from "../../../core/k8s/jobs.js";
import { CRD, isBuiltIn, isKind, JOB, NAMESPACE } from "../../../core/k8s/kinds.js";
import { fullNameOf, type KubeObject, keyOf, type Ref, refOf } from "../../../core/k8s/object.js";
import { counted } from "../../../core/primitives/index.js";
import { whyNotOwn } from "../../../core/release/inventory.js";
import { belongsTo, releaseOf } from "../../../core/release/ownership/labels.js";
import { holdsData, reasonToKeep } from "../../../core/release/retention.js";
import type { StepOf } from "../../../core/release/step.js";
import { INSTALLERS } from "../../../inputs/installers/index.js";
import { ApiError, hasStatus, UnknownKindError } from "../../../io/kube/api-error.js";
import { readLive, resourcesOf } from "../../../io/kube/reading.js";
import { surveyObjects } from "../../../io/kube/survey.js";
import { detach } from "../claims.js";
import { deleteObject, removeNamedFinalizers, requestDeletion } from "../deleting.js";
import { spareData } from "../guard.js";
import { reasonToKeepNamespace } from "../namespace-contents.js";
import { type Run, StepFailure } from "../run.js";
import { Pending } from "../waits.js";
import { awaitIdle } from "./repair.js";
import { saveIfIrreplaceable, saveObject } from "./saving.js";
import { handOver, withdrawMark } from "./sharing.js";
import { spareResources } from "./sparing.js";

/** The deletion's precondition fails if the CRD is no longer as it was read, and then this is asked again. */
async function reasonToKeepCrd(run: Run, seen: KubeObject): Promise<string | undefined> {
  const crd = seen.spec ? seen : await readLive(run, refOf(seen));
  if (!crd || crd.metadata.deletionTimestamp) return undefined;
  const shape = crdShape(crd);
  // A CRD that was never established has stored nothing.
  if (!(await run.cluster.discover({ signal: run.signal })).findByPlural(shape.group, shape.plural)) {
    return shape.versions.some(({ served }) => served) ? undefined : "it serves no version, so it may hold objects";
  }
  for await (const resource of resourcesOf(run, shape)) return `it still has objects, such as ${fullNameOf(resource)}`;
  return undefined;
}

/** The plan checked the cluster as it was. This asks again, at the last moment, whether anything would be lost. */
async function reasonToSpare(run: Run, live: KubeObject, withData: boolean): Promise<string | undefined> {
  if (isKind(live, CRD)) return reasonToKeepCrd(run, live);
  if (isKind(live, NAMESPACE)) return reasonToKeepNamespace(run, live.metadata.name, run.id);
  if (isFailedMigration(live) && isPruned(run, refOf(live))) return reasonToKeep(live);
  if (withData) return undefined;
  const spares = sparesResources(run, live);
  return (await spareData(run, live, spares)) ?? (spares ? spareResources(run, live) : undefined);
}

/** Whether the object left the release. A spent hook and a repair's temporary object are still in the plan. */
function isPruned({ revision, plan }: Run, ref: Ref): boolean {
  return revision.operation !== "uninstall" && !plan.objects.some(({ object }) => keyOf(object) === keyOf(ref));
}

/** An uninstall's plan detaches only the resources that there were when it was made. */
function sparesResources(run: Run, live: KubeObject): boolean {
  const keepsData = run.revision.choices.includes("keep-data") && isBuiltIn(live) && !isKind(live, CRD, NAMESPACE);
  return keepsData || isPruned(run, refOf(live));
}

/** A pruned custom resource holds what its users and its operator wrote, which no manifest brings back. */
async function saveFirst(run: Run, live: KubeObject, withData: boolean): Promise<void> {
  if (isPruned(run, refOf(live)) && !isBuiltIn(live)) await saveObject(run, refOf(live));
  else if (!withData && !holdsData(live)) await saveIfIrreplaceable(run, live);
}

/** A hook or a migration that is pruned may still be at work, from an upgrade that was given up. */
async function readOnceIdle(run: Run, ref: Ref): Promise<KubeObject | undefined> {
  const live = run.cache.recall(ref)?.live ?? (await readLive(run, ref));
  if (!live || !isKind(live, JOB) || !(hookOf(live) || isMigration(live)) || !isPruned(run, ref)) return live;
  await awaitIdle(run, ref);
  return readLive(run, ref);
}

/** Deletes one of the release's objects, provided that it still is the release's and takes no data with it unasked. */
export async function deleteOwn(
  run: Run,
  { object: ref, withData = false }: { object: Ref; withData?: boolean },
  onRequested?: () => void,
): Promise<void> {
  const { cache } = run;
  const entry = cache.inventory.get(keyOf(ref));
  let staysListed = false;
  const mayGo = async (live: KubeObject): Promise<boolean> => {
    const disowned = whyNotOwn(live, run.id, INSTALLERS) ?? (entry ? undefined : "the ledger does not list it");
    if (disowned) {
      if (!run.kept.has(keyOf(ref))) run.keep(ref, disowned);
      return false;
    }
    if (live.metadata.deletionTimestamp) return true;
    if (await handOver(run, ref, live)) return false;
    const why = await reasonToSpare(run, live, withData);
    if (why) run.keep(ref, why);
    else await saveFirst(run, live, withData);
    staysListed = why !== undefined;
    return !staysListed;
  };
  await deleteObject(run, await readOnceIdle(run, ref), { mayGo, onRequested });
  if (staysListed && entry) cache.inventory.set(keyOf(ref), { ...entry, verified: undefined, kept: true });
  else cache.gone(ref);
}

export async function unshare(run: Run, { object }: StepOf<"unshare">): Promise<void> {
  await withdrawMark(run, object);
  run.cache.gone(object);
}

export async function deleteDependent(run: Run, { object, uid }: StepOf<"delete-dependent">): Promise<void> {
  await deleteObject(run, await readLive(run, object), { mayGo: ({ metadata }) => metadata.uid === uid });
}

export function detachKept(run: Run, { object, owners }: StepOf<"detach">): Promise<void> {
  return detach(run, object, ({ uid }) => owners.includes(uid));
}

/** Does only what the garbage collector would. An operator's finalizer may have set the object free on purpose. */
export async function collect(run: Run, { object, uid }: StepOf<"collect">): Promise<void> {
  const mayGo = async ({
    metadata: { ownerReferences: owners = [], namespace, ...live },
  }: KubeObject): Promise<boolean> => {
    if (live.uid !== uid || owners.length === 0) return false;
    const found = await Promise.all(
      owners.map(({ apiVersion, kind, name }) =>
        readLive(run, { apiVersion, kind, name, namespace }, { metadataOnly: true }),
      ),
    );
    return owners.every((owner, index) => found[index]?.metadata.uid !== owner.uid);
  };
  await deleteObject(run, await readLive(run, object), { mayGo }).catch((error: unknown) => {
    if (!hasStatus(error, 403)) throw error;
    run.cannotVerify(object, "you may not delete it, so it is left to the garbage collector");
  });
}

/** The garbage collector removes the children of a deleted resource within moments, but an operator may be slow. */
const STRAY_AFTER_MS = 30_000;

/** `--keep-data` also covers what was made after the plan. A deleted resource's child is first given time to go. */
function isKeptLatecomer(run: Run, { metadata }: KubeObject, waitedMs: number): boolean {
  if (!run.revision.choices.includes("keep-data") || metadata.deletionTimestamp) return false;
  return waitedMs > STRAY_AFTER_MS || (metadata.ownerReferences ?? []).every(isBuiltIn);
}

/** False leaves the question open: the CRD may have changed since the checks read it. */
async function isPlainlyEmpty(run: Run, ref: Ref): Promise<boolean> {
  const seen = run.cache.recall(ref)?.live;
  if (!seen?.spec) return false;
  try {
    for await (const _ of resourcesOf(run, crdShape(seen))) return false;
    return true;
  } catch (error) {
    if (error instanceof ApiError || error instanceof UnknownKindError) return false;
    throw error;
  }
}

/** Ends when a CRD has no objects left, other than those that are kept and those of other releases. */
export async function emptyCrd(
  run: Run,
  { action, object }: StepOf<"delete-resources" | "await-no-resources">,
): Promise<void> {
  const crd = (await isPlainlyEmpty(run, object)) ? undefined : await readLive(run, object);
  if (!crd || !belongsTo(crd, run.id)) return;
  await run.waits.until(object, async (waitedMs) => {
    let [count, first]: [number, KubeObject | undefined] = [0, undefined];
    for await (const resource of resourcesOf(run, crdShape(crd))) {
      if (run.kept.has(keyOf(resource)) || (releaseOf(resource) && !belongsTo(resource, run.id))) continue;
      if (isKeptLatecomer(run, resource, waitedMs)) {
        run.keep(refOf(resource), "the release did not ship it");
        continue;
      }
      if (action === "delete-resources" && (await requestDeletion(run, resource)) === "gone") continue;
      await removeNamedFinalizers(run, resource, waitedMs);
      [count, first] = [count + 1, first ?? resource];
    }
    if (!first) return undefined;
    const isStray = action === "await-no-resources" && !first.metadata.deletionTimestamp;
    if (isStray && (waitedMs > STRAY_AFTER_MS || !first.metadata.ownerReferences?.length)) {
      throw new StepFailure("the release did not ship it; pass --keep-data or --delete-data", refOf(first));
    }
    const others = count > 1 ? `, and ${counted(count - 1, "other")} of its kind left` : "";
    return new Pending(`${describeDeletion(first)}${others}`, { culprit: refOf(first) });
  });
}

/** The last step of an uninstall. An operator that was still running may have made an object again. */
export async function verifyAbsence(run: Run): Promise<void> {
  const { cluster, signal } = run;
  const deleted = run.plan.steps.flatMap((step) =>
    step.action === "delete" && !run.kept.has(keyOf(step.object)) ? [step] : [],
  );
  const options = { apis: await cluster.discover({ refresh: true, signal }), signal };
  const refs = deleted.map(({ object }) => object);
  const namespaces = refs.filter((ref) => isKind(ref, NAMESPACE));
  const { found, unreadable } = await surveyObjects(cluster, namespaces, options);
  const gone = new Set(
    namespaces.flatMap((ref) => (found.has(keyOf(ref)) || unreadable.has(keyOf(ref)) ? [] : ref.name)),
  );
  const others = refs.filter((ref) => !isKind(ref, NAMESPACE) && !gone.has(ref.namespace ?? ""));
  await surveyObjects(cluster, others, options, { found, unreadable });
  for (const step of deleted) {
    const key = keyOf(step.object);
    const [why, live] = [unreadable.get(key), found.get(key)];
    if (why) throw new StepFailure(`its absence cannot be confirmed: ${why}`, step.object);
    if (!live) continue;
    run.cache.touch(step.object);
    run.cache.inventory.set(key, { ref: step.object });
    await deleteOwn(run, step);
  }
}
