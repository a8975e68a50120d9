import { setTimeout as sleep } from "node:timers/promises";
import { expect, inject, test } from "vitest";
import { Limiter } from "../../src/io/http/limiter.js";
import { startSandbox } from "../../src/io/sandbox/sandbox.js";
import { kill, type Ordeal, pause, restart, storm } from "./ordeals.js";
import { Outage } from "./outage.js";
import { Rig, type Verdict } from "./rig.js";
import { askedSchedules, FEWEST, type Schedule } from "./schedules.js";
import { tally } from "./tally.js";

/** A run mostly waits, for pods, Leases and retries. */
const LANES = 16;
const [PROBE_MS, MAX_LAG_MS] = [200, 60];
const RUNS_IN_AN_OUTAGE = 10;

const ORDEALS: Record<string, (at: string) => Ordeal> = { kill, pause, storm: (seed) => storm(Number(seed)) };

/** A CRD that comes or goes costs the whole cluster dearly, and less if they do so together. */
const hasCrd = ({ scenario }: Schedule) => Number(["migration", "purge"].includes(scenario.name));

/** Runs that starve each other lose their Leases, which is a fault that no schedule asked for. */
async function untilThereIsRoom(): Promise<void> {
  for (;;) {
    const startedAt = performance.now();
    for (let step = 0; step < 10; step++) await sleep(PROBE_MS / 10);
    if (performance.now() - startedAt < PROBE_MS + MAX_LAG_MS) return;
  }
}

async function inLanes(rig: Rig, schedules: Schedule[]): Promise<Verdict[]> {
  const [lanes, gate, { signal }] = [new Limiter(LANES), new Limiter(1), new AbortController()];
  let done = 0;
  const judge = async (schedule: Schedule) => {
    await gate.run(signal, untilThereIsRoom);
    const verdict = await rig.judge(schedule, ORDEALS[schedule.ordeal]!(schedule.at));
    if (++done % 100 === 0)
      process.stderr.write(`${done} of ${schedules.length} schedules after ${Math.round(process.uptime())} s\n`);
    return verdict;
  };
  const ordered = schedules.toSorted((a, b) => hasCrd(a) - hasCrd(b));
  return Promise.all(ordered.map((schedule) => lanes.run(signal, () => judge(schedule))));
}

/** They have the cluster to themselves, and several share each restart. */
async function inOutages(schedules: Schedule[]): Promise<Verdict[]> {
  if (schedules.length === 0) return [];
  const sandbox = await startSandbox();
  const own = await Rig.open(sandbox.kubeconfig);
  const verdicts: Verdict[] = [];
  try {
    await Promise.all(schedules.map(({ scenario }) => own.reference(scenario)));
    for (let from = 0; from < schedules.length; from += RUNS_IN_AN_OUTAGE) {
      const runs = schedules.slice(from, from + RUNS_IN_AN_OUTAGE);
      const outage = new Outage(sandbox, own.cluster, runs);
      const judge = (run: Schedule) => {
        const arrive = () => outage.arrive(run);
        return own.judge(run, restart(run.at, { arrive, over: outage.over })).finally(() => void arrive());
      };
      verdicts.push(...(await Promise.all(runs.map(judge))));
    }
    return verdicts;
  } finally {
    await own.close();
    await sandbox.stop();
  }
}

test("every schedule of faults ends where a run without faults does", async ({ onTestFinished }) => {
  const [rig, startedAt] = [await Rig.open(inject("kubeconfig")), performance.now()];
  onTestFinished(() => rig.close());
  const schedules = await askedSchedules((scenario) => rig.reference(scenario));

  const verdicts = [
    ...(await inLanes(
      rig,
      schedules.filter(({ ordeal }) => ordeal !== "restart"),
    )),
    ...(await inOutages(schedules.filter(({ ordeal }) => ordeal === "restart"))),
  ];

  process.stderr.write(`\n${tally(verdicts, (performance.now() - startedAt) / 1000)}\n`);
  expect(verdicts.flatMap(({ failure }) => failure ?? [])).toEqual([]);
  expect(verdicts.filter(({ faults }) => faults.length > 0).length).toBeGreaterThanOrEqual(FEWEST);
});
