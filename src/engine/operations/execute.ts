import { withWaivers } from "../../core/checks/waivers.js";
import { endsRelease } from "../../core/k8s/hooks.js";
import { LEASE } from "../../core/k8s/kinds.js";
import { ClusterAccessError, messageOf, PawlError, TimeoutError } from "../../core/primitives/index.js";
import { jsonEqual } from "../../core/primitives/json.js";
import type { Finished, Progress } from "../../core/release/events.js";
import type { Finding } from "../../core/release/finding.js";
import { describeRelease, type ReleaseId } from "../../core/release/release.js";
import { valuesLine } from "../../core/release/values/chart-values.js";
import { linkSignals } from "../../io/http/abort.js";
import { hasStatus } from "../../io/kube/api-error.js";
import type { Cluster } from "../../io/kube/cluster.js";
import { readLive, unlessForbidden } from "../../io/kube/reading.js";
import { type Ending, Journal, progressOf } from "../ledger/journal.js";
import { Ledger } from "../ledger/ledger.js";
import { LeaseLostError, lockRelease, type ReleaseLock } from "../ledger/lock.js";
import { ledgerRef } from "../ledger/names.js";
import type { RevisionRecord } from "../ledger/record.js";
import { tidyAfterLoss } from "../ledger/tidy.js";
import { type RunResult, rollOut } from "../rollout/roll-out.js";
import { baselineFor, beginRevision, ensureNamespace } from "./begin.js";
import { failureMessage, refusalMessage, successMessage } from "./messages.js";
import { type OperationOptions, type Preparation, type Work, withDeadline } from "./operation.js";
import { finishUninstall } from "./uninstall/finish-uninstall.js";

export type Prepare = (ledger: Ledger, signal: AbortSignal) => Promise<Preparation>;

/** How an operation ended. `error` is for the caller to throw, once the last event is out. */
export interface Outcome {
  finished: Finished;
  findings?: Finding[];
  error?: { reason: unknown };
  /** The revision that ran, if one did. */
  revision?: RevisionRecord;
}

/** One operation on one release: check, lock, record, run, record. */
class Execution {
  readonly #cluster: Cluster;
  readonly #ledger: Ledger;
  readonly #options: OperationOptions;
  readonly #signal: AbortSignal;
  #lock: ReleaseLock | undefined;
  #holder: string | undefined;

  constructor(cluster: Cluster, ledger: Ledger, options: OperationOptions, signal: AbortSignal) {
    this.#cluster = cluster;
    this.#ledger = ledger;
    this.#options = options;
    this.#signal = signal;
  }

