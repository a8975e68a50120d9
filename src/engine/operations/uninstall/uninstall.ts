import { type Waiver, withWaivers } from "../../../core/checks/waivers.js";
import { asksToBeKept } from "../../../core/k8s/hooks.js";
import { type KubeObject, keyOf, refOf } from "../../../core/k8s/object.js";
import { deleteHooksIn } from "../../../core/plan/delete-hooks.js";
import { planUninstall, type UninstallHooks } from "../../../core/plan/plan-uninstall.js";
import { reportedSteps } from "../../../core/plan/step-graph.js";
import { TimeoutError } from "../../../core/primitives/index.js";
import type { Finished } from "../../../core/release/events.js";
import { emptyFacts, type Facts } from "../../../core/release/facts.js";
import { verdictOf } from "../../../core/release/finding.js";
import type { Inventory } from "../../../core/release/inventory.js";
import { belongsTo } from "../../../core/release/ownership/labels.js";
import { type Release, type ReleaseId, UnknownReleaseError } from "../../../core/release/release.js";
import type { PlanReport } from "../../../core/release/reports/plan-report.js";
import { mayOutliveUninstall } from "../../../core/release/retention.js";
import type { DataChoice } from "../../../core/release/uninstall-facts.js";
import { INSTALLERS } from "../../../inputs/installers/index.js";
import { pause } from "../../../io/http/abort.js";
import type { CallOptions, Cluster } from "../../../io/kube/cluster.js";
import { type Reader, readLive, unlessForbidden } from "../../../io/kube/reading.js";
import { lookUp } from "../../../io/kube/survey.js";
import { Ledger } from "../../ledger/ledger.js";
import { doneStepsOf, type StoredPlan, unfinishedRevisions } from "../../ledger/record.js";
import { readInstalledRelease } from "../../observe/installed-release.js";
import { findLabelledObjects, inventoryOf } from "../../observe/labelled-objects.js";
import { namespaceRef } from "../../observe/live-objects.js";
import { namespaceProblem } from "../../rollout/deleting.js";
import { conclude, execute, type Outcome } from "../execute.js";
import { failureMessage } from "../messages.js";
import { NOTHING_STORED, type OperationOptions, PASSED, type Preparation, withDeadline } from "../operation.js";
import { removeTraces } from "./traces.js";
import { readUninstallFacts } from "./uninstall-facts.js";

export interface UninstallSettings {
  /** Without it, an uninstall that meets data is refused. */
  data?: DataChoice;
  waivers?: readonly Waiver[];
  /** Runs no delete hook. */
  noHooks?: boolean;
  /** False spares the search of every kind for the objects of a release that has no ledger. */
  findsByLabel?: boolean;
}

export type UninstallOptions = UninstallSettings & OperationOptions;

const POLL_MS = 500;

/** With the ledger lost, the labels tell what is left. What an uninstall has kept goes only with consent. */
async function recoverInventory(reader: Reader, id: ReleaseId, choices: UninstallSettings): Promise<Inventory> {
  if (choices.findsByLabel === false) throw new UnknownReleaseError(id);
  const [found, releaseNamespace] = await Promise.all([
    findLabelledObjects(reader.cluster, id, reader),
    readLive(reader, namespaceRef(id.namespace)).catch(unlessForbidden),
  ]);
  const goesAnyway = ({ metadata }: KubeObject): boolean =>
    metadata.namespace === id.namespace && releaseNamespace?.metadata.deletionTimestamp !== undefined;
  const isToGo = (object: KubeObject): boolean =>
    choices.data === "delete" ? !asksToBeKept(object, "delete") : !mayOutliveUninstall(object);
  if (!found.some((object) => isToGo(object) && !goesAnyway(object))) throw new UnknownReleaseError(id);
  return inventoryOf(found);
}

/** The ledger of the uninstall needs the release namespace, which may have been lost with the old one. */
async function seenOf(reader: Reader, { id, record }: Ledger, live: Facts["live"]): Promise<Facts> {
  const seen = { ...emptyFacts(id, INSTALLERS), live: new Map(live) };
  if (!record)
    await lookUp(reader.cluster, namespaceRef(id.namespace), { found: seen.live, unreadable: seen.unreadable }, reader);
  return seen;
}

async function hooksToRun(
  reader: Reader,
  ledger: Ledger,
  installed: Release | undefined,
): Promise<UninstallHooks | undefined> {
  const manifests = installed?.manifests ?? [];
  const hooks = deleteHooksIn(manifests);
  if (hooks.length === 0) return undefined;
  // Nothing can be created in a namespace that is being deleted.
  for (const name of new Set(hooks.flatMap(({ object }) => object.metadata.namespace ?? []))) {
    const namespace = await readLive(reader, namespaceRef(name)).catch(
      (error: unknown) => unlessForbidden(error) ?? null,
    );
    if (namespace === undefined || namespace?.metadata.deletionTimestamp) return undefined;
  }
  let hasBegun = false;
  for (const attempt of unfinishedRevisions(ledger.revisions).filter(({ operation }) => operation === "uninstall")) {
    const [{ steps }, done] = [await ledger.planOf(attempt, reader), doneStepsOf(attempt)];
    hasBegun ||= steps.some(({ action }, index) => action === "delete" && done.has(index));
  }
  return { manifests, hasBegun };
}

