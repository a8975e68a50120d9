import { expect } from "vitest";
import { POD } from "../../src/model/kinds.js";
import { nodeFeatures } from "./support/node-features.js";
import { eventually, test } from "./support/site.js";

const HANDOVERS = 5;
const TARGET_MS = 3000;

test("benchmark: leadership passes within 3 s of SIGTERM", async ({ site }) => {
  const features = nodeFeatures(site);
  await site.kubectl("apply", "-f", features.variant("1.0.0", { lock: "lease", edit: (spec) => (spec.replicas = 2) }));
  for (let round = 0; round < HANDOVERS; round++) {
    // That both are ready also shows that a standby is.
    await eventually(async () => {
      const pods = await features.operatorPods();
      expect(pods.map(({ status }) => status.containerStatuses?.[0].ready)).toEqual([true, true]);
    });
    const { pod } = await features.working();
    await site.cluster.delete({ ...POD, namespace: site.namespace, name: pod });
    await eventually(async () => expect(await features.stints()).toHaveLength(round + 2));
  }

  // The old leader's last work began before the signal, so each gap is an upper bound.
  const stints = await features.stints();
  const gaps = stints.slice(1).map(({ from }, index) => from - stints[index]!.until);
  console.log(`From the old leader's last work to the new one's first: ${gaps.join(", ")} ms`);
  expect(await features.overlaps()).toEqual([]);
  expect(Math.max(...gaps)).toBeLessThan(TARGET_MS);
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
