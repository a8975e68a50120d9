import { CLUSTER_OPERATOR, isKind } from "../../../core/k8s/kinds.js";
import type { KubeObject } from "../../../core/k8s/object.js";
import { backoffMs, ClusterAccessError, InterruptedError, messageOf } from "../../../core/primitives/index.js";
import type { Progress, ReleaseEvent, Wait } from "../../../core/release/events.js";
import type { Finding } from "../../../core/release/finding.js";
import { type ApplyResult, apply } from "../../../engine/operations/apply.js";
import type { ReleaseOptions } from "../../../engine/operations/prepare.js";
import type { Source } from "../../../inputs/sources/source.js";
import { linkSignals, pause } from "../../../io/http/abort.js";
import type { Context } from "../../../io/runtime/context.js";
import { withAnnotations } from "../options.js";
import type { ControllerSettings } from "../program.js";
import type { Platform } from "./platform.js";
import { hashOf, isCompleted, withConditions, withCount, withSuccess } from "./status.js";
import type { StatusWriter } from "./status-writer.js";
import { describeStuck, failingFor, StuckClock } from "./stuck.js";

/** For the kinds that are not watched. */
const RESYNC_MS = 180_000;
/** The edits of one command come together, and so do those of a pass itself. */
const GATHER_MS = 2000;
/** What is still awaited after this, in a version that was whole, is failing. */
const DRIFT_CORRECTION_MS = 60_000;
const RECONSIDER_MS = 2000;
const AFTER_FAILURE = { firstMs: 2000, longestMs: 60_000 };

export interface Setting {
  context: Context;
  settings: ControllerSettings;
  platform: Platform;
  writer: StatusWriter;
  operatorNamed(this: void, name: string): KubeObject | undefined;
}

export interface Job {
  source: Source;
  choices: ReleaseOptions;
  /** Whether the first pass runs a failed Job again. */
  rerunFailed: boolean;
}

interface Ending {
  finished: ApplyResult;
  last: Progress | undefined;
}

/** How long a drift correction may run before a newer change cancels it. One that could be settling gets the time to finish that. */
function driftBudgetOf(waits: readonly Wait[], { settleMs = 0 }: ControllerSettings): number {
  const isHeldUp = waits.some(({ object, failed }) => failed || isKind(object, CLUSTER_OPERATOR));
  return isHeldUp ? 5000 : Math.max(20_000, settleMs + 5000);
}

function asWait({ object, rule, message, remedy, remedyParts }: Finding): Wait {
  return {
    object,
    reason: `${rule}: ${message}. ${withAnnotations(remedyParts ?? remedy, "ClusterVersion")}`,
    failed: true,
  };
}

/** Applies one payload until it is fully applied, and from then on whenever the cluster may have drifted from it. */
export class SyncLoop {
  readonly #setting: Setting;
  readonly #job: Job;
  readonly #clock: StuckClock;
  readonly #stopping = new AbortController();
  readonly #ended: Promise<void>;
  #alarm = new AbortController();
  #rerunsFailed: boolean;

