import { pause } from "../../kube/abort.js";
import { surveyMetadata } from "../../kube/survey.js";
import { hookOf } from "../../model/hooks.js";
import { expires, runsOnce } from "../../model/jobs.js";
import { numberAt, objectsAt } from "../../model/json.js";
import { keyOf, type KubeObject, nameOf, type Ref, refOf } from "../../model/object.js";
import { releaseSelector } from "../../model/ownership.js";
import type { PlannedObject } from "../../model/step.js";
import { awaitHealth } from "../await-health.js";
import { hasPods, podsOf } from "../examination.js";
import { readLive } from "../reading.js";
import { type Run, StepFailure } from "../run.js";

export const DEFAULT_SETTLE_MS = 5000;

/** Whether the object has to be there for the release to work. */
export function isLasting({ object, temporary }: PlannedObject): boolean {
  return !temporary && !hookOf(object) && !expires(object);
}

/** Looks again at whatever has changed since its own step. Tells whether anything had to be waited for. */
async function awaitAll(run: Run): Promise<boolean> {
  const lasting = run.plan.objects.filter(isLasting);
  const { cluster, id, signal } = run;
  const refs = lasting.map(({ object }) => refOf(object));
  const options = { apis: await cluster.discover({ signal }), labelSelector: releaseSelector(id), signal };
  const { found, unreadable } = await surveyMetadata(cluster, refs, options);
  const waited = await Promise.all(
    lasting.map(async (planned) => {
      const [key, ref] = [keyOf(planned.object), refOf(planned.object)];
      const why = unreadable.get(key);
      if (why) return run.cannotVerify(ref, why);
      const receipt = run.sightings.inventory.get(key)?.verified;
      if (receipt && receipt.resourceVersion === found.get(key)?.metadata.resourceVersion) return false;
      const live = await readLive(run, ref);
      if (!live) throw new StepFailure("someone deleted it during the rollout", ref);
      return awaitHealth(run, planned, live, false);
    }),
  );
  return waited.includes(true);
}

interface Restarts {
  workload: Ref;
  pod: KubeObject;
  count: number;
}

async function restartsIn(run: Run, workloads: readonly KubeObject[]): Promise<Map<string | undefined, Restarts>> {
  const lists = workloads.map(async (workload) =>
    (await podsOf(run, workload)).map((pod) => {
      const counts = objectsAt(pod, "status", "containerStatuses").map(
        (status) => numberAt(status, "restartCount") ?? 0,
      );
      return { workload: refOf(workload), pod, count: counts.reduce((sum, count) => sum + count, 0) };
    }),
  );
  return new Map((await Promise.all(lists)).flat().map((restarts) => [restarts.pod.metadata.uid, restarts]));
}

function changedWorkloads(run: Run): KubeObject[] {
  return run.plan.steps
    .flatMap((step) => (step.action === "create" || step.action === "update" ? run.planned(step.index).object : []))
    .filter((object) => hasPods(object) && !runsOnce(object));
}

/** A pod with no readiness probe is ready the moment it starts, and may crash a second later. */
async function settle(run: Run, workloads: readonly KubeObject[], first: Ref, settleMs: number): Promise<void> {
  const demand = `it has to stay healthy for ${settleMs / 1000}s`;
  let wait = { object: first, reason: demand };
  for (;;) {
    const before = await restartsIn(run, workloads);
    const shown = wait;
    await run.waits.showing((show) => (show(shown), pause(settleMs, run.signal)));
    const relapsed = await awaitAll(run);
    const after = [...(await restartsIn(run, workloads))];
    const restarted = after.find(([uid, { count }]) => count > (before.get(uid)?.count ?? 0))?.[1];
    if (!relapsed && !restarted) return;
    if (restarted)
      wait = { object: restarted.workload, reason: `${nameOf(restarted.pod)} keeps restarting; ${demand}` };
  }
}

/** The last step: everything is healthy at the same time, and stays so. */
export async function verify(run: Run): Promise<void> {
  const { settleMs = DEFAULT_SETTLE_MS } = run.settings;
  await awaitAll(run);
  const workloads = changedWorkloads(run);
  if (workloads[0] && settleMs > 0) await settle(run, workloads, refOf(workloads[0]), settleMs);
}
