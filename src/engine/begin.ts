import { hasStatus } from "../kube/api-error.js";
import type { Ledger } from "../ledger/ledger.js";
import { type Baseline, encodeSteps, type RevisionRecord, withRevision } from "../ledger/record.js";
import { keyOf, withMetadata, MUST_NOT_EXIST } from "../model/object.js";
import type { ReleaseId } from "../model/release.js";
import { bareObject, requestFor } from "../model/sharing.js";
import { isAbsent, namespaceRef } from "../observe/live-objects.js";
import type { Reader } from "../rollout/reading.js";
import type { RunSettings } from "../rollout/run.js";
import { takeBaseline } from "../rollout/settling/baseline.js";
import type { Work } from "./operation.js";

/** The one object that is made before the ledger, which has to live in it. Its labels say that pawl made it. */
export async function ensureHome({ cluster, signal }: Reader, id: ReleaseId, { plan, seen }: Work): Promise<void> {
  const ref = namespaceRef(id.namespace);
  if (!isAbsent(seen, ref)) return;
  const object = plan.objects.find((planned) => keyOf(planned.object) === keyOf(ref))?.object ?? bareObject(ref);
  const { body, manager: fieldManager } = requestFor({ object }, id);
  try {
    const made = await cluster.apply(withMetadata(body, { resourceVersion: MUST_NOT_EXIST }), { fieldManager, signal });
    seen.live.set(keyOf(ref), made.object);
  } catch (error) {
    if (!hasStatus(error, 409)) throw error;
  }
}

/** After a failed upgrade, what runs is no measure: the version before that one is. */
export async function baselineFor(
  reader: Reader,
  ledger: Ledger,
  { plan, seen }: Work,
  { settleMs }: RunSettings,
): Promise<Baseline | undefined> {
  const latest = ledger.revisions.at(-1);
  const earlier = latest && latest.state !== "succeeded" ? (await ledger.planOf(latest, reader)).baseline : undefined;
  return earlier ?? (settleMs === 0 ? undefined : takeBaseline(reader, plan, seen));
}

/** Stores the intent: the plan, every object that it may create, and the revision as running. */
export async function beginRevision(ledger: Ledger, work: Work, signal: AbortSignal): Promise<RevisionRecord> {
  const earlier = ledger.revisions;
  const latest = earlier.at(-1);
  const [plan, inventory] = await Promise.all([
    work.revision || !latest ? ledger.storePlan(work.plan, { signal }) : latest.plan,
    ledger.storeInventory(work.inventory, { signal }),
  ]);
  const total = work.plan.steps.length;
  const running = {
    state: "running" as const,
    waitingOn: [],
    notVerified: undefined,
    finishedAt: undefined,
    message: undefined,
  };
  const revision: RevisionRecord = work.revision
    ? {
        ...work.revision,
        ...running,
        revision: (latest?.revision ?? 0) + 1,
        plan,
        total,
        doneSteps: encodeSteps(new Set(), total),
        startedAt: new Date().toISOString(),
      }
    : { ...(latest as RevisionRecord), ...running };
  const revisions = work.revision ? withRevision(earlier, revision) : [...earlier.slice(0, -1), revision];
  await ledger.commit({ revisions, inventory }, { signal });
  return revision;
}
