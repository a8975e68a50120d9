import { podProblem } from "../../../core/health/cause.js";
import { isBroken, isReady } from "../../../core/health/pod.js";
import { allowanceOf, unreadySince, type WaitCycle } from "../../../core/health/wait-cycle.js";
import { type KubeObject, nameOf, refOf } from "../../../core/k8s/object.js";
import { counted, listed, TimeoutError } from "../../../core/primitives/index.js";
import { numberAt } from "../../../core/primitives/json.js";
import type { PlannedObject } from "../../../core/release/step.js";
import { readLive } from "../../../io/kube/reading.js";
import { type Run, StepFailure } from "../run.js";
import { bringBack, clearMark, markedIn, stopPredecessor } from "./predecessor.js";
import { locksIn, type Succession, successionOf, waitCycleOf } from "./scene.js";
import { outagesOf } from "./webhooks.js";

/** No wait cycle can be told sooner. */
const LOOK_AFTER_MS = 3000;
/** For the garbage collector to remove a lock, and for a candidate that backs off to try again. */
const TAKEOVER_MS = 25_000;
/** A pod that has just been given a node still has to pull its image. */
const START_MS = 300_000;

/**
 * Breaks the wait cycle of one Deployment's rollout by stopping the old version, and brings that back if the new one
 * still fails. All its state is a mark on what it stopped, so that a resumed run carries on.
 */
export class Handover {
  readonly #run: Run;
  readonly #planned: PlannedObject;
  #hasStopped = false;
  /** Since when the new pod has been as it is now, with the old ones gone. */
  #alone: { phase: "starting" | "unready"; since: number; thresholdMs: number } | undefined;

  constructor(run: Run, planned: PlannedObject) {
    this.#run = run;
    this.#planned = planned;
  }

  /** Called for as long as the Deployment is not healthy. Gives a truer reason for the wait, if it has one. */
  async attend(deployment: KubeObject, waitedMs: number): Promise<string | undefined> {
    if (
      waitedMs < LOOK_AFTER_MS ||
      numberAt(deployment, "status", "observedGeneration") !== deployment.metadata.generation
    )
      return undefined;
    const succession = await successionOf(this.#run, deployment);
    if (markedIn(succession)) {
      this.#hasStopped = true;
      return this.#watchSuccessor(succession);
    }
    const cycle = await waitCycleOf(this.#run, succession);
    return cycle && this.#resolve(deployment, succession, cycle);
  }

  /** Ends as the wait for the Deployment does, once the mark is cleared or the old version is back. */
  async conclude<T>(wait: Promise<T>): Promise<T> {
    const run = this.#run;
    const ref = refOf(this.#planned.object);
    try {
      const result = await wait;
      const succession = await this.#successionIfStopped(run);
      const marked = succession && markedIn(succession);
      if (marked) await clearMark(run, marked.controller);
      return result;
    } catch (error) {
      // After Ctrl-C the new pod most likely comes up, and a rerun sees to it either way.
      if (!(error instanceof StepFailure || error instanceof TimeoutError)) throw error;
      const outcome = await run.afterwards((overtime) => this.#undo(overtime));
      if (outcome && error instanceof StepFailure) throw new StepFailure(`${error.message}; ${outcome}`, ref);
      if (outcome) await run.waits.showing(async (show) => show({ object: ref, reason: outcome }));
      throw error;
    }
  }

  async #successionIfStopped(run: Run): Promise<Succession | undefined> {
    const deployment = this.#hasStopped ? await readLive(run, refOf(this.#planned.object)) : undefined;
    return deployment && successionOf(run, deployment);
  }

  async #undo(run: Run): Promise<string | undefined> {
    const succession = await this.#successionIfStopped(run);
    return succession && !succession.newPods.some(isReady) ? bringBack(run, this.#planned, succession) : undefined;
  }

  async #resolve(deployment: KubeObject, succession: Succession, cycle: WaitCycle): Promise<string> {
    const run = this.#run;
    run.settings.onWaitCycle?.(refOf(deployment), cycle);
    if (run.settings.handover === false) return `${cycle.cause}; --no-handover keeps pawl from stopping the old pod`;
    const outages = await outagesOf(run, deployment, cycle);
    const blocking = outages.find(({ blocks }) => blocks);
    if (blocking) {
      return `${cycle.cause}; pawl leaves the old pod, since it serves the webhook ${blocking.webhook}, without which nobody could ${blocking.blocks}`;
    }
    const down =
      outages.length > 0
        ? ` Until the new pod is ready, ${listed(outages.map(({ webhook }) => webhook))} will refuse what it is asked.`
        : "";
    run.settings.onNotice?.(`Handing over ${nameOf(deployment)}: ${cycle.cause}. Stopping the old version.${down}`);
    this.#hasStopped = true;
    await stopPredecessor(run, succession, cycle.oldPod);
    return `handing over, since ${cycle.cause}`;
  }

  async #watchSuccessor({ newPods, predecessors }: Succession): Promise<string | undefined> {
    const stopping = predecessors.flatMap(({ pods }) => pods).filter(({ metadata }) => metadata.deletionTimestamp);
    if (stopping.length > 0) return `handing over: ${counted(stopping.length, "old pod")} still stopping`;
    const [pod] = newPods;
    if (!pod || newPods.some(isReady)) return undefined;
    const phase = unreadySince(pod) === undefined ? "starting" : "unready";
    if (this.#alone?.phase !== phase) {
      this.#alone = {
        phase,
        since: performance.now(),
        thresholdMs: phase === "starting" ? START_MS : await this.#thresholdFor(pod),
      };
    }
    if (newPods.every(isBroken) || performance.now() - this.#alone.since > this.#alone.thresholdMs) {
      throw new StepFailure(
        `${nameOf(pod)} fails even with the old version stopped: ${podProblem(pod) ?? "it is not ready"}`,
      );
    }
    return `handing over: the old version has stopped, and ${nameOf(pod)} is not yet ready`;
  }

  /** A Lease that its holder did not release has to run out first. */
  async #thresholdFor(pod: KubeObject): Promise<number> {
    const terms = (await locksIn(this.#run, pod.metadata.namespace))
      .filter(({ metadata }) => !metadata.name.startsWith("pawl."))
      .map((lock) => numberAt(lock, "spec", "leaseDurationSeconds") ?? 0);
    return allowanceOf(pod) + TAKEOVER_MS + Math.min(START_MS, Math.max(0, ...terms) * 1000);
  }
}
