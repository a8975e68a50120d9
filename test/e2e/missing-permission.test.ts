import { expect } from "vitest";
import { JOB, POD } from "../../src/core/k8s/kinds.js";
import { applied, apply, diagnose } from "./support/outcomes.js";
import { test } from "./support/site.js";
import { webapp } from "./support/webapp.js";

const MISSING_JOBS = expect.objectContaining({
  rule: "permission-missing",
  severity: "error",
  remedy: expect.stringMatching(/batch[^]*jobs|jobs\.batch/),
});

test("a new image under the old Role is ready but fails the upgrade, and the right Role fixes it", async ({ site }) => {
  const app = webapp(site);
  await applied(site, app.source("1.0.0"));
  await app.create();
  await app.serving("1.0.0");
  await app.addNote("kept");
  expect(await diagnose(site)).toEqual([]);

  const skewed = await apply(site, app.source("1.0.0", { image: app.imageOf("2.0.0") }));
  await site.kubectl("rollout", "status", `deployment/${app.deployment}`, "--timeout=1s");
  expect(skewed.status).toBe(1);
  expect(skewed.findings).toContainEqual(MISSING_JOBS);
  expect(Math.max(...skewed.percents)).toBeLessThan(100);
  expect(await diagnose(site)).toContainEqual(MISSING_JOBS);
  expect(await site.list(JOB)).toEqual([]);
  expect(await app.servedVersion()).toBe("1.0.0");

  await applied(site, app.source("2.0.0"), "--settle", "15s");
  await app.serving("2.0.0");
  expect(await app.notes()).toEqual([{ id: 1, text: "kept", stars: 1 }]);
  expect(await site.list(POD, "job-name")).toHaveLength(1);
  // The operator's log still holds the old denials.
  expect(await diagnose(site)).toEqual([]);
});
