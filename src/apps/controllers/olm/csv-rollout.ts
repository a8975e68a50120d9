import type { KubeObject } from "../../../core/k8s/object.js";
import { messageOf } from "../../../core/primitives/index.js";
import type { Progress, ReleaseEvent } from "../../../core/release/events.js";
import type { ReleaseId } from "../../../core/release/release.js";
import { outcomeSeenFrom, progressSeenFrom } from "../../../core/release/visibility.js";
import { type ApplyResult, apply } from "../../../engine/operations/apply.js";
import type { Context } from "../../../io/runtime/context.js";
import { progressLine } from "../../report/progress-text.js";
import { optionsIn } from "../options.js";
import type { ControllerSettings } from "../program.js";
import { setPhase } from "./csv-status.js";
import type { DesiredSpec } from "./desired-spec.js";
import { adoptingAsExpected, asInstaller } from "./installer.js";
import { type Installation, operatorSource } from "./operator-source.js";

export interface Rollout {
  id: ReleaseId;
  installation: Installation;
  desired: DesiredSpec;
  /** The CSVs that this one takes the place of. */
  replaced: readonly KubeObject[];
  /** Whether these inputs have been applied before, so that this only corrects drift. */
  isRepeat: boolean;
  /** Whether the CSV has never been the installed one. */
  isNew: boolean;
}

const PROGRESS_EVERY_MS = 2000;

/** Shows a rollout on its CSVs, one write at a time. Nothing shows until the checks have passed and there is work. */
class PhaseReporter {
  readonly #rollout: Rollout;
  readonly #context: Context;
  #writes: Promise<void> = Promise.resolve();
  #latest: Progress | undefined;
  #timer: NodeJS.Timeout | undefined;

  constructor(rollout: Rollout, context: Context) {
    this.#rollout = rollout;
    this.#context = context;
  }

  handle(progress: Progress): void {
    if (progress.done === progress.total) return;
    this.#latest = progress;
    if (this.#timer) return;
    this.#timer = setInterval(() => this.#enqueue(() => this.#show()), PROGRESS_EVERY_MS);
    this.#enqueue(() => this.#begin());
  }

  close(): Promise<void> {
    clearInterval(this.#timer);
    return this.#writes;
  }

  #enqueue(write: () => Promise<void>): void {
    const { log, signal } = this.#context;
    this.#writes = this.#writes.then(write).catch((error: unknown) => {
      if (!signal.aborted) log.error("Could not show the progress", { error: messageOf(error) });
    });
  }

  async #begin(): Promise<void> {
    const { cluster } = this.#context;
    const {
      installation: { csv },
      replaced,
      isNew,
    } = this.#rollout;
    for (const old of replaced)
      await setPhase(cluster, old, "Replacing", "BeingReplaced", `being replaced by csv: ${csv.metadata.name}`);
    if (isNew) await setPhase(cluster, csv, "InstallReady", "AllRequirementsMet", "The checks have passed.");
    await this.#show();
  }

  async #show(): Promise<void> {
    const { cluster } = this.#context;
    if (this.#latest)
      await setPhase(
        cluster,
        this.#rollout.installation.csv,
        "Installing",
        "InstallWaiting",
        progressLine(this.#latest),
      );
  }
}

/** Applies a CSV through the engine. A change that fails is rolled back, where the engine can do that. */
export async function rollOutCsv(
  rollout: Rollout,
  settings: ControllerSettings,
  context: Context,
  signal: AbortSignal,
): Promise<ApplyResult> {
  const { id, installation, desired, isRepeat, isNew } = rollout;
  const source = operatorSource(installation);
  const { convert, ...asked } = optionsIn(desired.choices);
  const reporter = new PhaseReporter(rollout, context);
  const { settleMs, timeoutMs } = settings;
  const options = {
    settleMs,
    timeoutMs,
    signal,
    rollbackOnFailure: !isRepeat,
    onNotice: (notice: string) => context.log.info(notice),
  };
  const onEvent = (event: ReleaseEvent): void => {
    if (event.type === "progress") reporter.handle(progressSeenFrom(id.namespace, event));
  };
  return asInstaller(id, installation.scope, context, (cluster) =>
    adoptingAsExpected(id, { ...asked, convert: isNew ? convert : undefined }, context, async (choices) =>
      outcomeSeenFrom(id.namespace, await apply(cluster, id, source, { ...choices, ...options, onEvent })),
    ),
  ).finally(() => reporter.close());
}
