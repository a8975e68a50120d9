import { replicasOf } from "../../../core/checks/workloads.js";
import type { ContainerRun } from "../../../core/k8s/container-run.js";
import { hasExited } from "../../../core/k8s/container-run.js";
import type { KubeObject } from "../../../core/k8s/object.js";
import { keyOf, nameOf, refOf } from "../../../core/k8s/object.js";
import type { Grant } from "../../../core/k8s/rbac.js";
import { podSpecOf } from "../../../core/k8s/workload.js";
import { groupBy, InterruptedError, listed, spanText } from "../../../core/primitives/index.js";
import { objectsAt } from "../../../core/primitives/json.js";
import type { Writes } from "../../../core/rehearsal/activity.js";
import { Activity, unlikeControl } from "../../../core/rehearsal/activity.js";
import type { Snapshot } from "../../../core/rehearsal/changes.js";
import type { PodFailure } from "../../../core/rehearsal/failures.js";
import { crashOf } from "../../../core/rehearsal/failures.js";
import type { Trial } from "../../../core/rehearsal/findings.js";
import { ErrorTally } from "../../../core/rehearsal/logs.js";
import { accessKey, grantKey } from "../../../core/rehearsal/requests.js";
import { Survivors } from "../../../core/rehearsal/survivors.js";
import type { RoleChange } from "../../../core/rehearsal/workloads.js";
import { isPodOf, workloadOfPod } from "../../../core/rehearsal/workloads.js";
import { describeGrants } from "../../../core/release/permission-text.js";
import type { RunningPod } from "../../../io/containers/running-pod.js";
import { pause } from "../../../io/http/abort.js";
import { accountMay } from "../../../io/kube/access-review.js";
import { readLive } from "../../../io/kube/reading.js";
import { cacheKey } from "../../../io/runtime/informer.js";
import { examine } from "../../rollout/examination.js";
import { Stage } from "./stage.js";

const TICK_MS = 200;
/** An operator is through once it has asked nothing new for this long. Slower timers stay unseen. */
export const QUIET_MS = 10_000;
/** For a program that is slow to make its first request. */
const SILENT_START_MS = 30_000;
/** A candidate may ask for its lock only twice a minute. */
const LOCK_WAIT_MS = 45_000;
/** Denials come in bursts. After one, the operator is restarted, since many ask only once. */
const RESTART_AFTER_MS = 2500;
const MAX_RESTARTS = 12;
const MAX_CRASHES = 3;
const REPEATS = 3;

export interface TrialOptions {
  /** The long-running workloads of this version. */
  workloads: readonly KubeObject[];
  /** Whether they have roles, and so are expected to make requests. */
  makesRequests: boolean;
  /** The CRDs whose objects they manage. Until they have read one of these kinds, they have not begun. */
  crds: readonly string[];
  roleChange: RoleChange;
  /** Both versions' objects. */
  release: readonly KubeObject[];
  limitMs: number;
  /** Brings the version about. Resolves with the reason if that fails. */
  work: (signal: AbortSignal) => Promise<string | undefined>;
  /** Present for the new version, whose denials are granted unless the control had them too. */
  control?: Pick<Trial, "activity" | "lastWrites" | "snapshot">;
  /** Asked when it is first quiet: whether its pods are to be replaced, and watched once more. */
  startsAgain?: (activity: Activity) => Promise<boolean>;
  onNotice?: (text: string) => void;
}

export type Observed = Pick<
  Trial,
  "activity" | "failures" | "lastWrites" | "endlessWrites" | "runs" | "errors" | "endedAt" | "obstacle"
>;

/** Watches one version from its start until it is quiet, keeps crashing, or runs out of time. */
class Watch {
  readonly #stage: Stage;
  readonly #options: TrialOptions;
  readonly #activity = new Activity();
  readonly #tally = new ErrorTally();
  readonly #stop = new AbortController();
  /** The pods of the version before, as long as they have not been restarted. */
  readonly #predecessors: Set<RunningPod>;
  readonly #handled = new Set<string>();
  readonly #toRestart = new Set<RunningPod>();
  /** The control's pods may start before it is watched. */
  #startedAt: number;
  #work: { startedAt: number; done: Promise<unknown>; endedAt?: number; failure?: string };
  /** What crashed before this may have crashed for want of a permission. */
  #lastGrantAt: number;
  #lastStirAt = Date.now();
  #deadline: number;
  #restarts = 0;
  /** Present once the upgrade is through. */
  #survivors: Survivors | undefined;
  /** What its first start showed, if it has had a second. */
  #first: Observed | undefined;

