import { apply } from "../../engine/apply.js";
import type { PlanChoices } from "../../engine/prepare.js";
import { linkSignals, pause } from "../../kube/abort.js";
import { ClusterAccessError, InterruptedError, messageOf } from "../../model/errors.js";
import type { Finished, Progress, Wait } from "../../model/events.js";
import type { KubeObject } from "../../model/object.js";
import { delayAfter } from "../../operator/back-off.js";
import type { Context } from "../../operator/context.js";
import type { Source } from "../../sources/source.js";
import type { ControllerSettings } from "../program.js";
import type { Platform } from "./platform.js";
import { hashOf, isCompleted, withConditions, withCount, withSuccess } from "./status.js";
import type { StatusWriter } from "./status-writer.js";
import { describeStuck, failingFor, StuckClock } from "./stuck.js";

/** For the kinds that are not watched. */
const RESYNC_MS = 180_000;
/** The edits of one command come together, and so do those of a pass itself. */
const GATHER_MS = 2000;
/** Drift that comes during a pass waits for the next, so a pass that only mends is kept short. */
const MENDING_MS = 60_000;
const RECONSIDER_MS = 5000;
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
  choices: PlanChoices;
  /** Whether the first pass runs a failed Job again. */
  rerunFailed: boolean;
}

/** Applies one payload until it is whole, and from then on whenever the cluster may have drifted from it. */
export class Passes {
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
      await pause(failures === 0 ? RESYNC_MS : delayAfter(failures, AFTER_FAILURE) - GATHER_MS, woken.signal).catch(
        () => {},
      );
      woken.unlink();
      await pause(GATHER_MS, signal).catch(() => {});
    }
  }

  async #pass(signal: AbortSignal): Promise<boolean> {
    const { context, settings, platform, writer } = this.#setting;
    const { source, choices } = this.#job;
    const { revisions, latest } = await platform.ledger();
    // The last leader may have died between the ledger's word and the status's. Another count must not begin then.
    if (!isCompleted(writer.status) && latest?.state === "succeeded" && latest.sourceDigest === source.digest)
      await this.#succeed(latest);
    const applied = revisions.findLast(({ state }) => state === "succeeded");
    // Someone may have moved the release by hand, with `pawl rollback` say.
    if (applied) writer.edit((status) => ({ ...status, appliedHash: hashOf(applied.sourceDigest) }));
    // Also after a change of capabilities or overrides, which must not wait behind an ailing operator either.
    const onlyMends = isCompleted(writer.status) && applied?.version === writer.status.history[0]?.version;
    const timeoutMs = onlyMends ? Math.min(settings.timeoutMs || Infinity, MENDING_MS) : settings.timeoutMs;
    const errors: Wait[] = [];
    let last: Progress | undefined;
    let waits: readonly Wait[] | undefined;
    // How long something has been stuck decides whether it is failing, and no event marks that.
    const ticking = setInterval(() => waits && this.#show(waits, onlyMends, timeoutMs), RECONSIDER_MS);
    const finished = await apply(context.lingering, platform.id, source, {
      ...choices,
      sameVersion: onlyMends,
      settleMs: settings.settleMs,
      rerunFailed: this.#rerunsFailed,
      timeoutMs,
      signal,
      onEvent: (event) => {
        if (event.type === "finding" && event.severity === "error")
          errors.push({
            object: event.object,
            reason: `${event.rule}: ${event.message}. ${event.remedy}`,
            failed: true,
          });
        if (event.type !== "progress") return;
        writer.edit((status) => withCount(status, event));
        // The first event of a run lists no waits yet, and what was stuck before it most likely still is.
        if (last) this.#show((waits = event.waitingOn), onlyMends, timeoutMs);
        last = event;
      },
    }).finally(() => clearInterval(ticking));
    if (finished.outcome !== "refused") this.#rerunsFailed = false;
    if (finished.outcome === "succeeded" && last) await this.#succeed(last);
    else this.#fail(finished, errors, onlyMends, timeoutMs);
    return finished.outcome === "succeeded";
  }

  async #succeed(count: Pick<Progress, "revision" | "total">): Promise<void> {
    const { context, writer } = this.#setting;
    const isNews = !isCompleted(writer.status);
    this.#clock.forget();
    writer.edit((status, now) => withSuccess(status, { ...count, sourceDigest: this.#job.source.digest }, now));
    if (!isNews) return;
    context.log.info("Applied", { version: writer.status.desired?.version });
    await writer.flush();
  }

  #fail(
    { outcome, message, failures = [] }: Finished,
    errors: readonly Wait[],
    onlyMends: boolean,
    timeoutMs: number,
  ): void {
    const { context, writer } = this.#setting;
    context.log.info("The pass ended", { outcome, detail: message });
    const stuck = outcome === "refused" ? errors : failures;
    if (stuck.length > 0) this.#show(stuck, onlyMends, onlyMends ? 0 : timeoutMs);
    if (outcome !== "refused" && stuck.length > 0) return;
    const cause = stuck.length > 0 ? describeStuck(stuck) : message;
    writer.set({ type: "Failing", status: "True", reason: "UpdatePayloadFailed", message: cause });
  }

  /** In an update, operators are expected to be unavailable for a while. Once it is whole, none is. */
  #show(waits: readonly Wait[], onlyMends: boolean, patienceMs: number): void {
    const { writer, operatorNamed } = this.#setting;
    const patience = onlyMends
      ? { operatorMs: 0, otherMs: patienceMs }
      : { operatorMs: patienceMs || MENDING_MS, otherMs: Infinity };
    writer.edit((status, now) => {
      const stuck = this.#clock.stamp(waits, now);
      const shown = { ...status, stuckManifests: stuck.length > 0 ? stuck : undefined };
      return withConditions(shown, [failingFor(stuck, operatorNamed, patience, now)], now);
    });
  }
}
