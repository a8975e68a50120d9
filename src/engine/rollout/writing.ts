import { isExpectation } from "../../core/k8s/cluster-operator.js";
import { appliedFieldsOf } from "../../core/k8s/content.js";
import { crdShape } from "../../core/k8s/crd.js";
import { CRD, isKind } from "../../core/k8s/kinds.js";
import { FIELD_MANAGER, groupKindOf, guardedBy, type KubeObject, keyOf, refOf } from "../../core/k8s/object.js";
import { REPLICAS, replicasToKeep } from "../../core/k8s/workload.js";
import { valueAt } from "../../core/primitives/json.js";
import { belongsTo, releaseOf, requestFor } from "../../core/release/ownership/labels.js";
import { strandedStrategy, withFieldsHeld, withoutFieldHeld } from "../../core/release/ownership/managed-fields.js";
import type { PlannedObject } from "../../core/release/step.js";
import { ApiError, hasStatus, UnknownKindError } from "../../io/kube/api-error.js";
import { readLive } from "../../io/kube/reading.js";
import { negotiatedApply } from "../observe/negotiated-apply.js";
import { awaitAbsence } from "./deleting.js";
import { type Run, StepFailure } from "./run.js";
import { Pending } from "./waits.js";

/** How long the server's own caches may take to learn of what an earlier step made. */
const CACHE_LAG_MS = 5000;
const SERVER_UNREADY = /failed (calling|to call) webhook|conversion webhook|status unknown for quota/;

/** Whether a refusal may pass by itself, because something that the write depends on is still starting. */
export function mayPass(run: Run, object: KubeObject, error: unknown, waitedMs: number): error is Error {
  if (error instanceof UnknownKindError) return waitedMs < CACHE_LAG_MS;
  if (!(error instanceof ApiError)) return false;
  if (SERVER_UNREADY.test(error.message) || error.status === 503) return true;
  if (error.status === 404 || error.message.includes("error looking up service account"))
    return waitedMs < CACHE_LAG_MS;
  const redefinedAt = run.redefinedAt.get(groupKindOf(object));
  return redefinedAt !== undefined && error.status !== 403 && performance.now() - redefinedAt < CACHE_LAG_MS;
}

export function noteRedefinition(run: Run, crd: KubeObject): void {
  const { kind, group } = crdShape(crd);
  run.redefinedAt.set(`${kind}.${group}`, performance.now());
}

/** The checks passed on the cluster as it was. An object that has appeared since is somebody else's. */
function refuseForeign(run: Run, planned: PlannedObject, live: KubeObject): void {
  const wasValidated = run.cache.inventory.get(keyOf(live))?.uid === live.metadata.uid;
  const owner = releaseOf(live);
  if (planned.shared || wasValidated || belongsTo(live, run.id) || (isExpectation(planned.object) && !owner)) return;
  throw new StepFailure(
    owner
      ? `the release ${owner.name} in ${owner.namespace} has made it since the checks ran`
      : "someone else has made it since the checks ran, so it has to be adopted",
  );
}

async function holdStrandedFields(run: Run, object: KubeObject, live: KubeObject): Promise<KubeObject | undefined> {
  if (!strandedStrategy(object, live)) return live;
  return run.amend(refOf(live), (current) => {
    const stranded = strandedStrategy(object, current);
    const entries = current.metadata.managedFields ?? [];
    return stranded && { metadata: { managedFields: withFieldsHeld(entries, current.apiVersion, [stranded.fields]) } };
  });
}

/** An apply removes a field that pawl holds and no longer sets. One that nobody holds stays as it is. */
async function letGoOfReplicas(
  run: Run,
  object: KubeObject,
  live: KubeObject | undefined,
): Promise<KubeObject | undefined> {
  const holdsThem = live && valueAt(appliedFieldsOf(live, FIELD_MANAGER), "f:spec", "f:replicas") !== undefined;
  if (!holdsThem || valueAt(object, ...REPLICAS) != null) return live;
  const release = run.plan.objects.map((planned) => planned.object);
  if (replicasToKeep(object, live, release) === undefined) return live;
  return run.amend(refOf(live), ({ metadata: { managedFields = [] } }) => ({
    metadata: { managedFields: withoutFieldHeld(managedFields, REPLICAS) },
  }));
}

async function send(run: Run, planned: PlannedObject, seen: KubeObject | undefined): Promise<KubeObject> {
  let live = seen;
  if (live?.metadata.deletionTimestamp) live = await awaitAbsence(run, live);
  if (live && planned.slot?.createOnly) return live;
  if (live) {
    refuseForeign(run, planned, live);
    live = await letGoOfReplicas(run, planned.object, await holdStrandedFields(run, planned.object, live));
  }
  if (!live) run.cache.creating(planned);
  const { body, manager: fieldManager } = requestFor(planned, run.id);
  const guarded = guardedBy(body, live);
  const overrule = run.plan.overruled.includes(keyOf(body));
  const { cluster, signal } = run;
  const result = await run.write(() => negotiatedApply(cluster, guarded, { overrule, fieldManager, signal }));
  if (live && isKind(result, CRD)) noteRedefinition(run, result);
  return result;
}

/** Applies an object, over `seen` or over whatever has taken its place. */
export async function writeObject(run: Run, planned: PlannedObject, seen: KubeObject | undefined): Promise<KubeObject> {
  const ref = refOf(planned.object);
  run.cache.touch(ref);
  const result = await run.waits.until(ref, async (waitedMs) => {
    try {
      return await send(run, planned, waitedMs === 0 ? seen : await readLive(run, ref));
    } catch (error) {
      if (hasStatus(error, 409)) return new Pending("others keep changing it");
      if (mayPass(run, planned.object, error, waitedMs)) return new Pending(error.message);
      throw error;
    }
  });
  run.cache.written(planned, result);
  return result;
}
