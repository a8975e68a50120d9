import fc from "fast-check";
import { expect, test } from "vitest";
import {
  summarised,
  withCount,
  withSuccess,
  withTarget,
} from "../../../../src/apps/controllers/cluster-version/status.js";
import { StuckClock } from "../../../../src/apps/controllers/cluster-version/stuck.js";
import { conditionIn } from "../../../../src/core/k8s/conditions.js";
import * as kinds from "../../../../src/core/k8s/kinds.js";
import type { VersionStatus } from "../../../../src/core/release/cluster-version.js";
import type { Wait } from "../../../../src/core/release/events.js";
import type { Plan } from "../../../../src/core/release/step.js";
import { progressOf } from "../../../../src/engine/ledger/journal.js";
import { doneStepsOf, encodeSteps, type RevisionRecord } from "../../../../src/engine/ledger/record.js";
import { stepsToSkip } from "../../../../src/engine/rollout/resume.js";
import { schedule } from "../../../../src/engine/rollout/schedule.js";
import { readPayload } from "../../../../src/inputs/sources/payload/payload.js";
import { payloadSource } from "../../../../src/inputs/sources/payload/payload-source.js";
import { DELETED, deployment, expectation, manifest, needing, payloadFiles, settings } from "./fixtures.js";
import { ancestryOf, planFor } from "./planning.js";

const MAKERS = {
  settings: (name: string, space: string) => settings(`${space}/${name}`),
  deployment: (name: string, space: string) => deployment(`${space}/${name}`, "2"),
  operator: (name: string) => expectation(name, "2.0.0"),
  deletion: (name: string) => settings(name, "1", DELETED),
  filtered: (name: string) => settings(name, "1", needing("Off")),
};

const entries = fc.array(
  fc.record({
    level: fc.constantFrom(0, 10, 50, 90),
    component: fc.constantFrom("a", "b", "c"),
    maker: fc.constantFrom(...(Object.keys(MAKERS) as (keyof typeof MAKERS)[])),
    space: fc.constantFrom("default", "fresh"),
  }),
  { minLength: 1, maxLength: 40, size: "max" },
);

/** Which steps fail before their write or stay unwell after it, and after how many steps the process dies. */
const pass = fc.record({
  refused: fc.array(fc.nat(40), { maxLength: 2 }),
  unwell: fc.array(fc.nat(40), { maxLength: 3 }),
  diesAfter: fc.option(fc.nat(40)),
  batch: fc.integer({ min: 1, max: 5 }),
  delays: fc.array(fc.nat(6), { minLength: 7, maxLength: 7 }),
  losesStatus: fc.boolean(),
});
type Pass = typeof pass extends fc.Arbitrary<infer T> ? T : never;

function sourceOf(files: Record<string, object>) {
  const inputs = Object.entries(payloadFiles("2.0.0", files)).map(([file, text]) => ({
    file,
    bytes: Buffer.from(text),
  }));
  const [metadata, references, ...manifests] = inputs;
  manifests.sort((a, b) => (a.file < b.file ? -1 : 1));
  const payload = readPayload({ name: "os", metadata: metadata!, references: references!, templates: [], manifests });
  return payloadSource(payload, { capabilities: [] });
}

/** The real scheduler, resumption, stored count and status, around steps whose outcome is given. */
class World {
  readonly seen: VersionStatus[] = [];
  readonly plan: Plan;
  #now = new Date(0);
  #stored = withTarget({ conditions: [], history: [] }, { version: "2.0.0", image: "os", verified: true }, this.#now);
  #record: RevisionRecord;