  constructor(setting: Setting, job: Job) {
    this.#setting = setting;
    this.#job = job;
    this.#rerunsFailed = job.rerunFailed;
    this.#clock = new StuckClock(setting.writer.status.stuckManifests);
    const { signal, unlink } = linkSignals(setting.context.signal, this.#stopping.signal);
    this.#ended = this.#repeat(signal).finally(unlink);
  }

  /** Brings the next pass forward. */
  wake(): void {
    this.#alarm.abort();
  }

  /** Resolves once the ledger says how far the pass came, and its lock is free. */
  stop(): Promise<void> {
    this.#stopping.abort(new InterruptedError());
    return this.#ended;
  }

  async #repeat(signal: AbortSignal): Promise<void> {
    const { context, writer } = this.#setting;
    for (let failures = 0; !signal.aborted; ) {
      this.#alarm = new AbortController();
      try {
        failures = (await this.#pass(signal)) ? 0 : failures + 1;
      } catch (error) {
        if (signal.aborted) return;
        failures++;
        context.log.error("The pass failed", { error: messageOf(error) });
        if (!(error instanceof ClusterAccessError))
          writer.set({ type: "Failing", status: "True", reason: "UpdatePayloadFailed", message: messageOf(error) });
      }
      const woken = linkSignals(signal, this.#alarm.signal);
      await pause(failures === 0 ? RESYNC_MS : backoffMs(failures, AFTER_FAILURE) - GATHER_MS, woken.signal).catch(
        () => {},
      );
      woken.unlink();
      await pause(GATHER_MS, signal).catch(() => {});
    }
  }

  async #pass(signal: AbortSignal): Promise<boolean> {
    const { settings, platform, writer } = this.#setting;
    const { source } = this.#job;
    const { revisions, latest } = await platform.ledger();
    // The last leader may have died between the ledger's word and the status's. Another count must not begin then.
    if (!isCompleted(writer.status) && latest?.state === "succeeded" && latest.sourceDigest === source.digest)
      await this.#succeed(latest);
    const applied = revisions.findLast(({ state }) => state === "succeeded");
    // Someone may have moved the release by hand, with `pawl rollback` say.
    if (applied) writer.edit((status) => ({ ...status, appliedHash: hashOf(applied.sourceDigest) }));
    // Also after a change of capabilities or overrides, which must not wait behind an ailing operator either.
    const correctsDrift = isCompleted(writer.status) && applied?.version === writer.status.history[0]?.version;
    const timeoutMs = correctsDrift
      ? Math.min(settings.timeoutMs || Infinity, DRIFT_CORRECTION_MS + (settings.settleMs ?? 0))
      : settings.timeoutMs;
    const ending = await this.#apply(correctsDrift, timeoutMs, signal);
    if (!ending) return true;
    const { finished, last } = ending;
    if (finished.outcome !== "refused") this.#rerunsFailed = false;
    if (finished.outcome === "succeeded" && last) await this.#succeed(last);
    else this.#fail(finished, correctsDrift, timeoutMs);
    return finished.outcome === "succeeded";
  }

  /** Undefined if it gave way to a change that only a fresh pass can take in. */
  async #apply(correctsDrift: boolean, timeoutMs: number, stop: AbortSignal): Promise<Ending | undefined> {
    const { context, settings, platform, writer } = this.#setting;
    let last: Progress | undefined;
    let waits: readonly Wait[] | undefined;
    const onEvent = (event: ReleaseEvent): void => {
      if (event.type !== "progress") return;
      writer.edit((status) => withCount(status, event));
      // The first event of a run lists no waits yet, and what was stuck before it most likely still is.
      if (last) this.#show((waits = event.waitingOn), correctsDrift, timeoutMs);
      last = event;
    };
    const [outdated, startedAt] = [new AbortController(), performance.now()];
    const ticking = setInterval(() => {
      if (!waits?.length) return;
      // How long something has been stuck decides whether it is failing, and no event marks that.
      this.#show(waits, correctsDrift, timeoutMs);
      const hasHadItsTime = performance.now() - startedAt > driftBudgetOf(waits, settings);
      if (correctsDrift && this.#alarm.signal.aborted && hasHadItsTime) outdated.abort(new InterruptedError());
    }, RECONSIDER_MS);
    const { signal, unlink } = linkSignals(stop, outdated.signal);
    const run = { sameVersion: correctsDrift, settleMs: settings.settleMs, rerunFailed: this.#rerunsFailed, timeoutMs };
    try {
      const options = { ...this.#job.choices, ...run, signal, onEvent };
      return { finished: await apply(context.lingering, platform.id, this.#job.source, options), last };
    } catch (error) {
      if (outdated.signal.aborted) return undefined;
      throw error;
    } finally {
      clearInterval(ticking);
      unlink();
    }
  }

  async #succeed(count: Pick<Progress, "revision" | "total">): Promise<void> {
    const { context, writer } = this.#setting;
    const hasChanged = !isCompleted(writer.status);
    this.#clock.forget();
    writer.edit((status, now) => withSuccess(status, { ...count, sourceDigest: this.#job.source.digest }, now));
    if (!hasChanged) return;
    context.log.info("Applied", { version: writer.status.desired?.version });
    await writer.flush();
  }

  #fail({ outcome, message, failures = [], findings }: ApplyResult, correctsDrift: boolean, timeoutMs: number): void {
    const { context, writer } = this.#setting;
    context.log.info("The pass ended", { outcome, detail: message });
    const stuck =
      outcome === "refused" ? findings.filter(({ severity }) => severity === "error").map(asWait) : failures;
    if (stuck.length > 0) this.#show(stuck, correctsDrift, correctsDrift ? 0 : timeoutMs);
    if (outcome !== "refused" && stuck.length > 0) return;
    const cause = stuck.length > 0 ? describeStuck(stuck) : message;
    writer.set({ type: "Failing", status: "True", reason: "UpdatePayloadFailed", message: cause });
  }

  /** In an update, operators are expected to be unavailable for a while. Once it is complete, none is. */
  #show(waits: readonly Wait[], correctsDrift: boolean, thresholdMs: number): void {
    const { writer, operatorNamed } = this.#setting;
    const thresholds = correctsDrift
      ? { operatorMs: 0, otherMs: thresholdMs }
      : { operatorMs: thresholdMs || DRIFT_CORRECTION_MS, otherMs: Infinity };
    writer.edit((status, now) => {
      const stuck = this.#clock.stamp(waits, now);
      const shown = { ...status, stuckManifests: stuck.length > 0 ? stuck : undefined };
      return withConditions(shown, [failingFor(stuck, operatorNamed, thresholds, now)], now);
    });
  }
}
