import { leaseHolderOf } from "../../../core/health/wait-cycle.js";
import { LEASE } from "../../../core/k8s/kinds.js";
import { type KubeObject, keyOf, nameOf, refOf } from "../../../core/k8s/object.js";
import { numberAt, objectsAt, stringAt } from "../../../core/primitives/json.js";
import type { Wait } from "../../../core/release/events.js";
import { pause } from "../../../io/http/abort.js";

import { listAll, unlessForbidden } from "../../../io/kube/reading.js";
import { clusterTime } from "../handover/scene.js";
import { type Run, StepFailure } from "../run.js";
import { Pending } from "../waits.js";
import { evaluateDenials } from "./denials.js";
import { type Relapse, relapsesIn } from "./resources.js";
import { changedWorkloads, denialsOf, ownPodsOf } from "./subjects.js";

/** Long enough for an operator's first pass over its resources. In the sandbox none runs. */
const DEFAULT_SETTLE_MS = { real: 15_000, sandbox: 5000 };
const LOOK_EVERY_MS = 3000;
/** A candidate notices within this time that a Lease has run out. */
const RETRY_MS = 5000;

function restartsOf(pod: KubeObject): number {
  return objectsAt(pod, "status", "containerStatuses").reduce(
    (sum, status) => sum + (numberAt(status, "restartCount") ?? 0),
    0,
  );
}

/** A new pod does no work until the old one's Lease has run out, so there would be nothing to see. */
async function awaitLeadership(run: Run, workload: KubeObject): Promise<void> {
  const { name, namespace } = workload.metadata;
  await run.waits.until(refOf(workload), async () => {
    const [leases = [], pods] = await Promise.all([
      listAll(run, { ...LEASE, namespace }).catch(unlessForbidden),
      ownPodsOf(run, workload),
    ]);
    const orphaned = leases.filter((lease) => {
      const holder = leaseHolderOf(lease) ?? "";
      // A Deployment's pod is named after it, with two suffixes.
      return holder.replace(/(-[^-]+){2}$/, "") === name && !pods.some(({ metadata }) => metadata.name === holder);
    });
    const now = orphaned.length > 0 ? await clusterTime(run) : 0;
    const endOf = (lease: KubeObject): number =>
      Date.parse(stringAt(lease, "spec", "renewTime") ?? "") +
      (numberAt(lease, "spec", "leaseDurationSeconds") ?? 0) * 1000;
    const held = orphaned.find((lease) => endOf(lease) + RETRY_MS > now);
    return held && new Pending(`no new pod leads yet, since ${nameOf(held)} of the old one has to run out`);
  });
}

/** Watches the changed workloads until they, and the resources that they manage, have been well for a whole period. */
class Settling {
  readonly #run: Run;
  readonly #workloads: readonly KubeObject[];
  readonly #periodMs: number;
  readonly #restarts = new Map<string | undefined, number>();
  readonly #reportedDenials = new Set<string>();
  #failingSince = new Map<string, number>();
  #hasLooked = false;
  #shown: Wait | undefined;

  constructor(run: Run, workloads: readonly KubeObject[], periodMs: number) {
    this.#run = run;
    this.#workloads = workloads;
    this.#periodMs = periodMs;
  }

  async watch(first: KubeObject, awaitAll: () => Promise<boolean>): Promise<void> {
    // The wait is shown during a look too, or the ledger could record at that moment that there is none.
    do await this.#run.waits.showing((show) => this.#awaitCalmPeriod(first, show));
    while (await awaitAll());
  }

  async #awaitCalmPeriod(first: KubeObject, show: (wait: Wait) => void): Promise<void> {
    const run = this.#run;
    const requirement = `it has to stay healthy for ${this.#periodMs / 1000}s`;
    for (let calmSince = performance.now(), isLast = false; ; ) {
      const relapses = await relapsesIn(run);
      const restart = await this.#lookAtPods(relapses);
      const problem =
        this.#evaluate(relapses) ?? (restart && { ...restart, reason: `${restart.reason}; ${requirement}` });
      if (isLast && !problem) return;
      if (problem) calmSince = performance.now();
      // A restart stays on show, since the next may be most of a period away.
      if (problem || !this.#shown?.reason.endsWith(requirement))
        this.#shown = problem ?? { object: refOf(first), reason: requirement };
      show(this.#shown);
      const leftMs = this.#periodMs - (performance.now() - calmSince);
      isLast = leftMs <= LOOK_EVERY_MS;
      await pause(Math.min(leftMs, LOOK_EVERY_MS), run.signal);
    }
  }

  /** Fails on a new denial, and gives a restart since the last look. */
  async #lookAtPods(relapses: readonly Relapse[]): Promise<Wait | undefined> {
    const run = this.#run;
    const restarts = await Promise.all(
      this.#workloads.map(async (workload): Promise<Wait[]> => {
        const pods = await ownPodsOf(run, workload);
        const { denials, unread } = (await run.isSandbox())
          ? { denials: [], unread: "no container runs in the sandbox" }
          : await denialsOf(run, pods);
        if (unread && pods.length > 0) run.cannotVerify(refOf(workload), `its log was not read: ${unread}`, "log");
        await evaluateDenials(
          run,
          workload,
          [...denials, ...relapses.flatMap((relapse) => relapse.denials)],
          this.#reportedDenials,
        );
        const restarted = pods.filter(
          (pod) => this.#hasLooked && restartsOf(pod) > (this.#restarts.get(pod.metadata.uid) ?? 0),
        );
        for (const pod of pods) this.#restarts.set(pod.metadata.uid, restartsOf(pod));
        return restarted.map((pod) => ({ object: refOf(workload), reason: `${nameOf(pod)} keeps restarting` }));
      }),
    );
    this.#hasLooked = true;
    return restarts.flat()[0];
  }

  /** A resource that is being worked on is waited for. One that fails gets one period to recover. */
  #evaluate(relapses: readonly Relapse[]): Wait | undefined {
    const now = performance.now();
    const failing = relapses.filter(({ isFailing }) => isFailing);
    this.#failingSince = new Map(
      failing.map(({ object }) => [keyOf(object), this.#failingSince.get(keyOf(object)) ?? now]),
    );
    const lost = failing.find(({ object }) => now - (this.#failingSince.get(keyOf(object)) ?? now) >= this.#periodMs);
    if (lost) throw new StepFailure(`it was healthy before the upgrade, and now ${lost.reason}`, lost.object);
    const [first] = relapses;
    return first && { object: first.object, reason: first.reason };
  }
}

/**
 * Ready is not working: a pod may crash a second later, or be refused what it needs. `awaitAll` waits until every object
 * is healthy, and tells whether it had to.
 */
export async function settle(run: Run, awaitAll: () => Promise<boolean>): Promise<void> {
  const workloads = changedWorkloads(run.plan);
  const [first] = workloads;
  if (!first || run.settings.settleMs === 0) return;
  const periodMs = run.settings.settleMs ?? DEFAULT_SETTLE_MS[(await run.isSandbox()) ? "sandbox" : "real"];
  if (run.plan.baseline) await Promise.all(workloads.map((workload) => awaitLeadership(run, workload)));
  await new Settling(run, workloads, periodMs).watch(first, awaitAll);
}