  constructor(stage: Stage, options: TrialOptions) {
    this.#stage = stage;
    this.#options = options;
    this.#predecessors = new Set(options.control ? stage.pods : []);
    for (const run of [...this.#predecessors].flatMap(({ runs }) => runs)) this.#tally.skip(run);
    this.#startedAt = options.control ? Date.now() : 0;
    this.#lastGrantAt = this.#startedAt;
    this.#deadline = Date.now() + options.limitMs;
    this.#work = this.#startWork();
  }

  async run(): Promise<Observed> {
    try {
      for (;;) {
        await Promise.race([pause(TICK_MS, this.#stage.signal), this.#work.done.then(() => pause(TICK_MS))]);
        await this.#look();
        const observed = await this.#conclude(Date.now());
        if (observed && !(await this.#startAgain(observed))) return observed;
      }
    } finally {
      this.#stop.abort(new InterruptedError());
      await this.#work.done.catch(() => {});
    }
  }

  async #startAgain(observed: Observed): Promise<boolean> {
    const { workloads, startsAgain, limitMs } = this.#options;
    const hasFailed = observed.obstacle !== undefined || observed.failures.some(({ hasRecovered }) => !hasRecovered);
    if (this.#first || hasFailed || !(await startsAgain?.(this.#activity))) return false;
    const pods = this.#pods.filter(({ object }) => isPodOf(object, workloads));
    this.#first = observed;
    this.#startedAt = this.#lastStirAt = Date.now();
    this.#deadline = Date.now() + limitMs;
    for (const pod of pods) this.#predecessors.add(pod);
    // A StatefulSet's pod comes back under the same name.
    this.#activity.forget(pods.map(cacheKey));
    await this.#stage.deletePods(pods);
    return true;
  }

  #startWork(): { startedAt: number; done: Promise<unknown> } {
    const work = {
      startedAt: Date.now(),
      done: this.#options
        .work(AbortSignal.any([this.#stop.signal, this.#stage.signal]))
        .then((failure): unknown => Object.assign(work, { endedAt: (this.#lastStirAt = Date.now()), failure })),
    };
    // The loop takes up a rejection at its next turn.
    work.done.catch(() => {});
    return work;
  }

  get #pods(): RunningPod[] {
    return this.#stage.pods.filter((pod) => !this.#predecessors.has(pod));
  }

  async #look(): Promise<void> {
    const stage = this.#stage;
    for await (const request of stage.readRequests()) {
      const pod = stage.podOf(request);
      this.#activity.note(request, !pod || !this.#predecessors.has(pod));
    }
    for (const { object, runs } of this.#pods)
      for (const run of runs) this.#tally.note(run, workloadOfPod(object) ?? refOf(object), Date.now());
    await stage.releaseAbandonedLeases();
    const { control } = this.#options;
    if (!control) return;
    await this.#grantDenials(control.activity);
    if (this.#work.endedAt !== undefined && this.#work.failure === undefined)
      await this.#adoptSurvivors(control.snapshot);
    if (this.#toRestart.size > 0 && Date.now() - this.#lastGrantAt > RESTART_AFTER_MS) await this.#restart();
  }

  async #grantDenials(control: Activity): Promise<void> {
    const granted: Grant[] = [];
    for (const request of this.#activity.denialsUnlike(control)) {
      const { account, denied, asked } = request;
      if (!denied || this.#handled.has(grantKey(request))) continue;
      // A role takes a moment to come into force.
      if (await accountMay(this.#stage, account, asked ?? denied)) {
        this.#activity.denials.delete(accessKey(request));
        continue;
      }
      await this.#stage.grant(account, denied);
      this.#handled.add(grantKey(request));
      granted.push(denied);
      const pod = this.#stage.podOf(request);
      if (pod && this.#restarts < MAX_RESTARTS) this.#toRestart.add(pod);
    }
    if (granted.length === 0) return;
    this.#lastGrantAt = Date.now();
    this.#options.onNotice?.(`The operator was denied, and is granted in the copy: ${describeGrants(granted)}.`);
  }

  /** A pod that the upgrade did not replace keeps its code, its settings and the watches that its old roles allowed. */
  async #adoptSurvivors(before: Snapshot): Promise<void> {
    if (this.#survivors) return;
    const [stage, { workloads, release, roleChange, onNotice }] = [this.#stage, this.#options];
    const after = await stage.readObjects(Survivors.refsFor(workloads, release), before);
    const survivors = (this.#survivors = new Survivors(before, after, release));
    // An upgrade takes permissions away last, so the new pods have started with the old version's too.
    if (roleChange === "narrows") for (const pod of this.#pods) this.#toRestart.add(pod);
    for (const pod of [...this.#predecessors].filter(({ phase, object }) => !phase && isPodOf(object, workloads))) {
      const live = await readLive(stage, refOf(pod.object), { metadataOnly: true });
      if (live?.metadata.uid !== pod.uid || live.metadata.deletionTimestamp) continue;
      if (survivors.isOutdated(pod.object) || survivors.hasNewSettings(pod.object)) {
        onNotice?.(`The upgrade leaves ${nameOf(live)} running as it was, so it is replaced in the copy.`);
        await stage.deletePods([pod]);
        continue;
      }
      this.#predecessors.delete(pod);
      if (roleChange !== "none") this.#toRestart.add(pod);
    }
  }

  /** The workloads of which no pod of the new version ran. One that had none before either is not missed beside another. */
  #unrun(): KubeObject[] {
    const [survivors, { workloads }] = [this.#survivors, this.#options];
    if (!survivors) return [];
    const ran = this.#pods.filter(({ object, runs }) => runs.length > 0 && !survivors.isOutdated(object));
    const hasPod = (workload: KubeObject, pods: Iterable<RunningPod>): boolean =>
      [...pods].some(({ object }) => isPodOf(object, [workload]));
    const unrun = workloads.filter((workload) => !hasPod(workload, ran));
    return unrun.length === workloads.length ? unrun : unrun.filter((each) => hasPod(each, this.#predecessors));
  }

  async #restart(): Promise<void> {
    const pods = [...this.#toRestart].filter(({ object }) => isPodOf(object, this.#options.workloads));
    this.#toRestart.clear();
    this.#restarts++;
    await Promise.all(pods.map((pod) => pod.restart()));
    this.#activity.forget(pods.map(cacheKey));
    this.#lastStirAt = Date.now();
    this.#deadline = Date.now() + this.#options.limitMs;
  }

  #crashes(): PodFailure[] {
    const crashes = this.#pods.flatMap((pod) => {
      const crash = crashOf(pod, podSpecOf(pod.object), this.#lastGrantAt);
      return crash ? { ...crash, workload: workloadOfPod(pod.object) ?? refOf(pod.object) } : [];
    });
    return [...groupBy(crashes, ({ workload }) => keyOf(workload)).values()].map(
      (same) => same.find(({ hasRecovered }) => !hasRecovered) ?? same[0],
    );
  }

  #keepsCrashing(): boolean {
    const crashesOf = ({ runs }: RunningPod): number =>
      Math.max(
        0,
        ...[
          ...groupBy(
            runs.filter((run) => hasExited(run) && run.startedAt > this.#lastGrantAt),
            ({ container }) => container,
          ).values(),
        ].map(({ length }) => length),
      );
    return this.#pods.some((pod) => crashesOf(pod) >= MAX_CRASHES);
  }

  #podsOf(workload: KubeObject): RunningPod[] {
    return this.#pods.filter(({ object, phase }) => !phase && isPodOf(object, [workload]));
  }

  /** One ready pod is enough: a leader's standby may never be. */
  #unready(): KubeObject[] {
    const isReady = ({ runs, isInitialized, object }: RunningPod): boolean =>
      isInitialized &&
      objectsAt(object, "spec", "containers").every(
        ({ name }) => runs.findLast(({ container }) => container === name)?.isReady,
      );
    return this.#options.workloads.filter(
      (workload) => replicasOf(workload) > 0 && !this.#podsOf(workload).some(isReady),
    );
  }

  get #lastStartAt(): number {
    return Math.max(0, ...this.#pods.flatMap(({ runs }) => runs.map(({ startedAt }) => startedAt)));
  }

  /** An upgrade that replaces no pod has no reason to make one speak. */
  get #isExpectedToSpeak(): boolean {
    return this.#options.makesRequests && this.#lastStartAt > this.#startedAt;
  }

  /** When the operator last did, or waited for, anything new. */
  #activeAt(now: number): number {
    if (this.#work.endedAt === undefined || this.#unready().length > 0) this.#lastStirAt = now;
    const startedAt = this.#lastStartAt;
    const isSilent =
      this.#isExpectedToSpeak &&
      this.#activity.lastReadOf(this.#options.crds) <= this.#startedAt &&
      now - startedAt < SILENT_START_MS;
    if (isSilent || now - this.#stage.awaitedLockAt < LOCK_WAIT_MS) this.#lastStirAt = now;
    return Math.max(this.#lastStirAt, this.#activity.lastNewAt, this.#stage.lastPodChangeAt, startedAt);
  }

  async #conclude(now: number): Promise<Observed | undefined> {
    const { failure, startedAt, endedAt } = this.#work;
    if (this.#toRestart.size > 0) return undefined;
    if (failure !== undefined && this.#options.control && this.#lastGrantAt > startedAt) {
      this.#work = this.#startWork();
      return undefined;
    }
    if (this.#keepsCrashing()) return this.#observed(now, []);
    const unlike = (least: number): Writes[] => {
      const { control } = this.#options;
      const since = now - QUIET_MS;
      const writes = control ? unlikeControl(this.#activity.writesSince(since), control.lastWrites) : [];
      return writes.filter(({ times }) => times.filter((at) => at > since).length >= least);
    };
    const quietMs = now - this.#activeAt(now);
    if (failure !== undefined) return this.#giveUp(now, failure);
    // Writes that repeat get as long again to stop.
    if (quietMs > (unlike(REPEATS).length > 0 ? 2 : 1) * QUIET_MS) return this.#observed(now, unlike(REPEATS));
    if (now < this.#deadline) return undefined;
    const limit = spanText(this.#options.limitMs);
    if (endedAt === undefined || this.#unready().length > 0)
      return this.#giveUp(now, `it was not ready after ${limit}`);
    return {
      ...this.#observed(now, unlike(1)),
      ...(unlike(1).length === 0 && { obstacle: `it was still at work after ${limit}` }),
    };
  }

  /** Says why the pods are not ready, if that is what held it up. */
  async #giveUp(now: number, obstacle: string): Promise<Observed> {
    const observed = this.#observed(now, []);
    const explained = new Set(
      observed.failures.filter(({ hasRecovered }) => !hasRecovered).map(({ workload }) => keyOf(workload)),
    );
    const failures = await Promise.all(
      this.#unready()
        .filter((workload) => !explained.has(keyOf(workload)))
        .map((workload) => this.#explainUnready(workload)),
    );
    const all = [...observed.failures, ...failures.flat()];
    return {
      ...observed,
      failures: all,
      obstacle: all.every(({ hasRecovered }) => hasRecovered) ? obstacle : undefined,
    };
  }

  async #explainUnready(workload: KubeObject): Promise<PodFailure[]> {
    const common = { workload: refOf(workload), hasRecovered: false };
    const run = this.#podsOf(workload)[0]?.runs.findLast(({ isReady, exit }) => !isReady && !exit);
    if (run)
      return [
        {
          ...common,
          what: `its container ${run.container} never became ready${run.problem ? `, since ${run.problem}` : ""}`,
          log: run.log,
        },
      ];
    // No container of it has started. If the upgrade has got as far as writing it, its health says why.
    const live = await readLive(this.#stage, common.workload);
    const health = live && (await examine(this.#stage, live, { seeksCause: true, baseline: live })).health;
    return health && health.state !== "healthy"
      ? [{ ...common, what: `no pod of it started: ${health.reason}`, log: "" }]
      : [];
  }

  #observed(now: number, endlessWrites: Writes[]): Observed {
    const activity = this.#activity;
    const failures = this.#crashes();
    const isMute = this.#isExpectedToSpeak && activity.lastReadOf(this.#options.crds) === 0 && failures.length === 0;
    const [runs, unrun] = [this.#pods.flatMap((pod) => pod.runs), this.#unrun()];
    // What it logged before a grant or a crash is told by that.
    const isUnexplained = ({ exit, startedAt }: ContainerRun): boolean =>
      !exit || (exit.wasStopped && startedAt > this.#lastGrantAt);
    const judged = this.#options.control ? runs.filter(isUnexplained) : runs;
    return {
      activity,
      failures: [...(this.#first?.failures ?? []), ...failures],
      errors: [...(this.#first?.errors ?? []), ...this.#tally.errorsOf(judged)],
      endedAt: now,
      lastWrites: activity.writesSince(now - QUIET_MS),
      endlessWrites,
      runs: runs.map((run) => ({ ...run })),
      ...(isMute && {
        obstacle: `it never ${this.#options.crds.length > 0 ? `read ${listed(this.#options.crds)}` : "made a request"}, so it did not begin its work`,
      }),
      ...(unrun.length > 0 && { obstacle: `no pod of the new version of ${listed(unrun.map(nameOf))} ran` }),
    };
  }
}

export function watchTrial(stage: Stage, options: TrialOptions): Promise<Observed> {
  return new Watch(stage, options).run();
}
