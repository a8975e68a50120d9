import { endsRelease } from "../../core/k8s/hooks.js";
import { keyOf, MUST_NOT_EXIST, withMetadata } from "../../core/k8s/object.js";
import { bareObject, requestFor } from "../../core/release/ownership/labels.js";
import type { ReleaseId } from "../../core/release/release.js";
import { hasStatus } from "../../io/kube/api-error.js";
import type { Reader } from "../../io/kube/reading.js";
import type { Ledger } from "../ledger/ledger.js";
import type { StoredPlan } from "../ledger/record.js";
import { encodeSteps, type RevisionRecord, withRevision } from "../ledger/record.js";
import { newKey, secretNamespacesOf } from "../ledger/remote.js";
import { isAbsent, namespaceRef } from "../observe/live-objects.js";
import { findServedServices } from "../rollout/endpoints.js";
import type { RunSettings } from "../rollout/run.js";
import { takeBaseline } from "../rollout/settling/baseline.js";
import type { NewRevision, Work } from "./operation.js";

/** A Namespace is made before the steps only where the ledger has to live in it. Its labels say that pawl made it. */
export async function ensureNamespace(
  { cluster, signal }: Reader,
  id: ReleaseId,
  { plan, seen }: Work,
  name = id.namespace,
): Promise<void> {
  const ref = namespaceRef(name);
  if (!isAbsent(seen, ref)) return;
  const shipped = plan.objects.find((planned) => keyOf(planned.object) === keyOf(ref))?.object;
  if (!shipped && name !== id.namespace) return;
  const object = shipped ?? bareObject(ref);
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
): Promise<Pick<StoredPlan, "baseline" | "servedServices">> {
  const latest = ledger.revisions.at(-1);
  const earlier = latest && latest.state !== "succeeded" ? await ledger.planOf(latest, reader) : undefined;
  const verifies = plan.steps.some(({ action }) => action === "verify");
  const [baseline, servedServices] = await Promise.all([
    earlier?.baseline ?? (settleMs === 0 ? undefined : takeBaseline(reader, plan, seen)),
    earlier?.servedServices ?? (verifies ? findServedServices(reader, plan, seen) : []),
  ]);
  return { baseline, servedServices: servedServices.length > 0 ? servedServices : undefined };
}

/** The revisions of one source share a stand-in for its digest, so that a rollback can still tell sources apart. */
async function standInFor(
  reader: Reader,
  ledger: Ledger,
  earlier: readonly RevisionRecord[],
  { sourceDigest, target }: NewRevision,
): Promise<string> {
  const lastGood = earlier.findLast(({ state }) => state === "succeeded");
  for (const record of [earlier.find(({ revision }) => revision === target), earlier.at(-1), lastGood]) {
    if (record?.remote && (await ledger.planOf(record, reader)).sourceDigest === sourceDigest)
      return record.sourceDigest;
  }
  return newKey();
}

/** Stores the plan of a new revision, and gives what its record says of that. */
async function storePlan(
  reader: Reader,
  ledger: Ledger,
  earlier: readonly RevisionRecord[],
  { revision, plan }: Pick<Work, "plan"> & { revision: NewRevision },
): Promise<NewRevision & Pick<RevisionRecord, "plan" | "remote">> {
  const place = await ledger.plans.store(plan, revision.sourceDigest, { signal: reader.signal });
  const sourceDigest = place.remote ? await standInFor(reader, ledger, earlier, revision) : revision.sourceDigest;
  return { ...revision, ...place, sourceDigest };
}

/** The revisions before this one, with any that are migrated or imported now. */
async function storeHistory(reader: Reader, ledger: Ledger, work: Work): Promise<RevisionRecord[]> {
  const { signal } = reader;
  const migrates = ledger.needsMigration && !endsRelease((work.revision ?? ledger.latest)?.operation);
  const earlier = migrates ? await ledger.plans.migrate(ledger.revisions, { signal }) : [...ledger.revisions];
  for (const { record, plan } of work.imported ?? [])
    earlier.push({ ...record, ...(await storePlan(reader, ledger, earlier, { revision: record, plan })) });
  return earlier;
}

/** Stores the intent: the plan, every object that it may create, and the revision as running. */
export async function beginRevision(reader: Reader, ledger: Ledger, work: Work): Promise<RevisionRecord> {
  const { signal } = reader;
  const earlier = await storeHistory(reader, ledger, work);
  const latest = earlier.at(-1);
  const stored = work.revision && (await storePlan(reader, ledger, earlier, { ...work, revision: work.revision }));
  const inventory = await ledger.storeInventory(work.inventory, { signal }, stored ?? latest);
  const total = work.plan.steps.length;
  const running = {
    state: "running" as const,
    waitingOn: [],
    notVerified: undefined,
    finishedAt: undefined,
    message: undefined,
  };
  const revision: RevisionRecord = stored
    ? {
        ...stored,
        ...running,
        revision: (latest?.revision ?? 0) + 1,
        total,
        doneSteps: encodeSteps(new Set(), total),
        startedAt: new Date().toISOString(),
      }
    : { ...(latest as RevisionRecord), ...running };
  const revisions = work.revision ? withRevision(earlier, revision) : [...earlier.slice(0, -1), revision];
  const namespaces = new Set([
    ...(ledger.record?.namespaces ?? []),
    ...revisions.flatMap(({ remote = [] }) => remote.map(({ namespace }) => namespace)),
    // A copy of any of these Secrets may be saved, and a ledger that was lost may have left chunks beside them.
    ...(work.plan.kind === "payload" ? [] : secretNamespacesOf(work.inventory, ledger.id.namespace)),
  ]);
  await ledger.commit(
    { revisions, inventory, namespaces: namespaces.size > 0 ? [...namespaces] : undefined },
    { signal },
  );
  // Only now does the ledger say where to look for them, so that no stop can leave one behind.
  await Promise.all((stored?.remote ?? []).map(({ namespace }) => ensureNamespace(reader, ledger.id, work, namespace)));
  await ledger.plans.storeRemoteParts({ signal });
  return revision;
}
