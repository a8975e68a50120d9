// The sandbox's pods take no lock, so the tests play the operator's part. test/e2e has real ones.
import { expect } from "vitest";
import { POD, REPLICA_SET } from "../../../../src/core/k8s/kinds.js";
import { deployment, object, service, webhook } from "./objects.js";
import { eventually, type Scene, test, waitsFor } from "./scene.js";

const container = { readinessProbe: { httpGet: { port: 8080 }, periodSeconds: 1 } };
const first = deployment("web", { container });
const next = (outcome = "unready", name = "web") => deployment(name, { container, tag: "1.1.0", script: { outcome } });

async function all(scene: Scene, type: typeof POD): Promise<any[]> {
  const objects = [];
  for await (const found of scene.admin.list({ ...type, namespace: scene.home })) objects.push(found);
  return objects;
}

const tagOf = (pod: any): string => pod.spec.containers[0].image.split(":")[1];
const tags = async (scene: Scene) => (await all(scene, POD)).map(tagOf).sort();

async function installLeader(scene: Scene, besides: any[] = []) {
  await scene.install([first, ...besides]);
  const [{ metadata }] = await all(scene, POD);
  const ownerReferences = [{ apiVersion: "v1", kind: "Pod", name: metadata.name, uid: metadata.uid }];
  await scene.admin.create(
    scene.placed(object("v1", "ConfigMap", "", { metadata: { name: "lock", ownerReferences } })),
  );
  return metadata;
}

/** Once the old pod has gone, the new one does what `outcome` says; null is to become ready. */
async function afterOldPod(scene: Scene, outcome: string | null) {
  await eventually(async () => expect(await tags(scene)).toEqual(["1.1.0"]));
  const [pod] = await all(scene, POD);
  await scene.edit(pod, { metadata: { annotations: { "sandbox.pawl.dev/outcome": outcome } } }, "test");
}

async function expectNoMark(scene: Scene) {
  expect(JSON.stringify((await all(scene, REPLICA_SET)).map(({ metadata }) => metadata.annotations))).not.toContain(
    "handed-over",
  );
}

test("the old version is scaled away, and neither its pod nor its lock is deleted by pawl", async ({ scene }) => {
  const holder = await installLeader(scene);
  const notices: string[] = [];
  const [run] = await Promise.all([
    scene.install([next()], { onNotice: (text) => notices.push(text) }),
    afterOldPod(scene, null),
  ]);
  expect(notices).toEqual([
    expect.stringContaining(`the old pod/${holder.name} holds the lock configmap/lock for life`),
  ]);
  expect(run.writes.filter((write) => !write.startsWith("apply replicasets/"))).toEqual(["apply deployments/web"]);
  await expectNoMark(scene);
});

test("a new version that fails even alone gives way to the old one", async ({ scene }) => {
  await installLeader(scene);
  const [run] = await Promise.all([scene.apply([next()]), afterOldPod(scene, "image-pull")]);
  expect(run.outcome).toBe("failed");
  expect(run.message).toMatch(/fails even with the old version stopped.*the old version runs again/);
  expect(await tags(scene)).toEqual(["1.0.0"]);
  await expectNoMark(scene);
});

test("a rerun carries a handover on, and brings the old version back when its time runs out", async ({ scene }) => {
  await installLeader(scene);
  await scene.apply([next()], { stopWhen: waitsFor(/the old version has stopped/) });
  const run = await scene.apply([next()], { timeoutMs: 20_000 });
  expect(run.failures?.map(({ reason }) => reason)).toContain("the old version runs again");
  expect(await tags(scene)).toEqual(["1.0.0"]);
});

test("a renamed Deployment takes over from the one that is pruned", async ({ scene }) => {
  await installLeader(scene);
  await Promise.all([scene.install([next("unready", "manager")]), afterOldPod(scene, null)]);
  expect(await scene.live(first)).toBeUndefined();
});

test.for(["crash", "image-pull"])(
  "a new pod that ends in %s never costs the old one its life",
  async (outcome, { scene }) => {
    const holder = await installLeader(scene);
    const run = await scene.apply([next(outcome)], { timeoutMs: 20_000 });
    expect(run.outcome).toBe("failed");
    expect((await all(scene, POD)).map(({ metadata }) => metadata.uid)).toContain(holder.uid);
  },
);

test("--no-handover blocks, and once that is waived only names the lock", async ({ scene }) => {
  await installLeader(scene);
  expect((await scene.apply([next()], { handover: false })).outcome).toBe("refused");
  const run = await scene.apply([next()], {
    handover: false,
    waivers: [{ rule: "handover-deadlock" }],
    stopWhen: waitsFor(/configmap\/lock.*--no-handover/),
  });
  expect(run.message).toContain("--no-handover keeps pawl from stopping");
  expect(run.writes).toEqual(["apply deployments/web"]);
});

test("an old pod stays if the lock cannot change hands without its webhook", async ({ scene }) => {
  const guard = webhook(scene.group, scene.home);
  Object.assign(guard.webhooks[0], {
    namespaceSelector: { matchLabels: { "kubernetes.io/metadata.name": scene.home } },
    rules: [{ apiGroups: [""], apiVersions: ["v1"], operations: ["CREATE"], resources: ["configmaps"] }],
  });
  await installLeader(scene, [service(), guard]);
  const run = await scene.apply([next(), service(), guard], { stopWhen: waitsFor(/serves the webhook/) });
  expect(run.message).toContain(
    `serves the webhook check.${scene.group}, without which nobody could create configmaps`,
  );
  expect(await tags(scene)).toEqual(["1.0.0", "1.1.0"]);
});
