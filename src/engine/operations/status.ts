import { TimeoutError } from "../../core/primitives/errors.js";
import { jsonEqual } from "../../core/primitives/json.js";
import type { Finished, Progress, ReleaseStatus, RevisionSummary } from "../../core/release/events.js";
import { type ReleaseId, UnknownReleaseError } from "../../core/release/release.js";
import { pause } from "../../io/http/abort.js";
import type { CallOptions, Cluster } from "../../io/kube/cluster.js";
import { progressOf } from "../ledger/journal.js";
import { Ledger } from "../ledger/ledger.js";
import { type RevisionRecord, summaryOf } from "../ledger/record.js";
import { currentRevision, listReleases, readStatus, statusOf } from "../ledger/status.js";
import { withDeadline } from "./deadline.js";
import { conclude } from "./execute.js";
import { failureMessage, successMessage } from "./messages.js";
import type { OperationOptions } from "./operation.js";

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
    if (last?.operation !== "uninstall") throw new UnknownReleaseError(id);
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
