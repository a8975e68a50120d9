import { expect } from "vitest";
import { nodeFeatures } from "./support/node-features.js";
import { eventually, test } from "./support/site.js";

test("a standby is ready, and leadership passes on from a leader that is deleted", async ({ site }) => {
  const features = nodeFeatures(site);
  await site.kubectl("apply", "-f", features.variant("1.0.0", { lock: "lease", edit: (spec) => (spec.replicas = 2) }));
  const deposed = await features.deposeLeader();
  expect((await features.stints()).map(({ pod }) => pod === deposed)).toEqual([true, false]);
  expect(await features.overlaps()).toEqual([]);
});

test("the record of work shows two leaders when a lock for life is deleted under its holder", async ({ site }) => {
  const features = nodeFeatures(site);
  await site.kubectl("apply", "-f", features.variant("1.0.0", { stopDelaySeconds: 5 }));
  const old = await features.working();
  expect(await features.lockHolder()).toBe(old.pod);

  await site.kubectl("apply", "-f", features.variant("2.0.0"));
  await eventually(async () => {
    const waiting = (await features.operatorPods()).find(({ metadata }) => metadata.name !== old.pod);
    expect((await site.logOf(waiting.metadata.name)).match(/Not the leader. Waiting./g)?.length).toBeGreaterThan(1);
    expect(waiting.status.containerStatuses[0]).toMatchObject({ ready: false, restartCount: 0 });
  });
  expect(await features.overlaps()).toEqual([]);

  await site.kubectl("delete", "configmap", features.lock);
  await eventually(async () => expect(await features.overlaps()).toContain(old.pod));
});

test.concurrent.for([
  { knobs: { broken: "crash" }, shows: { restartCount: 1 } },
  { knobs: { broken: "crash-as-leader" }, shows: { restartCount: 1 } },
  { knobs: { broken: "never-ready" }, shows: { restartCount: 0, ready: false }, leads: true },
  { knobs: { startDelaySeconds: 3, probe: "http" }, shows: { restartCount: 0, ready: true }, leads: true },
] as const)("the variant with $knobs shows $shows", async ({ knobs, shows, leads }: any, { site, expect }) => {
  const features = nodeFeatures(site);
  await site.kubectl("apply", "-f", features.variant("2.0.0", knobs));
  if (leads) await features.working();
  await eventually(async () => {
    const [status] = (await features.operatorPods())[0].status.containerStatuses;
    expect({ ...status, restartCount: Math.min(1, status.restartCount) }).toMatchObject(shows);
  });
  expect((await features.lockHolder()) !== undefined).toBe(knobs.broken !== "crash");
});
