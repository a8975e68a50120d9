import { reportedSteps } from "../../core/plan/step-graph.js";
import { InputError } from "../../core/primitives/index.js";
import { type ReleaseId, UnknownReleaseError } from "../../core/release/release.js";
import type { ReleaseView } from "../../core/release/reports/dashboard.js";
import type { ReportedStep } from "../../core/release/reports/plan-report.js";
import type { Timeline } from "../../core/release/reports/timeline.js";
import type { CallOptions, Cluster } from "../../io/kube/cluster.js";
import { Ledger } from "../ledger/ledger.js";
import { doneStepsOf, type RevisionRecord, summaryOf } from "../ledger/record.js";
import { currentRevision } from "../ledger/status.js";
import { strideOf } from "../ledger/step-times.js";

const PLANS_KEPT = 4;

function timelineOf(record: RevisionRecord, planned: readonly ReportedStep[]): Timeline {
  const done = doneStepsOf(record);
  const steps = (record.times ?? []).flatMap(([index, startMs, endMs]) => {
    const step = planned[index];
    if (!step || step.action === "checkpoint") return [];
    const { id, action, object, noReturn } = step;
    return [{ id, action, object, noReturn, startMs, endMs, done: done.has(index) }];
  });
  return {
    ...summaryOf(record),
    steps: steps.sort((a, b) => a.startMs - b.startMs),
    stride: strideOf(record.total),
    pastNoReturn: record.pastNoReturn,
  };
}

/** Reads where revisions spent their time. A plan may take megabytes and never changes, so its steps are kept. */
export class Timelines {
  readonly #cluster: Cluster;
  readonly #steps = new Map<string, ReportedStep[]>();

  constructor(cluster: Cluster) {
    this.#cluster = cluster;
  }

  /** Of the latest revision, unless one is given. */
  async read(id: ReleaseId, revision: number | undefined, options: CallOptions = {}): Promise<ReleaseView> {
    const ledger = await Ledger.open(this.#cluster, id, options);
    const current = await currentRevision(this.#cluster, ledger, options);
    if (!current || !ledger.record) throw new UnknownReleaseError(id);
    const records = [...ledger.record.revisions.slice(0, -1), current];
    const record = records.find((each) => each.revision === (revision ?? current.revision));
    if (!record) throw new InputError(`the ledger of ${id.name} does not hold revision ${revision}`);
    const steps = ledger.record.erasing ? [] : await this.#stepsOf(ledger, record, options);
    return { history: records.map(summaryOf), timeline: timelineOf(record, steps) };
  }

  async #stepsOf(ledger: Ledger, record: RevisionRecord, options: CallOptions): Promise<ReportedStep[]> {
    const key = JSON.stringify([ledger.id, record.plan]);
    const steps = this.#steps.get(key) ?? reportedSteps(await ledger.planOf(record, options), new Set());
    this.#steps.set(key, steps);
    for (const stale of [...this.#steps.keys()].slice(0, -PLANS_KEPT)) this.#steps.delete(stale);
    return steps;
  }
}