  constructor(plan: Plan) {
    this.plan = plan;
    const total = plan.steps.length;
    this.#record = {
      revision: 1,
      version: "2.0.0",
      total,
      doneSteps: encodeSteps(new Set(), total),
      waitingOn: [],
    } as any;
  }

  async run({ refused, unwell, diesAfter, batch, delays, losesStatus }: Pass): Promise<void> {
    const { steps } = this.plan;
    const done = doneStepsOf(this.#record);
    const skipped = stepsToSkip(this.plan, (index) => done.has(index));
    const clock = new StuckClock(this.#stored.stuckManifests);
    const ancestry = ancestryOf(steps);
    const [written, ended, troubles] = [new Set<string>(), new Set<string>(), new Map<string, Wait>()];
    let [status, finished] = [this.#stored, 0];
    const isDead = () => diesAfter !== null && finished >= diesAfter;
    const record = () => {
      this.#now = new Date(this.#now.getTime() + 1000);
      this.#record = { ...this.#record, doneSteps: encodeSteps(done, steps.length) };
      const stuckManifests = clock.stamp([...troubles.values()], this.#now);
      status = withCount({ ...status, stuckManifests }, progressOf(this.#record));
      if (done.size === steps.length) status = withSuccess(status, this.#record, this.#now);
      if (!losesStatus) this.seen.push((this.#stored = summarised(status, this.#now)));
    };
    // The ledger may hold a success that the status never heard of.
    if (done.size === steps.length) return record();
    await schedule(steps, async (step, index, onWritten) => {
      expect([...ancestry.get(step.id)!.ended].filter((id) => !ended.has(id))).toEqual([]);
      expect([...ancestry.get(step.id)!.written].filter((id) => !written.has(id))).toEqual([]);
      const meets = (list: number[]) =>
        !skipped.has(index) && step.object && list.some((each) => each % steps.length === index);
      const fail = () => !troubles.set(step.id, { object: step.object!, reason: "it is unwell" });
      for (let tick = delays[index % delays.length]!; tick > 0; tick--) await Promise.resolve();
      if (isDead()) return false;
      if (meets(refused)) return fail();
      written.add(step.id);
      onWritten();
      for (let tick = delays[(index + 3) % delays.length]!; tick > 0; tick--) await Promise.resolve();
      if (isDead()) return false;
      if (meets(unwell)) return fail();
      ended.add(step.id);
      done.add(index);
      if (++finished % batch === 0 && !isDead()) record();
      return true;
    });
    if (isDead()) return;
    record();
    // A failure holds back what follows it, and nothing else.
    for (const { id } of steps) {
      const before = ancestry.get(id)!;
      const isFree =
        [...before.ended].every((each) => ended.has(each)) && [...before.written].every((each) => written.has(each));
      expect(ended.has(id)).toBe(isFree && !troubles.has(id));
    }
    expect(status.history[0]!.state === "Completed").toBe(troubles.size === 0);
    expect(status.stuckManifests?.length ?? 0).toBe(troubles.size);
  }

  get isComplete(): boolean {
    return this.#stored.history[0]!.state === "Completed";
  }
}

test("over random graphs, failures and restarts, the count is true and never falls", async () => {
  const property = fc.asyncProperty(
    entries,
    fc.boolean(),
    fc.array(pass, { maxLength: 6 }),
    async (list, upgrades, passes) => {
      const made = list.map(({ level, component, maker, space }, index) => ({
        file: `0000_${level}_${component}_${String(index).padStart(2, "0")}.yaml`,
        object: MAKERS[maker](`m${index}`, space),
      }));
      const files = {
        ...Object.fromEntries(made.map(({ file, object }) => [file, object])),
        "0000_50_z_0.yaml": manifest(kinds.NAMESPACE, "fresh"),
      };
      const old = { "0000_10_a_0.yaml": list.map((_, index) => settings(`m${index}`)) };
      const world = new World(await planFor(upgrades ? sourceOf(old) : undefined, sourceOf(files)));
      const counted = list.filter(({ maker }) => maker !== "filtered" && (upgrades || maker !== "deletion"));
      expect(world.plan.steps).toHaveLength(counted.length + 2);

      for (const each of passes) await world.run(each);
      await world.run({ refused: [], unwell: [], diesAfter: null, batch: 3, delays: [0], losesStatus: false });

      expect(world.isComplete).toBe(true);
      const counts = world.seen.map(({ progress }) => progress!.done);
      expect(counts).toEqual(counts.toSorted((a, b) => a - b));
      for (const status of world.seen) {
        const { done, total, percent } = status.progress!;
        const { message } = conditionIn(status, "Progressing")!;
        expect([total, percent]).toEqual([world.plan.steps.length, Math.floor((100 * done) / total)]);
        expect(percent === 100).toBe(status.history[0]!.state === "Completed");
        if (percent < 100)
          expect(message).toContain(`Working towards 2.0.0: ${done} of ${total} done (${percent}% complete)`);
        expect(message!.includes("waiting on")).toBe(Boolean(status.stuckManifests?.length));
      }
    },
  );
  await fc.assert(property, { seed: 664, numRuns: 300 });
});
