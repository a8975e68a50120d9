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

test.each([
  ["stalls", true, true, ["web", "hooks", "prune"]],
  ["stalls, and no stall is allowed for", true, false, ["web", "prune", "hooks"]],
  ["ends in time", false, true, ["web", "prune", "hooks"]],
])(
  "a checkpoint is passed once, and early only past a rollout that is stalled: it %s",
  async (_, stalls, isAllowed, order) => {
    const steps: any[] = [
      { id: "web", action: "create", after: [] },
      { id: "prune", action: "delete", after: ["web"] },
      { id: "hooks", action: "checkpoint", after: ["prune"], orOnceStalled: ["web"] },
    ];
    const started: string[] = [];
    const perform = async ({ id }: { id: string }, __: number, onWritten: () => void) => {
      started.push(id);
      onWritten();
      if (id === "web" && stalls) await new Promise((resolve) => setTimeout(resolve, 20));
      return true;
    };
    await schedule(steps, perform, isAllowed ? { afterMs: 1, onStalled: () => {} } : undefined);
    expect(started).toEqual(order);
  },
);
