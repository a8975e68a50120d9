import fc from "fast-check";
import { expect, test } from "vitest";
import { schedule } from "../../../src/engine/rollout/schedule.js";
import { ancestry, planned } from "../../core/plan/planning.js";
import { ANY_UPGRADE, SEEDED } from "../../core/plan/releases.js";
import { configMap } from "../operations/apply/objects.js";

test("in any interleaving, exactly the steps that no failure precedes run, once each and after their predecessors", async () => {
  await fc.assert(
    fc.asyncProperty(
      ANY_UPGRADE,
      fc.array(fc.nat(40), { maxLength: 3 }),
      fc.scheduler(),
      async ([older, newer], failing, clock) => {
        const { plan } = planned(older, newer);
        const [started, succeeded, early]: [string[], Set<string>, string[]] = [[], new Set(), []];
        await clock.waitFor(
          schedule(plan.steps, async ({ id, after }, index) => {
            started.push(id);
            if (!after.every((one) => succeeded.has(one))) early.push(id);
            await clock.schedule(Promise.resolve());
            if (!failing.includes(index)) succeeded.add(id);
            return succeeded.has(id);
          }),
        );
        const failed = failing.flatMap((index) => plan.steps[index]?.id ?? []);
        const reachable = [...ancestry(plan)].filter(([, ancestors]) => !failed.some((id) => ancestors.has(id)));
        expect(early).toEqual([]);
        expect(started.sort()).toEqual(reachable.map(([id]) => id).sort());
        expect(clock.count()).toBe(0);
      },
    ),
    SEEDED,
  );
});

test("the steps of a stage all start before any has ended", () => {
  const started: string[] = [];
  void schedule(
    planned([], [configMap("a"), configMap("b")]).plan.steps,
    ({ id }) => new Promise(() => started.push(id)),
  );
  expect(started).toEqual(["create:configmap/shop/a", "create:configmap/shop/b"]);
});

test("no steps are done at once", async () => {
  await expect(schedule([], () => Promise.reject(new Error("ran")))).resolves.toBeUndefined();
});
