import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { inspect } from "node:util";
import { expect, vi } from "vitest";
import { ensureCrds } from "../../src/apps/controllers/olm/crds.js";
import { unlessAborted } from "../../src/io/http/abort.js";
import { Olm } from "../apps/controllers/olm.js";
import { calm, type Ordeal, type Suffered } from "./ordeals.js";
import type { Sent } from "./requests.js";
import type { Scenario } from "./scenario.js";
import { type Schedule, textOf } from "./schedules.js";
import { type Ending, Trial } from "./trial.js";

/** A run without faults. */
export interface Reference extends Ending {
  sent: Sent[];
}

export interface Verdict extends Suffered {
  schedule: Schedule;
  failure?: string;
}

const STUCK_AFTER_MS = Number(process.env.PAWL_FAULTS_STUCK ?? 240_000);

/** The lines on which two states differ, which Vitest would show only for an error that ends a test. */
function explain(error: any): string {
  if (typeof error?.expected !== "object")
    return String(error?.stack ?? error)
      .split("\n")
      .slice(0, 6)
      .join("\n");
  const differences = (ours: any, theirs: any, path: string): string[] =>
    ours && theirs && typeof ours === "object" && typeof theirs === "object"
      ? Object.keys({ ...ours, ...theirs }).flatMap((key) => differences(ours[key], theirs[key], `${path} ${key}`))
      : ours === theirs
        ? []
        : [
            `${path}: ${inspect(ours, { breakLength: Infinity })}, expected ${inspect(theirs, { breakLength: Infinity })}`,
          ];
  return [error.message, ...differences(error.actual, error.expected, " ")].join("\n");
}

/** Runs scenarios on one cluster, and checks each against its run without faults. */
export class Rig {
  readonly #olm: Olm;
  readonly #references = new Map<Scenario, Promise<Reference>>();
  readonly #cache = mkdtempSync(join(tmpdir(), "pawl-faults-"));

  private constructor(olm: Olm) {
    this.#olm = olm;
    vi.stubEnv("PAWL_CACHE_DIR", this.#cache);
  }

  static async open(kubeconfig: string): Promise<Rig> {
    const olm = await Olm.start(kubeconfig);
    await ensureCrds(olm.cluster);
    await olm.served();
    return new Rig(olm);
  }

  get cluster() {
    return this.#olm.cluster;
  }

  reference(scenario: Scenario): Promise<Reference> {
    if (!this.#references.has(scenario)) this.#references.set(scenario, this.#measure(scenario));
    return this.#references.get(scenario)!;
  }

  /** A failure is printed at once, since a soak goes on for long after it. */
  async judge(schedule: Schedule, ordeal: Ordeal): Promise<Verdict> {
    const { scenario } = schedule;
    const { sent: _, ...ending } = await this.reference(scenario);
    try {
      return await this.#try(scenario, async (trial) => {
        const suffered = await ordeal(trial);
        await trial.expectEnding(ending);
        return { schedule, ...suffered };
      });
    } catch (error: any) {
      const repeat = `PAWL_FAULTS='${textOf(schedule)}' npm run test:faults`;
      process.stderr.write(`\nFAILED: ${repeat}\n${error.message}\n`);
      return { schedule, faults: [], failure: `${repeat}\n${error.message.split("\n")[0]}` };
    }
  }

  async close(): Promise<void> {
    await this.#olm.stop();
    rmSync(this.#cache, { recursive: true, force: true });
  }

  #measure(scenario: Scenario): Promise<Reference> {
    return this.#try(scenario, async (trial) => {
      await calm(trial);
      const sent = [...trial.sent];
      const ending = await vi.waitFor(
        async () => {
          const first = await trial.ending();
          await sleep(1500);
          expect(JSON.stringify(first)).not.toContain('"isGoing":true');
          expect(await trial.ending()).toEqual(first);
          return first;
        },
        { timeout: 60_000, interval: 200 },
      );
      await trial.expectEnding(ending);
      return { ...ending, sent };
    });
  }

  async #try<T>(scenario: Scenario, body: (trial: Trial) => Promise<T>): Promise<T> {
    const trial = new Trial(this.#olm, scenario);
    try {
      const work = trial.arrange().then(() => body(trial));
      work.catch(() => {});
      return await unlessAborted(work, AbortSignal.timeout(STUCK_AFTER_MS));
    } catch (error) {
      throw new Error(`${explain(error)}\n${trial.story()}`);
    } finally {
      await trial.close();
    }
  }
}
