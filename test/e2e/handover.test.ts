import { expect } from "vitest";
import { DEPLOYMENT } from "../../src/core/k8s/kinds.js";
import { nodeFeatures, type VariantOptions } from "./support/node-features.js";
import { applied, apply, diagnose } from "./support/outcomes.js";
import { eventually, type Site, test } from "./support/site.js";

const HANDING_OVER = "Handing over";

async function withOldVersion(site: Site, options: VariantOptions = {}) {
  const features = nodeFeatures(site);
  await applied(site, features.variant("1.0.0", options));
  return { features, old: await features.working() };
}

test.concurrent("kubectl deadlocks, doctor names the lock and its holder, and pawl gets past it", async ({ site }) => {
  const features = nodeFeatures(site);
  await site.kubectl("apply", "-f", features.variant("1.0.0", { stopDelaySeconds: 3 }));
  const old = await features.working();
  const next = features.variant("2.0.0");
  await site.kubectl("apply", "-f", next);
  const rollout = await site.tryKubectl("rollout", "status", `deployment/${features.deployment}`, "--timeout=25s");
  expect(rollout.stderr).toContain("timed out");

  const deadlock = await eventually(async () => {
    const findings = await diagnose(site);
    expect(findings).toMatchObject([{ rule: "handover-deadlock" }]);
    return findings[0];
  });
  expect(deadlock.message).toContain(features.lock);
  expect(deadlock.message).toContain(old.pod);

  await applied(site, next, "--adopt");
  await features.working({ version: "2.0.0" });
  expect(await features.overlaps()).toEqual([]);
  expect(await diagnose(site)).toEqual([]);
});

test.concurrent.for(["file", "http"] as const)(
  "a leader for life with a %s probe hands over",
  async (probe, { site }) => {
    // A leader that works on after SIGTERM would overlap with any successor that came too early.
    const { features } = await withOldVersion(site, { probe, stopDelaySeconds: 3 });
    const { notices, findings } = await applied(site, features.variant("2.0.0", { probe }));
    expect(notices).toContain(HANDING_OVER);
    expect(findings).toContainEqual(expect.objectContaining({ rule: "handover-deadlock", severity: "warning" }));
    expect((await features.stints()).map(({ version }) => version)).toEqual(["1.0.0", "2.0.0"]);
    expect((await site.get(DEPLOYMENT, features.deployment)).spec).toMatchObject({
      replicas: 1,
      strategy: { type: "RollingUpdate" },
    });
  },
);

test.concurrent("a healthy operator that starts slowly is not handed over", async ({ site }) => {
  const { features, old } = await withOldVersion(site, { lock: "lease" });
  const edit = ({ template }: any) => {
    const [container] = template.spec.containers;
    container.startupProbe = { ...container.readinessProbe, failureThreshold: 45 };
  };
  const { notices } = await applied(site, features.variant("2.0.0", { lock: "lease", startDelaySeconds: 35, edit }));
  expect(notices).not.toContain(HANDING_OVER);
  const next = await features.working({ version: "2.0.0" });
  expect((await features.stints())[0]).toMatchObject({ pod: old.pod });
  expect((await features.stints())[0]?.until).toBeGreaterThan(next.startedAt + 35_000);
});

test.concurrent.for([
  { fault: "crashes", options: { broken: "crash" }, cause: /CrashLoopBackOff|exit/ },
  {
    fault: "has no image",
    options: {
      image: "localhost/absent:1",
      edit: ({ template }: any) => (template.spec.containers[0].imagePullPolicy = "Never"),
    },
    cause: /ErrImageNeverPull/,
  },
] as const)("a new version that $fault never costs the old pod its life", async ({ options, cause }: any, { site }) => {
  const { features, old } = await withOldVersion(site);
  const { status, message, notices } = await apply(site, features.variant("2.0.0", options), "--timeout", "35s");
  expect(status).toBe(1);
  expect(message).toMatch(cause);
  expect(notices).not.toContain(HANDING_OVER);
  await features.working({ pod: old.pod, startedAt: old.startedAt });
  expect(await features.stints()).toHaveLength(1);
});

test.concurrent.for(["crash-as-leader", "never-ready"] as const)(
  "the old version comes back after a handover to %s",
  async (broken, { site }) => {
    const { features } = await withOldVersion(site);
    const { status, message, notices } = await apply(site, features.variant("2.0.0", { broken }));
    expect(notices).toContain(HANDING_OVER);
    expect(status).toBe(1);
    expect(message).toContain("the old version runs again");
    await features.working({ version: "1.0.0" });
    expect(await features.overlaps()).toEqual([]);
  },
);

test.concurrent("--no-handover names the lock and stops nothing", async ({ site }) => {
  const { features, old } = await withOldVersion(site, { probe: "http" });
  const next = features.variant("2.0.0", { probe: "http" });
  const refusal = await apply(site, next, "--no-handover");
  expect([refusal.status, refusal.findings[0].message]).toEqual([1, expect.stringContaining(features.lock)]);
  const { status, message } = await apply(site, next, "--no-handover", "--allow=handover-deadlock", "--timeout=30s");
  expect([status, message]).toEqual([1, expect.stringContaining(features.lock)]);
  await features.working({ pod: old.pod });
});
