// What a run is put through. Each ends when the work is done, and says which faults really struck.
import { setTimeout as sleep } from "node:timers/promises";
import { vi } from "vitest";
import { expectRising, expectStaleWritesRefused } from "./invariants.js";
import { latch } from "./outage.js";
import type { Sent } from "./requests.js";
import { Storm } from "./storm.js";
import type { Launched, Trial } from "./trial.js";

export interface Suffered {
  /** Empty if the run never made the request that was to be struck, as happens to a poll. */
  faults: string[];
  staleWritesRefused?: number;
}

export type Ordeal = (trial: Trial) => Promise<Suffered>;

/** Longer than any of pawl's Leases. */
const PAUSE_MS = 16_000;
/** For a server that has woken to do its worst. A command gets until it ends. */
const AWAKE_MS = 1500;

const answered = (sent: Sent[]) =>
  vi.waitUntil(() => sent.every(({ request }) => request.status), { timeout: 60_000, interval: 10 });

async function succeed(trial: Trial): Promise<Launched> {
  const life = await trial.launch();
  await life.done;
  return life;
}

export const calm: Ordeal = async (trial) => (await succeed(trial), { faults: [] });

/** One pawl has to outlast it, with nobody to run it again. */
export const storm =
  (seed: number): Ordeal =>
  async (trial) => {
    const weather = new Storm(seed, trial.stage);
    const meddle = weather.faultFor.bind(weather);
    const life = await trial.launch({ secured: await weather.secured(), meddle });
    trial.notes = () => weather.struck.map(({ kind, name }) => `${kind} at ${name}`);
    await life.done;
    return { faults: weather.struck.map(({ kind }) => kind) };
  };

/** The server acts on the request, and the process is dead before the answer. Another then does the same work. */
export const kill =
  (at: string): Ordeal =>
  async (trial) => {
    const [struck, passed] = [latch(), [] as Sent[]];
    let isDead = false;
    const victim: Launched = await trial.launch({
      apart: true,
      meddle(sent) {
        if (isDead) return "drop";
        passed.push(sent);
        if (sent.name !== at) return "pass";
        isDead = victim.child!.kill("SIGKILL");
        struck.open();
        return "drop-answer";
      },
    });
    await Promise.race([struck.opened, victim.done]);
    if (!isDead) return { faults: [] };
    await victim.stop();
    await answered(passed);
    await trial.expireLeases();
    await succeed(trial);
    return { faults: ["kill -9"] };
  };

/**
 * The process is stopped with a write on its way, which no look at its clock can take back. Its Lease runs out, in real
 * time, and another does the work. Then the write arrives and the process wakes.
 */
export const pause =
  (at: string): Ordeal =>
  async (trial) => {
    const [struck, woken, late] = [latch(), latch(), [] as Sent[]];
    const victim: Launched = await trial.launch({
      apart: true,
      meddle(sent) {
        if (late.length === 0 && sent.name !== at) return "pass";
        if (late.push(sent) === 1) victim.child!.kill("SIGSTOP");
        struck.open();
        return woken.opened;
      },
    });
    await Promise.race([struck.opened, victim.done]);
    if (late.length === 0) return { faults: [] };
    victim.abandon?.();
    await Promise.all([succeed(trial), sleep(PAUSE_MS)]);
    const shownBefore = victim.shown.length;
    woken.open();
    await answered([...late]);
    victim.child!.kill("SIGCONT");
    await (victim.abandon ? sleep(AWAKE_MS) : victim.done.catch(() => {}));
    await victim.stop();
    // What it shows now is old news to the other's user, and must rise only for its own.
    expectRising(victim.shown, "shown by the paused process");
    victim.shown.length = shownBefore;
    const staleWritesRefused = expectStaleWritesRefused(late);
    // The user of a command that has failed runs it again.
    if (!victim.abandon && victim.child!.exitCode !== 0) await succeed(trial);
    return { faults: ["pause"], staleWritesRefused };
  };

/** The request waits for `outage`, which kills the API server. A command that gives up meanwhile is run once more. */
export const restart =
  (at: string, outage: { arrive(): Promise<void>; over: Promise<unknown> }): Ordeal =>
  async (trial) => {
    let isStruck = false;
    const life = await trial.launch({
      meddle: ({ name }) => (name === at ? ((isStruck = true), outage.arrive()) : "pass"),
    });
    const hasGivenUp = await life.done.then(
      () => false,
      (error: unknown) => {
        if (life.abandon || !/lost the lock|lost contact/.test(String(error))) throw error;
        return true;
      },
    );
    if (!isStruck) void outage.arrive();
    await outage.over;
    if (hasGivenUp) await succeed(trial);
    return { faults: isStruck ? ["API server restart"] : [] };
  };
