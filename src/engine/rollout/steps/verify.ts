import { hookOf } from "../../../core/k8s/hooks.js";
import { expires, runsOnce } from "../../../core/k8s/jobs.js";
import { keyOf, type ObjectKey, refOf } from "../../../core/k8s/object.js";
import type { InventoryEntry } from "../../../core/release/inventory.js";
import { releaseSelector } from "../../../core/release/ownership/labels.js";
import type { PlannedObject } from "../../../core/release/step.js";
import { readLive } from "../../../io/kube/reading.js";
import { surveyObjects } from "../../../io/kube/survey.js";
import { awaitHealth } from "../await-health.js";
import { awaitEndpoints } from "../endpoints.js";
import { type Run, StepFailure } from "../run.js";
import { settle } from "../settling/settle.js";

/** Up to this many are read one by one. */
const FEW_CHANGED = 3;

/** Whether the object has to be there for the release to work. A create-only one is its users' to change. */
export function isLasting({ object, temporary, slot }: PlannedObject): boolean {
  return !temporary && !slot?.createOnly && !hookOf(object) && !expires(object);
}

/** Looks again at whatever has changed since its own step. Tells whether anything had to be waited for. */
async function awaitAll(run: Run): Promise<boolean> {
  const lasting = run.plan.objects.filter(isLasting);
  const { cluster, id, signal } = run;
  const refs = lasting.map(({ object }) => refOf(object));
  const options = { apis: await cluster.discover({ signal }), labelSelector: releaseSelector(id), signal };
  const { found, unreadable } = await surveyObjects(cluster, refs, options);
  const receiptOf = (key: ObjectKey): InventoryEntry["verified"] => {
    const receipt = run.cache.inventory.get(key)?.verified;
    return receipt?.resourceVersion === found.get(key)?.metadata.resourceVersion ? receipt : undefined;
  };
  const changed = refs.filter((ref) => found.has(keyOf(ref)) && !receiptOf(keyOf(ref)));
  const wholes = await surveyObjects(cluster, changed.length > FEW_CHANGED ? changed : [], {
    ...options,
    readsWhole: () => true,
  });
  const waited = await Promise.all(
    lasting.map(async (planned) => {
      const [key, ref] = [keyOf(planned.object), refOf(planned.object)];
      const why = unreadable.get(key);
      if (why) return run.noteHealth(ref, why);
      const receipt = receiptOf(key);
      if (receipt) return run.noteHealth(ref, receipt.unknown);
      const live = wholes.found.get(key) ?? (await readLive(run, ref));
      // Its result is on record, and no resume would run it again.
      if (!live && runsOnce(planned.object)) return false;
      if (!live) throw new StepFailure("someone deleted it during the rollout", ref);
      return awaitHealth(run, planned, live, false);
    }),
  );
  return waited.includes(true);
}

/** The last step: everything is healthy at the same time, and stays so. */
export async function verify(run: Run): Promise<void> {
  // While one object is waited for, another may break.
  for (let hasWaited = true; hasWaited; ) hasWaited = await awaitAll(run);
  await awaitEndpoints(run);
  await settle(run, () => awaitAll(run));
}
