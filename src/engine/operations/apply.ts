import { PawlError } from "../../core/primitives/index.js";
import type { Finished } from "../../core/release/events.js";
import type { Finding } from "../../core/release/finding.js";
import type { ReleaseId } from "../../core/release/release.js";
import type { Source } from "../../inputs/sources/source.js";
import type { Cluster } from "../../io/kube/cluster.js";
import { type RevisionRecord, unfinishedRevisions } from "../ledger/record.js";
import { conclude, execute, type Outcome } from "./execute.js";
import type { OperationOptions } from "./operation.js";
import type { ReleaseOptions } from "./prepare.js";
import { prepareApply, validateOptions } from "./prepare-apply.js";
import { prepareRollback } from "./rollback.js";
import { withFindings } from "./values/choose-values.js";

export interface ApplyOptions extends OperationOptions, ReleaseOptions {
  /** Goes back to the last revision that succeeded, unless the plan has passed its point of no return. */
  rollbackOnFailure?: boolean;
  /** What was found beforehand, as by a rehearsal. An error among them refuses the apply. */
  findings?: readonly Finding[];
}

export interface ApplyResult extends Finished {
  /** Those of the checks, which `onEvent` has had one by one. */
  findings: Finding[];
  /** It failed, and the rollback that followed succeeded. */
  rolledBack: boolean;
}

/** A revision that failed earlier may have passed the point, so that the last one's plan no longer shows it. */
function refusePastNoReturn(revisions: readonly RevisionRecord[]): void {
  const past = unfinishedRevisions(revisions).find(({ pastNoReturn }) => pastNoReturn);
  if (past) throw new PawlError(`revision ${past.revision} is past its point of no return, since ${past.pastNoReturn}`);
}

async function goBack(cluster: Cluster, id: ReleaseId, failed: Outcome, options: ApplyOptions): Promise<Outcome> {
  const withSequel = (sequel: string): Finished => ({
    ...failed.finished,
    message: `${failed.finished.message}. ${sequel}`,
  });
  const { pastNoReturn, operation } = failed.revision ?? {};
  if (operation === "install") return { finished: withSequel("Not rolled back: no earlier revision succeeded.") };
  if (pastNoReturn)
    return { finished: withSequel(`Not rolled back: the plan is past its point of no return, since ${pastNoReturn}.`) };
  let isAnnounced = false;
  // What was said about the new version, such as its reference or its images, does not hold for the old.
  const { repair, noHooks, waivers, handover, replacesOlm, visibleNamespaces } = options;
  try {
    const back = await execute(cluster, id, options, async (ledger, signal) => {
      refusePastNoReturn(ledger.revisions);
      const prepared = await prepareRollback({ cluster, signal }, ledger, {
        repair,
        noHooks,
        waivers,
        handover,
        replacesOlm,
        visibleNamespaces,
      });
      if (!isAnnounced) options.onNotice?.(`${failed.finished.message}. Rolling back.`);
      isAnnounced = true;
      return prepared;
    });
    const { outcome, message } = back.finished;
    return {
      ...back,
      finished: withSequel(outcome === "succeeded" ? message : `The rollback did not succeed either. ${message}`),
    };
  } catch (reason) {
    if (!(reason instanceof PawlError)) throw reason;
    return {
      finished: withSequel(`Not rolled back: ${reason.message}.`),
      error: options.signal?.aborted ? { reason } : undefined,
    };
  }
}

/**
 * Installs, upgrades or resumes a release. It resolves with the outcome, a refusal or a failure too, and rejects on bad
 * input, an unreachable cluster or an abort.
 */
export async function apply(
  cluster: Cluster,
  id: ReleaseId,
  source: Source,
  options: ApplyOptions = {},
): Promise<ApplyResult> {
  validateOptions(options);
  const outcome = await execute(cluster, id, options, async (ledger, signal) => {
    const prepared = await prepareApply({ cluster, signal }, ledger, source, options);
    return { ...prepared, result: withFindings(prepared.result, options.findings ?? [], options.waivers) };
  });
  const goesBack = options.rollbackOnFailure && outcome.finished.outcome === "failed" && !outcome.error;
  const last = goesBack ? await goBack(cluster, id, outcome, options) : outcome;
  const rolledBack = last.revision?.operation === "rollback" && last.revision.state === "succeeded";
  return { ...conclude(last, options), findings: outcome.findings ?? [], rolledBack };
}