async function prepareUninstall(reader: Reader, ledger: Ledger, options: UninstallSettings): Promise<Preparation> {
  const { id, record, latest } = ledger;
  const { data, waivers = [] } = options;
  const inventory = record ? await ledger.inventory(reader) : await recoverInventory(reader, id, options);
  const seen = emptyFacts(id, INSTALLERS);
  if (record?.erasing)
    return { result: PASSED, work: { plan: { ...NOTHING_STORED, objects: [], steps: [], kept: [] }, inventory, seen } };
  const choices = [...(data ? [`${data}-data`] : []), ...(options.noHooks ? ["no-hooks"] : [])];
  // Consent to delete data holds for one run. Without it, what is left is planned anew.
  const needsConsent = !data && latest?.choices.includes("delete-data");
  const isResumed = latest?.operation === "uninstall" && choices.every((choice) => latest.choices.includes(choice));
  if (isResumed && !needsConsent)
    return { result: PASSED, work: { plan: await ledger.planOf(latest, reader), inventory, seen } };
  const installed = await readInstalledRelease(ledger, reader);
  const facts = await readUninstallFacts(reader, id, inventory, data, installed);
  const hooks = options.noHooks ? undefined : await hooksToRun(reader, ledger, installed);
  const { findings: found, ...planned } = planUninstall(facts, data, hooks);
  // Pawl lists an object before it creates it, so that no stop can leave one behind.
  for (const { object } of planned.objects)
    inventory.set(keyOf(object), { ...inventory.get(keyOf(object)), ref: refOf(object) });
  const findings = found.map((finding) => withWaivers(finding, waivers));
  const plan: StoredPlan = { ...NOTHING_STORED, ...planned };
  const revision = { operation: "uninstall" as const, version: latest?.version ?? "", sourceDigest: "", choices };
  return {
    result: { verdict: verdictOf(findings), findings, notChecked: facts.notChecked },
    work: { revision, plan, inventory, seen: await seenOf(reader, ledger, facts.live) },
  };
}

/** What `uninstall` would do. Writes nothing. */
export async function previewUninstall(
  cluster: Cluster,
  id: ReleaseId,
  options: UninstallSettings & CallOptions = {},
): Promise<PlanReport> {
  const { signal } = options;
  const ledger = await Ledger.open(cluster, id, { signal });
  const { result, work } = await prepareUninstall({ cluster, signal }, ledger, options);
  const { latest } = ledger;
  const done = work.revision || !latest ? new Set<number>() : doneStepsOf(latest);
  const steps = reportedSteps(work.plan, done);
  return {
    ...result,
    ...id,
    operation: "uninstall",
    version: latest?.version ?? "",
    resumes: !work.revision,
    steps,
    changes: [],
    kept: work.plan.kept,
  };
}

/** An earlier uninstall has deleted the release namespace, and the ledger with it. Undefined if none has. */
async function awaitNamespaceGone(reader: Reader, id: ReleaseId): Promise<Outcome | undefined> {
  const ref = namespaceRef(id.namespace);
  let releaseNamespace = await readLive(reader, ref).catch(unlessForbidden);
  if (!releaseNamespace?.metadata.deletionTimestamp || !belongsTo(releaseNamespace, id)) return undefined;
  const { record, latest } = await Ledger.open(reader.cluster, id, reader);
  if (record && !record.erasing) return undefined;
  const { uid } = releaseNamespace.metadata;
  let reason = "";
  try {
    for (; releaseNamespace && releaseNamespace.metadata.uid === uid; releaseNamespace = await readLive(reader, ref)) {
      reason = namespaceProblem(releaseNamespace);
      await pause(POLL_MS, reader.signal);
    }
  } catch (error) {
    if (!(error instanceof TimeoutError)) throw error;
    const failures = [{ object: ref, reason }];
    return { finished: { outcome: "failed", message: failureMessage(failures, error.message), failures } };
  }
  return { finished: { outcome: "succeeded", message: `Uninstalled ${id.name}.`, kept: latest?.kept ?? [] } };
}

/** Removes a release in order, confirms that it is gone, and erases its ledger. Ends as `apply` does. */
export async function uninstall(cluster: Cluster, id: ReleaseId, options: UninstallOptions = {}): Promise<Finished> {
  const ended = await withDeadline(options, (signal) => awaitNamespaceGone({ cluster, signal }, id));
  if (ended && ended.finished.outcome !== "succeeded") return conclude(ended, options);
  // Someone else may have deleted the namespace, which leaves what the release has outside it.
  const outcome = await execute(cluster, id, options, (ledger, signal) =>
    prepareUninstall({ cluster, signal }, ledger, options),
  ).catch(async (error: unknown) => {
    if (!(error instanceof UnknownReleaseError)) throw error;
    const removed = ended ?? (await withDeadline(options, (signal) => removeTraces({ cluster, signal }, id, options)));
    if (!removed) throw error;
    return removed;
  });
  return conclude(outcome, options);
}
