import { expect } from "vitest";
import { annotated, claim, configMap, crd, deployment, namespace, service, webhook } from "./objects.js";
import { isWrite, test } from "./scene.js";

const base64 = (text: string): string => Buffer.from(text).toString("base64");

test("a changed selector is refused with nothing written", async ({ scene }) => {
  await scene.install([configMap(), deployment()]);
  const changed = deployment("other", { tag: "2.0.0" });
  const run = await scene.apply([configMap("settings", { level: "2" }), { ...changed, metadata: { name: "web" } }]);
  expect(run.outcome).toBe("refused");
  expect(run.findings).toContainEqual(
    expect.objectContaining({ rule: "immutable-field", severity: "error", path: "spec.selector" }),
  );
  expect(run.requests.filter(isWrite)).toEqual([]);
  expect(await scene.status()).toMatchObject({ revision: 1, version: "1.0.0", state: "succeeded" });
});

test("a plan names the Namespace that it would make, and a refused install does not make it", async ({
  emptyScene: scene,
}) => {
  const { changes } = await scene.plan([configMap()]);
  expect(changes.map(({ change, object }) => `${change} ${object.kind}`)).toEqual([
    "create Namespace",
    "create ConfigMap",
  ]);
  expect((await scene.apply([configMap(), deployment("web", { spec: { replicas: -1 } })])).outcome).toBe("refused");
  expect(scene.proxy.requests.filter(isWrite)).toEqual([]);
});

test("an injected caBundle and an autoscaler's replicas survive a repeat and an upgrade", async ({ scene }) => {
  const hook = webhook(scene.group, scene.home, { caBundle: base64("\n") });
  const version = (tag: string, timeoutSeconds: number) => [
    deployment("web", { tag, spec: { replicas: 1 } }),
    service(),
    { ...hook, webhooks: [{ ...hook.webhooks[0], timeoutSeconds }] },
  ];
  await scene.install(version("1.0.0", 5));
  const { webhooks } = await scene.live(hook);
  webhooks[0].clientConfig.caBundle = base64("injected");
  await scene.edit(hook, { webhooks }, "cainjector");
  await scene.edit(deployment(), { spec: { replicas: 3 } }, "kube-controller-manager", "scale");

  expect((await scene.install(version("1.0.0", 5))).writes).toEqual([]);
  const { changes } = await scene.plan(version("2.0.0", 7));
  expect(changes.flatMap(({ yielded }) => yielded.map(({ manager }) => manager))).toEqual([
    "kube-controller-manager",
    "cainjector",
  ]);
  await scene.install(version("2.0.0", 7));
  expect((await scene.live(deployment())).spec).toMatchObject({
    replicas: 3,
    template: { spec: { containers: [{ image: "registry.test/app:2.0.0" }] } },
  });
  expect((await scene.live(hook)).webhooks).toMatchObject([
    { timeoutSeconds: 7, clientConfig: { caBundle: base64("injected") } },
  ]);
});

test("a manual edit is shown in the diff and taken back, and what the manifest does not set stays", async ({
  scene,
}) => {
  const release = [configMap(), configMap("lost"), configMap("untouched")];
  await scene.install(release);
  await scene.edit(configMap(), { data: { level: "9", note: "mine" } }, "kubectl-edit");
  await scene.remove(configMap("lost"));

  expect((await scene.plan(release)).changes).toMatchObject([
    { change: "update", fields: [{ path: "data.level", before: "9", after: "1", reclaimedFrom: "kubectl-edit" }] },
    { change: "create", object: { name: "lost" } },
  ]);
  expect((await scene.install(release)).writes.sort()).toEqual(["apply configmaps/lost", "apply configmaps/settings"]);
  expect((await scene.live(configMap())).data).toEqual({ level: "1", note: "mine" });
});

test("a field that another installer holds blocks", async ({ scene }) => {
  await scene.install([configMap()]);
  await scene.admin.apply(scene.placed(configMap("settings", { level: "9" })), {
    fieldManager: "argocd-controller",
    force: true,
  });
  const run = await scene.apply([configMap("settings", { level: "2" })]);
  expect(run).toMatchObject({ outcome: "refused", writes: [], findings: [{ rule: "owned-elsewhere" }] });
});

test("what left the release is pruned last, unless it holds data or is no longer the release's", async ({ scene }) => {
  const precious = [
    crd(scene.group),
    claim(),
    namespace(`${scene.home}-more`),
    annotated(configMap("asked"), { "argocd.argoproj.io/sync-options": "Prune=false" }),
  ];
  await scene.install([...precious, configMap("dropped"), configMap("replaced"), deployment("old")]);
  await scene.remove(configMap("replaced"));
  await scene.admin.create(scene.placed(configMap("replaced")));

  const { writes, kept, findings } = await scene.install([deployment("new")]);
  expect(writes).toEqual(["apply deployments/new", "delete deployments/old", "delete configmaps/dropped"]);
  const survivors = [...precious, configMap("replaced")];
  const names = survivors.map(({ metadata }): string => metadata.name).sort();
  expect(kept?.map(({ object }) => object.name).sort()).toEqual(names);
  expect(findings.map(({ object }) => object.name)).toEqual(expect.arrayContaining(names));
  for (const survivor of survivors) expect((await scene.live(survivor)).metadata.deletionTimestamp).toBeUndefined();
  expect((await scene.status()).kept).toEqual(kept);
  expect((await scene.install([deployment("new")])).requests.filter(isWrite)).toEqual([]);
});

test("an object that someone makes after the checks is not overwritten", async ({ scene }) => {
  let made: Promise<unknown> | undefined;
  scene.proxy.intercept = async (request) => {
    if (isWrite(request)) await (made ??= scene.admin.create(scene.placed(configMap("settings", { level: "theirs" }))));
  };
  const run = await scene.apply([configMap()]);
  expect(run).toMatchObject({ outcome: "failed", message: expect.stringContaining("someone else has made it") });
  expect((await scene.live(configMap())).data).toEqual({ level: "theirs" });
});

test("every write may lose its answer once", async ({ scene }) => {
  await scene.install([configMap(), configMap("dropped")]);
  const cut = new Set<string>();
  scene.proxy.intercept = (request) => {
    const what = `${request.method} ${request.path} ${request.body?.metadata?.name}`;
    if (!isWrite(request) || cut.has(what)) return "pass";
    cut.add(what);
    return "drop-answer";
  };
  await scene.install([configMap("settings", { level: "2" }), deployment()]);
  expect(await scene.status()).toMatchObject({ revision: 2, state: "succeeded" });
  expect(await scene.live(configMap("dropped"))).toBeUndefined();
  expect(await scene.live(scene.lease)).toBeUndefined();
});
