import { secretScrubber } from "../../core/k8s/secrets.js";
import { ClusterAccessError, PawlError } from "../../core/primitives/index.js";
import type { Wait } from "../../core/release/events.js";
import { releaseRef } from "../../core/release/release.js";
import type { Step } from "../../core/release/step.js";
import { linkSignals } from "../../io/http/abort.js";
import type { Journal } from "../ledger/journal.js";
import { LeaseLostError } from "../ledger/lock.js";
import { actionOf } from "./actions.js";
import { stepsToSkip } from "./resume.js";
import { Run, type RunSetup, StepFailure } from "./run.js";
import { schedule } from "./schedule.js";

/** How a run ended. It succeeded if it has neither failures nor a `stop`. */
export interface RunResult {
  /** Steps that failed, and then those that were cut short. */
  failures: Wait[];
  /** What ended the run before its steps did: the signal's reason, or a fault that no step can work around. */
  stop?: { reason: unknown };
  notVerified: Wait[];
  kept: Wait[];
}

/** The failures go into the ledger's head, which is one Secret. */
const MAX_LOGS = 10;

const STALLED_AFTER_MS = 20_000;
const STALLED =
  "The workloads are not ready yet and may be waiting for a post hook, so those hooks start now, as under Helm.";

/** After such a fault no other step would fare better. */
function isFatal(error: unknown): boolean {
  return !(error instanceof PawlError) || error instanceof ClusterAccessError || error instanceof LeaseLostError;
}

class Rollout {
  readonly #run: Run;
  readonly #journal: Journal;
  readonly #halt = new AbortController();
  readonly #unlink: () => void;
  readonly #scrub: (text: string) => string;
  readonly #failures: Wait[] = [];
  readonly #cutShort: Step[] = [];
  #isComplete = false;

  constructor(setup: Omit<RunSetup, "onWaitsChanged">, journal: Journal) {
    const { signal, unlink } = linkSignals(setup.signal, this.#halt.signal);
    this.#run = new Run({ ...setup, signal, onWaitsChanged: () => journal.notesChanged() });
    this.#journal = journal;
    this.#unlink = unlink;
    this.#scrub = secretScrubber([...setup.plan.objects.map(({ object }) => object), ...setup.seen.live.values()]);
  }

  async run(): Promise<RunResult> {
    const { plan, settings, signal, waits, unproven, uncertainties, kept } = this.#run;
    // A step that an earlier attempt has done does not run again to say what it could not verify.
    for (const { object, reason } of this.#run.revision.unproven ?? []) this.#run.cannotVerify(object, reason);
    for (const { object, reason } of [...plan.kept, ...(this.#run.revision.kept ?? [])]) this.#run.keep(object, reason);
    this.#journal.follow(() => ({
      waitingOn: this.#scrubbed([...this.#failures, ...waits.list()]),
      unproven: this.#scrubbed([...unproven.values()]),
      kept: [...kept.values()],
    }));
    const skipped = stepsToSkip(plan, (index) => this.#journal.isDone(index));
    await schedule(
      plan.steps,
      async (step, index, onWritten) => skipped.has(index) || this.#attempt(step, index, onWritten),
      settings.rollbackOnFailure
        ? undefined
        : { afterMs: STALLED_AFTER_MS, onStalled: () => settings.onNotice?.(STALLED) },
    );
    this.#run.close();
    this.#unlink();
    const named = this.#cutShort.filter(({ object }) => object);
    const unfinished = (named.length > 0 ? named : this.#cutShort.slice(0, 1)).map((step) =>
      this.#failureOf(
        step,
        step.object ? `the step ${step.id} did not finish` : "its objects were still being verified",
      ),
    );
    const awaited = waits.list().length > 0 ? waits.list() : unfinished;
    return {
      failures: this.#isComplete ? [] : this.#scrubbed([...this.#failures, ...awaited]),
      stop: signal.aborted && !this.#isComplete ? { reason: signal.reason } : undefined,
      notVerified: this.#scrubbed([...unproven.values(), ...uncertainties.values()]),
      kept: [...kept.values()],
    };
  }

  async #attempt(step: Step, index: number, onWritten: () => void): Promise<boolean> {
    const run = this.#run;
    const { perform, needsRecord } = actionOf(step);
    const endTime = run.signal.aborted ? undefined : this.#journal.time(index);
    try {
      run.signal.throwIfAborted();
      if (step.noReturn) await this.#journal.passNoReturn(step.noReturn);
      else if (needsRecord) await this.#journal.flush();
      await perform(run, step, onWritten);
      // The journal stores the last step together with the outcome.
      if (index === run.plan.steps.length - 1) this.#isComplete = true;
      else this.#journal.markDone(index);
      return true;
    } catch (error) {
      if (!run.signal.aborted && isFatal(error)) this.#halt.abort(error);
      if (run.signal.aborted || !(error instanceof PawlError)) this.#cutShort.push(step);
      else
        this.#failures.push({
          ...this.#failureOf(step, error.message, error instanceof StepFailure ? error : undefined),
          failed: true,
        });
      return false;
    } finally {
      endTime?.();
    }
  }

  #failureOf(step: Step, reason: string, failure?: StepFailure): Wait {
    return {
      object: failure?.object ?? step.object ?? releaseRef(this.#run.id),
      reason,
      log: this.#failures.length < MAX_LOGS ? failure?.log : undefined,
    };
  }

  #scrubbed(waits: readonly Wait[]): Wait[] {
    return waits.map(({ log, ...wait }) => ({ ...wait, reason: this.#scrub(wait.reason), ...(log ? { log } : {}) }));
  }
}

/** Runs a plan's steps, marking each in the journal. It updates `setup.inventory`, and never rejects. */
export function rollOut(setup: Omit<RunSetup, "onWaitsChanged">, journal: Journal): Promise<RunResult> {
  return new Rollout(setup, journal).run();
}
