import { endsRelease } from "../../core/k8s/hooks.js";
import type { KubeObject } from "../../core/k8s/object.js";
import { PawlError, TimeoutError } from "../../core/primitives/index.js";
import { jsonEqual } from "../../core/primitives/json.js";
import type { Finished, Progress, ReleaseStatus, RevisionSummary } from "../../core/release/events.js";
import { type ReleaseId, UnknownReleaseError } from "../../core/release/release.js";
import type { ReleaseRow } from "../../core/release/reports/dashboard.js";
import { pause } from "../../io/http/abort.js";
import type { CallOptions, Cluster, ListOptions } from "../../io/kube/cluster.js";
import { progressOf } from "../ledger/journal.js";
import { Ledger, recordIn } from "../ledger/ledger.js";
import { LEDGER_LABEL, PART_LABEL } from "../ledger/names.js";
import { latestOf, type RevisionRecord, type StoredPlan, summaryOf } from "../ledger/record.js";
import { currentRevision, listReleases, readStatus, statusOf } from "../ledger/status.js";
import { conclude } from "./execute.js";
import { failureMessage, successMessage } from "./messages.js";
import { type OperationOptions, withDeadline } from "./operation.js";

export type { RevisionRecord, StoredPlan };

/** A release's stored revisions, for a controller that derives its status from them. */
export type Revisions = Pick<Ledger, "revisions" | "latest" | "planOf" | "inventory">;

export function readRevisions(cluster: Cluster, id: ReleaseId, options: CallOptions = {}): Promise<Revisions> {
  return Ledger.open(cluster, id, options);
}

/** Picks the ledgers' heads among Secrets. */
export const LEDGER_HEADS: ListOptions = { labelSelector: `${PART_LABEL}=head` };

/** What a ledger's head says of its release. It claims to run even if its process has died. */
export function releaseRowOf(head: KubeObject): ReleaseRow {
  const { labels, namespace = "", resourceVersion: stamp = "" } = head.metadata;
  const id = { name: labels?.[LEDGER_LABEL] ?? "", namespace };
  try {
    const record = recordIn(head);
    const [latest, former] = [latestOf(record), record.revisions.at(-2)];
    const isUndone = latest.operation === "rollback" && former?.state === "failed" && former.operation !== "rollback";
    const undone = isUndone ? { version: former.version, cause: former.message } : undefined;
    return { ...id, stamp, status: statusOf(id, latest), undone };
  } catch (error) {
    if (!(error instanceof PawlError)) throw error;
    return { ...id, stamp, problem: error.message };
  }
}

/** Whether the process that ran a release has gone. No watch reports that, since its Lease only expires. */
export async function isAbandoned(cluster: Cluster, row: ReleaseRow, options: CallOptions): Promise<boolean> {
  const ledger = await Ledger.open(cluster, { name: row.name, namespace: row.namespace }, options);
  return (await currentRevision(cluster, ledger, options))?.state === "interrupted";
}

export const status: (cluster: Cluster, id: ReleaseId, options?: CallOptions) => Promise<ReleaseStatus> = readStatus;

/** The status of every release in a namespace, or in all. */
export async function statuses(
  cluster: Cluster,
  namespace: string | undefined,
  options: CallOptions = {},
): Promise<ReleaseStatus[]> {
  const read = async (id: ReleaseId): Promise<ReleaseStatus[]> => {
    const revision = await currentRevision(cluster, await Ledger.open(cluster, id, options), options);
    return revision ? [statusOf(id, revision)] : [];
  };
  return (await Promise.all((await listReleases(cluster, namespace, options)).map(read))).flat();
}

/** Oldest first. */
export async function history(cluster: Cluster, id: ReleaseId, options: CallOptions = {}): Promise<RevisionSummary[]> {
  const ledger = await Ledger.open(cluster, id, options);
  const current = await currentRevision(cluster, ledger, options);
  if (!current || !ledger.record) throw new UnknownReleaseError(id);
  return [...ledger.record.revisions.slice(0, -1), current].map(summaryOf);
}

export type WaitOptions = Pick<OperationOptions, "timeoutMs" | "onEvent" | "signal">;

/** The ledger's head is one small object, and a holder's death changes nothing that a watch would report. */
const POLL_MS = 500;

function endingOf({ state, message, waitingOn, notVerified, kept }: RevisionRecord): Finished {
  if (state === "succeeded") return { outcome: "succeeded", message: message ?? "", notVerified, kept };
  const unrecorded = "The process that ran it has gone. Run the same command again to resume.";
  return { outcome: "failed", message: message ?? unrecorded, failures: waitingOn, notVerified, kept };
}

/** Follows the release's latest revision to its end, whoever runs it, and gives the events that the runner gets. */
export async function waitFor(cluster: Cluster, id: ReleaseId, options: WaitOptions = {}): Promise<Finished> {
  let last: RevisionRecord | undefined;
  let shown: Progress | undefined;
  const show = (progress: Progress): void => {
    if (!jsonEqual(progress, shown)) options.onEvent?.({ type: "progress", ...progress });
    shown = progress;
  };
  const follow = async (signal: AbortSignal): Promise<Finished> => {
    const ledger = await Ledger.open(cluster, id, { signal });
    for (; ; await ledger.refresh({ signal })) {
      const revision = await currentRevision(cluster, ledger, { signal });
      if (!revision) break;
      show(progressOf((last = revision)));
      if (revision.state !== "running") return endingOf(revision);
      await pause(POLL_MS, signal);
    }
    if (!last || !endsRelease(last.operation)) throw new UnknownReleaseError(id);
    show({ ...progressOf(last), done: last.total, percent: 100, waitingOn: [] });
    return { outcome: "succeeded", message: successMessage(id.name, last), kept: last.kept };
  };
  const finished = await withDeadline(options, follow).catch((error: unknown): Finished => {
    if (!(error instanceof TimeoutError)) throw error;
    const failures = last?.waitingOn ?? [];
    return { outcome: "failed", message: `${failureMessage(failures, error.message)}. The rollout goes on.`, failures };
  });
  return conclude({ finished }, options);
}
