import fc from "fast-check";
import { expect, test } from "vitest";
import { migrationOccasion } from "../../../src/core/k8s/jobs.js";
import { keyOf, withMetadata } from "../../../src/core/k8s/object.js";
import { intendedInventory, keptBy, withFinishedJobs } from "../../../src/core/plan/intent.js";
import { digestOf } from "../../../src/core/primitives/digest.js";
import { claim, configMap, helmHook, job } from "../../engine/operations/apply/objects.js";
import { placed, planned } from "./planning.js";
import { ANY_UPGRADE, SEEDED } from "./releases.js";

const SETTINGS = keyOf(placed(configMap()));

test("the inventory lists all that a plan may make or has yet to delete, and no UID that a step may outdate", () => {
  fc.assert(
    fc.property(ANY_UPGRADE, ([older, newer]) => {
      const { plan, facts } = planned(older, newer);
      const inventory = intendedInventory(plan, plan.steps, facts);
      const written = plan.steps.flatMap((step) => ("index" in step ? keyOf(step.object) : []));
      expect(new Set(inventory.keys())).toEqual(new Set([...written, ...facts.inventory.keys()]));
      for (const { action, object } of plan.steps) {
        if (action === "create" || action === "run-hook") expect(inventory.get(keyOf(object))?.uid).toBeUndefined();
      }
    }),
    SEEDED,
  );
});

test("a claim that left stays listed as kept, and an object that someone replaced is forgotten", () => {
  const { plan, facts } = planned([claim(), configMap()], []);
  facts.live.set(SETTINGS, withMetadata(facts.live.get(SETTINGS)!, { uid: "another", labels: {} }));
  expect([...intendedInventory(plan, plan.steps, facts).values()]).toMatchObject([
    { ref: { name: "data" }, kept: true },
  ]);
  expect(keptBy(plan, facts).map(({ object }) => object.name)).toEqual(["data", "settings"]);
});

test("an object that left stays listed while it cannot be read, and not once it is known to be gone", () => {
  const { plan, facts } = planned([configMap()], []);
  facts.live.delete(SETTINGS);
  expect(intendedInventory(plan, plan.steps, facts).size).toBe(0);
  facts.unreadable.set(SETTINGS, "forbidden");
  expect(intendedInventory(plan, plan.steps, facts)).toEqual(facts.inventory);
});

test("finished steps give the receipts of expiring Jobs and of migrations, and unfinished ones do not", () => {
  const [expiring, migration] = [
    job("seed", { spec: { ttlSecondsAfterFinished: 0 } }),
    helmHook(job("migrate"), "pre-install"),
  ];
  const { plan, facts } = planned([], [expiring, migration, job("plain")]);
  const stored = intendedInventory(plan, plan.steps, facts);
  expect(withFinishedJobs(stored, plan, new Set(), "2")).toEqual(stored);
  expect(
    [...withFinishedJobs(stored, plan, new Set(plan.steps.keys()), "2").values()].map(
      ({ verified, ran }) => verified?.digest ?? ran,
    ),
  ).toEqual([digestOf(placed(expiring)), migrationOccasion(placed(migration), "before", "2"), undefined]);
});