  async run(prepare: Prepare): Promise<Outcome> {
    let failure: unknown;
    try {
      const preparation = await this.#prepareAndLock(prepare);
      const { findings, notChecked, valuesFrom, notes } = preparation.result;
      if (valuesFrom) this.#options.onNotice?.(valuesLine(valuesFrom));
      for (const finding of findings) this.#options.onEvent?.({ type: "finding", ...finding });
      const outcome = await this.#carryOut(preparation);
      const extras = {
        ...(valuesFrom && { valuesFrom }),
        ...(notes && outcome.revision?.state === "succeeded" && { notes }),
      };
      return { ...outcome, findings, finished: { ...outcome.finished, notChecked, ...extras } };
    } catch (error) {
      failure = error;
      if (!this.#lock && hasStatus(error, 403))
        return { finished: { outcome: "refused", message: `Refused, with nothing changed: ${messageOf(error)}.` } };
      if (!(error instanceof TimeoutError)) throw error;
      const what =
        this.#holder && !this.#lock ? `while ${this.#holder} held the release's lock` : "before the first step";
      return { finished: { outcome: "refused", message: `Refused, with nothing changed: ${error.message} ${what}.` } };
    } finally {
      await this.#letGo(failure);
    }
  }

  /** The Lease that was lost may also be that of a controller or a broker, around this one. */
  async #letGo(failure: unknown): Promise<void> {
    await this.#lock?.release({ remove: true });
    const causes: unknown[] = [failure, this.#signal.reason, this.#lock?.lost.reason];
    if (causes.some((cause) => cause instanceof LeaseLostError)) await tidyAfterLoss(this.#cluster, this.#ledger.id);
  }

  /** Work that is refused or needless takes no lock. What another writer did meanwhile is checked anew. */
  async #prepareAndLock(prepare: Prepare): Promise<Preparation> {
    if (this.#ledger.latest?.state === "running") await this.#awaitOtherWriter();
    // Reading the ledger's chunks may refresh it, so the comparison is with what the preparation began from.
    const basis = this.#ledger.record;
    const preparation = await prepare(this.#ledger, this.#signal);
    if (preparation.result.verdict === "block") return preparation;
    if (preparation.needless && !(await this.#hasLeftovers())) return preparation;
    // A ledger proves that its namespace exists, and the caller may have no right to write that.
    if (!this.#ledger.record)
      await ensureNamespace({ cluster: this.#cluster, signal: this.#signal }, this.#ledger.id, preparation.work);
    if (this.#lock) return preparation;
    await this.#takeLock().catch((error: unknown) => {
      if (!preparation.needless || !hasStatus(error, 403)) throw error;
    });
    return jsonEqual(basis, this.#ledger.record) ? preparation : prepare(this.#ledger, this.#signal);
  }

  /** The Lease goes last, so one that is still there may mean that a run died after its success, before its sweep. */
  async #hasLeftovers(): Promise<boolean> {
    const reader = { cluster: this.#cluster, signal: this.#signal };
    const lease = { ...ledgerRef(this.#ledger.id), ...LEASE };
    return !this.#lock && (await readLive(reader, lease).catch(unlessForbidden)) !== undefined;
  }

  async #awaitOtherWriter(): Promise<void> {
    try {
      await this.#takeLock();
    } catch (error) {
      // The other writer may have been an uninstall, which took the namespace with it.
      if (!hasStatus(error, 403, 404)) throw error;
      await this.#ledger.refresh({ signal: this.#signal });
      if (this.#ledger.record && !this.#ledger.record.erasing) throw error;
    }
  }

  async #takeLock(): Promise<void> {
    const { id } = this.#ledger;
    const onWait = (holder: string): void => {
      this.#holder = holder;
      this.#options.onNotice?.(`Waiting for the lock on ${describeRelease(id)}, which ${holder} holds.`);
    };
    this.#lock = await lockRelease(this.#cluster, id, { signal: this.#signal, onWait });
    await this.#ledger.refresh({ signal: this.#signal });
  }

  async #carryOut({ result, work, needless }: Preparation): Promise<Outcome> {
    if (result.verdict === "block")
      return { finished: { outcome: "refused", message: refusalMessage(result.findings) } };
    const { latest, record } = this.#ledger;
    if (needless && latest) {
      if (this.#lock) await this.#sweep();
      this.#show(progressOf(latest));
      return {
        finished: { outcome: "succeeded", message: needless, notVerified: latest.notVerified, kept: work.plan.kept },
      };
    }
    const lock = this.#lock as ReleaseLock;
    if (record?.erasing && latest && !work.revision)
      return this.#finishUninstall(lock, work, latest, latest.kept ?? []);
    return this.#rollOut(lock, work);
  }

  async #rollOut(lock: ReleaseLock, work: Work): Promise<Outcome> {
    const ledger = this.#ledger;
    const reader = { cluster: this.#cluster, signal: this.#signal };
    if (work.revision) Object.assign(work.plan, await baselineFor(reader, ledger, work, this.#options));
    lock.assertHeld();
    const held = linkSignals(this.#signal, lock.lost);
    const revision = await beginRevision({ cluster: this.#cluster, signal: held.signal }, ledger, work).finally(
      held.unlink,
    );
    this.#show(progressOf(revision));
    const unrecorded = new AbortController();
    const { signal, unlink } = linkSignals(this.#signal, lock.lost, unrecorded.signal);
    const journal = new Journal(ledger, lock, {
      onProgress: (progress) => this.#show(progress),
      onFailure: (error) => unrecorded.abort(error),
    });
    const setup = { ...work, cluster: this.#cluster, id: ledger.id, lock, revision, settings: this.#options, signal };
    const waive = (finding: Finding): Finding => withWaivers(finding, this.#options.waivers ?? []);
    const result = await rollOut({ ...setup, waive }, journal).finally(unlink);
    if (!endsRelease(revision.operation) || result.stop || result.failures.length > 0)
      return this.#close(journal, work, result);
    await journal.detach();
    return this.#finishUninstall(lock, work, ledger.latest ?? revision, result.kept);
  }

  async #close(journal: Journal, work: Work, { failures, stop, notVerified, kept }: RunResult): Promise<Outcome> {
    const ledger = this.#ledger;
    const succeeded = !stop && failures.length === 0;
    const message = succeeded
      ? successMessage(ledger.id.name, ledger.latest as RevisionRecord)
      : failureMessage(failures, stop && messageOf(stop.reason));
    const isInterrupted = stop !== undefined && !(stop.reason instanceof TimeoutError);
    const state: Ending["state"] = succeeded ? "succeeded" : isInterrupted ? "interrupted" : "failed";
    const finished: Finished = { outcome: succeeded ? "succeeded" : "failed", message, failures, notVerified, kept };
    const error = isInterrupted ? stop : undefined;
    // Asking an unreachable cluster again would only make the user wait as long once more.
    if (stop?.reason instanceof ClusterAccessError) return { finished, error };
    try {
      // A hook or an operator may have made a namespace that was missing at the start.
      if (!isInterrupted) await ledger.plans.storeRemoteParts({ signal: this.#lock?.lost });
      await journal.close({ state, message, waitingOn: failures, notVerified, kept }, work.inventory);
    } catch (reason) {
      const unrecorded = failureMessage([], `the outcome could not be recorded: ${messageOf(reason)}`);
      return {
        finished: { ...finished, outcome: "failed", message: succeeded ? unrecorded : message },
        error: error ?? { reason },
      };
    }
    if (!isInterrupted) await this.#sweep();
    return { finished, error, revision: ledger.latest };
  }

  /** A chunk that is left does no harm, and the next revision sweeps again. */
  async #sweep(): Promise<void> {
    await this.#ledger
      .sweep(() => this.#lock?.assertHeld(), { signal: this.#options.signal })
      .catch((error: unknown) => {
        if (!(error instanceof PawlError)) throw error;
      });
  }

  #finishUninstall(lock: ReleaseLock, work: Work, revision: RevisionRecord, kept: RunResult["kept"]): Promise<Outcome> {
    const ledger = this.#ledger;
    const setup = {
      ...work,
      cluster: this.#cluster,
      id: ledger.id,
      lock,
      revision,
      settings: { discardHome: this.#options.discardHome },
      signal: this.#signal,
    };
    return finishUninstall(setup, ledger, kept, (progress) => this.#show(progress));
  }

  #show(progress: Progress): void {
    this.#options.onEvent?.({ type: "progress", ...progress });
  }
}

/** Runs an operation up to, and without, its `finished` event. */
export function execute(
  cluster: Cluster,
  id: ReleaseId,
  options: OperationOptions,
  prepare: Prepare,
): Promise<Outcome> {
  return withDeadline(options, async (signal) => {
    const ledger = await Ledger.open(cluster, id, { signal });
    return new Execution(cluster, ledger, options, signal).run(prepare);
  });
}

/** Sends the last event. An interruption or a lost cluster then rejects, so that no caller takes it for a verdict. */
export function conclude({ finished, error }: Outcome, { onEvent }: Pick<OperationOptions, "onEvent">): Finished {
  onEvent?.({ type: "finished", ...finished });
  if (error) throw error.reason;
  return finished;
}
