import { expect } from "vitest";
import { barePod, configMap, crd, deployment, helmHook, job, widget } from "./objects.js";
import { eventually, expectTrueProgress, isWrite, test, waitsFor } from "./scene.js";

const NEEDS_SECRET = { container: { envFrom: [{ secretRef: { name: "absent" } }] } };

test.for([
  ["a crash", { script: { outcome: "crash" } }, /^0 of 1 ready; pod\/web-\S+: container app .*exited with code 1/],
  ["a missing image", { script: { outcome: "image-pull" } }, /pod\/web-\S+: container app is in ImagePullBackOff/],
  ["a failing probe", { script: { outcome: "unready" } }, /pod\/web-\S+: container app runs but is not ready.*probe/],
  ["a full cluster", { script: { outcome: "unschedulable" } }, /pod\/web-\S+: Unschedulable/],
  ["a missing Secret", NEEDS_SECRET, /pod\/web-\S+: .*secret "absent" not found/],
] as const)("a wait names %s", async ([, options, cause], { scene }) => {
  const run = await scene.apply([deployment("web", options)], {
    stopWhen: waitsFor(cause),
    waivers: [{ rule: "pod-refused" }],
  });
  expect(run.failures).toMatchObject([
    { object: { kind: "Deployment", name: "web" }, reason: expect.stringMatching(/^0 of 1 ready; pod/) },
  ]);
  expect(run.message).toMatch(/^Stopped, at deployment\/web/);
});

test.for([
  ["a Deployment", deployment("web", { script: { outcome: "crash-later" } })],
  ["a bare Pod", barePod("web", { script: { outcome: "crash-later" } })],
])("settling catches %s that crashes after it was ready", async ([, workload], { scene }) => {
  const run = await scene.apply([workload], { settleMs: 5000, stopWhen: waitsFor(/OOMKilled/) });
  expect(run).toMatchObject({ outcome: "failed", message: expect.stringContaining("OOMKilled") });
  expectTrueProgress(run.events);
});

test("the last step finds what broke after its own step, and a rerun fixes it", async ({ scene }) => {
  const release = [configMap(), deployment()];
  scene.proxy.intercept = async (request) => {
    if (isWrite(request) && request.path.includes("deployments")) await scene.remove(configMap());
  };
  const run = await scene.apply(release);
  expect(run.message).toBe("Failed at configmap/settings: someone deleted it during the rollout");
  scene.proxy.intercept = undefined;
  expect((await scene.plan(release)).changes).toMatchObject([{ change: "create", object: { name: "settings" } }]);
  expect((await scene.install(release)).writes).toEqual(["apply configmaps/settings"]);
});

test("a repeated apply does not call a release good that has broken since", async ({ scene }) => {
  await scene.install([deployment()]);
  const annotations = { "sandbox.pawl.dev/outcome": "image-pull" };
  await scene.edit(deployment(), { spec: { template: { metadata: { annotations } } } }, "kubectl-edit");
  const run = await scene.apply([deployment()], { stopWhen: waitsFor(/ImagePullBackOff/) });
  expect(run).toMatchObject({ outcome: "failed", writes: [] });
});

test("a custom resource is awaited while its conditions say so", async ({ scene }) => {
  const definition = crd(scene.group);
  const [version] = definition.spec.versions;
  const conditions = { type: "array", items: { type: "object", "x-kubernetes-preserve-unknown-fields": true } };
  version.schema.openAPIV3Schema.properties.status = { type: "object", properties: { conditions } };
  version.subresources = { status: {} };
  // Outside the sandbox pawl gives an operator much longer for its first word.
  scene.proxy.intercept = ({ path }) => (path.endsWith("/configmaps/pawl-sandbox") ? { status: 404 } : "pass");
  const report = (status: string) =>
    scene.edit(
      widget(scene.group),
      { status: { conditions: [{ type: "Ready", status, message: "warming up", observedGeneration: 1 }] } },
      "operator",
      "status",
    );

  const running = scene.install([definition, widget(scene.group)]);
  await eventually(() => report("False"));
  await eventually(async () => expect((await scene.status()).waitingOn[0]?.reason).toContain("warming up"));
  await report("True");
  expect((await running).notVerified).toEqual([]);
});

test("a failed Job fails the release at once, and runs again only when asked", async ({ scene }) => {
  const release = [
    job("seed", { script: { outcome: "crash" }, spec: { ttlSecondsAfterFinished: 0 } }),
    helmHook(job("after"), "post-install"),
  ];
  const first = await scene.apply(release);
  expect(first.message).toMatch(/^Failed at job\/seed: .*exited with code 1.*--rerun-failed/);
  expect(first.writes).toEqual(["apply jobs/seed"]);
  expectTrueProgress(first.events);
  const { uid } = (await scene.live(job())).metadata;

  expect((await scene.apply(release)).outcome).toBe("failed");
  expect((await scene.live(job())).metadata.uid).toBe(uid);
  expect((await scene.apply(release, { rerunFailed: true })).writes).toEqual(["delete jobs/seed", "apply jobs/seed"]);
  expect((await scene.live(job())).metadata.uid).not.toBe(uid);
  expect(await scene.status()).toMatchObject({ revision: 1, state: "failed" });
});

test("a Job with a time to live runs once, though it vanishes, and again when it changes", async ({ scene }) => {
  const seed = (tag: string) => job("seed", { tag, spec: { ttlSecondsAfterFinished: 0 } });
  await scene.install([seed("1")]);
  await eventually(async () => expect(await scene.live(job())).toBeUndefined());
  expect((await scene.install([seed("1")])).requests.filter(isWrite)).toEqual([]);
  expect((await scene.install([seed("1"), configMap()])).writes).toEqual(["apply configmaps/settings"]);
  expect((await scene.install([seed("2"), configMap()])).writes).toContain("apply jobs/seed");
});
