import fc from "fast-check";
import { expect, test } from "vitest";
import { keyOf } from "../../../src/core/k8s/object.js";
import { stepsToSkip } from "../../../src/engine/rollout/resume.js";
import { planned, titleOf } from "../../core/plan/planning.js";
import { ANY_UPGRADE, SEEDED } from "../../core/plan/releases.js";
import { configMap, deployment, helmHook, job, reads, role } from "../operations/apply/objects.js";

const { plan: UPGRADE } = planned(
  [role([reads("pods")]), deployment(), configMap("dropped")],
  [role([reads("services")]), deployment("web", { tag: "2" }), job(), helmHook(job("prepare"), "pre-upgrade")],
);

test.for<[string, string[]]>([
  ["run-hook job/prepare", []],
  ["create job/seed", ["widen role/web", "update deployment/web"]],
  ["delete configmap/dropped", ["widen role/web", "update deployment/web"]],
  ["trim role/web", ["update deployment/web", "trim role/web"]],
])("resumed after %s, the finished steps that run again are %j", ([last, again]) => {
  const count = UPGRADE.steps.findIndex((step) => titleOf(step) === last) + 1;
  const skipped = stepsToSkip(UPGRADE, (index) => index < count);
  expect(count).toBeGreaterThan(0);
  expect(UPGRADE.steps.filter((_, index) => index < count && !skipped.has(index)).map(titleOf)).toEqual(again);
});

test("a resume skips nothing that is undone, and repeats no Job, hook, deletion or step that a later one overtook", () => {
  fc.assert(
    fc.property(ANY_UPGRADE, fc.nat(), ([older, newer], cut) => {
      const { plan } = planned(older, newer);
      const done = plan.steps.slice(0, cut % plan.steps.length);
      const skipped = stepsToSkip(plan, (index) => index < done.length);
      expect([...skipped].filter((index) => index >= done.length)).toEqual([]);
      for (const step of done.filter((_, index) => !skipped.has(index))) {
        expect(titleOf(step)).toMatch(/^(create|update|unchanged|widen|trim) (?!job\/)/);
        expect(done.findLast((other) => "index" in other && keyOf(other.object) === keyOf(step.object!))).toBe(step);
      }
    }),
    SEEDED,
  );
});
