import { expect } from "vitest";
import { nodeFeatures } from "../support/node-features.js";
import { applied } from "../support/outcomes.js";
import { test } from "../support/site.js";

const ROUNDS = 10;

test("pawl apply gets past a leader for life within 60 s, every time", async ({ site }) => {
  const features = nodeFeatures(site);
  await applied(site, features.variant("1.0.0"));
  const seconds = [];
  for (let revision = 1; revision <= ROUNDS; revision++) {
    const source = features.variant("2.0.0", { revision, stopDelaySeconds: 2 });
    const start = performance.now();
    const { status, stderr } = await site.pawl("apply", "app", source);
    seconds.push(Math.round((performance.now() - start) / 1000));
    expect({ status, stderr }).toMatchObject({ status: 0, stderr: expect.stringContaining("Handing over") });
  }
  console.log(`Each apply, with the default settle period: ${seconds.join(", ")} s`);
  expect(await features.stints()).toHaveLength(ROUNDS + 1);
  expect(await features.overlaps()).toEqual([]);
  expect(Math.max(...seconds)).toBeLessThan(60);
}, 900_000);

test("an operator on the library passes leadership on within 3 s of SIGTERM", async ({ site }) => {
  const features = nodeFeatures(site);
  await site.kubectl("apply", "-f", features.variant("1.0.0", { lock: "lease", edit: (spec) => (spec.replicas = 2) }));
  for (let round = 0; round < ROUNDS; round++) await features.deposeLeader();

  // The old leader's last work began before the signal, so each gap is an upper bound.
  const stints = await features.stints();
  const gaps = stints.slice(1).map(({ from }, index) => from - stints[index]!.until);
  console.log(`From the old leader's last work to the new one's first: ${gaps.join(", ")} ms`);
  expect(await features.overlaps()).toEqual([]);
  expect(Math.max(...gaps)).toBeLessThan(3000);
});
