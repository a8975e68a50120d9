import { expect } from "vitest";
import { CONFIG_MAP } from "../../../../src/core/k8s/kinds.js";
import * as pawl from "../../../../src/engine/index.js";
import { listJointly } from "../../../../src/io/kube/joint-list.js";
import type { ProxiedRequest } from "../../../support/fault-proxy.js";
import { account, annotated, binding, configMap, deployment, namespace, reads, role } from "./objects.js";
import { eventually, type Scene, test } from "./scene.js";

const within = (home: string) => (object: any) => ({ ...object, metadata: { ...object.metadata, namespace: home } });
const homesOf = (scene: Scene, count: number) => Array.from({ length: count }, (_, index) => `${scene.home}-${index}`);
const isReview = ({ path }: ProxiedRequest) => path.endsWith("/subjectaccessreviews");
const isRead = ({ method }: ProxiedRequest) => method === "GET";
const isClusterWideList = ({ path }: ProxiedRequest) =>
  /^\/api(\/v1|s\/[^/]+\/v1)\/(configmaps|serviceaccounts|roles|rolebindings|deployments)$/.test(path);

function spread(homes: string[], level = "1") {
  const parts = [account(), role([reads("pods")]), binding(), configMap("a", { level }), configMap("b"), deployment()];
  return homes.flatMap((home) => [namespace(home), ...parts.map(within(home))]);
}

test("what is read does not grow with a release's namespaces, and drift is still found", async ({ scene }) => {
  const [few, many] = [homesOf(scene, 3), homesOf(scene, 9)];
  const readsFor = async (homes: string[]) => {
    await scene.install(spread(homes));
    await scene.install(spread(homes, "2"));
    const repeat = await scene.install(spread(homes, "2"));
    const upgrade = await scene.install(spread(homes, "3"));
    expect([repeat.writes.length, upgrade.writes.length]).toEqual([0, homes.length]);
    return [repeat, upgrade].map(({ requests }) => requests.filter(isRead).length);
  };
  expect(await readsFor(few)).toEqual(await readsFor(many));

  const edited = within(many[7]!)(configMap("b"));
  await scene.edit(edited, { data: { level: "by hand" } }, "kubectl-edit");
  expect((await scene.install(spread(many, "3"))).writes).toEqual(["apply configmaps/b"]);
  expect((await scene.live(edited)).data).toEqual({ level: "1" });
});

test("a caller who may not list across the cluster is served namespace by namespace", async ({ scene }) => {
  const homes = homesOf(scene, 3);
  scene.proxy.intercept = (request) => (isClusterWideList(request) ? { status: 403 } : "pass");
  await scene.install(spread(homes));
  expect((await scene.install(spread(homes, "2"))).writes).toHaveLength(3);
  await scene.admin.create(within(homes[1]!)(configMap("foreign")));

  const { outcome, kept } = await pawl.uninstall(scene.cluster, scene.id);
  expect([outcome, kept?.map(({ object }) => object.name)]).toEqual(["succeeded", [homes[1]]]);
  expect(await scene.live(namespace(homes[0]!))).toBeUndefined();
  expect(scene.proxy.requests.filter(isClusterWideList).length).toBeGreaterThan(0);
});

test("a joint list gives each namespace its own, and is given up in a cluster full of others' objects", async ({
  scene,
}) => {
  const homes = homesOf(scene, 3);
  await scene.install(homes.flatMap((home) => [namespace(home), within(home)(configMap(`of-${home}`))]));
  const namesIn = async (home: string) => {
    const names = [];
    const options = { labelSelector: `pawl.dev/release-namespace=${scene.home}` };
    for await (const { metadata } of listJointly(scene.cluster, { ...CONFIG_MAP, namespace: home }, options))
      names.push(metadata.name);
    return names;
  };
  const requestsForAll = async () => {
    const from = scene.proxy.requests.length;
    expect(await Promise.all(homes.map(namesIn))).toEqual(homes.map((home) => [`of-${home}`]));
    return scene.proxy.requests.length - from;
  };
  expect(await requestsForAll()).toBe(1);

  let made = 0;
  const page = () => Array.from({ length: 500 }, () => ({ metadata: { name: `other-${made++}`, namespace: "other" } }));
  scene.proxy.intercept = (request) =>
    isClusterWideList(request)
      ? { status: 200, body: { kind: "ConfigMapList", metadata: { continue: "more" }, items: page() } }
      : "pass";
  expect(await requestsForAll()).toBe(2 + homes.length);
});

test("of many accounts' permissions, those written last are confirmed before a workload starts", async ({ scene }) => {
  const names = Array.from({ length: 20 }, (_, index) => `user-${index}`);
  const grants = names.flatMap((name) => [account(name), role([reads("pods")], name), binding(name)]);
  let denials = 0;
  scene.proxy.intercept = (request) =>
    isReview(request) && denials++ < 4 ? { status: 201, body: { status: { allowed: false } } } : "pass";
  const { requests } = await scene.install([...grants, account(), deployment()]);

  const start = requests.findIndex(
    ({ path, query }) => path.endsWith("/deployments/web") && !query.dryRun && query.fieldManager,
  );
  expect(requests.slice(start).filter(isReview)).toEqual([]);
  const asked = new Set(requests.filter(isReview).map(({ body }) => body.spec.user.split(":").at(-1)));
  const lastOf = async (make: (name: string) => any) => {
    const live = await Promise.all(names.map((name) => scene.live(make(name))));
    return live.toSorted((a, b) => b.metadata.resourceVersion - a.metadata.resourceVersion)[0].metadata.name;
  };
  expect(asked).toEqual(new Set([await lastOf(binding), await lastOf((name) => role([], name))]));

  const relabelled = await scene.install([
    ...grants.map((each) => annotated(each, { note: "new" })),
    account(),
    deployment(),
  ]);
  expect(relabelled.requests.filter(isReview)).toEqual([]);
});

test("a wait ends even if its watch has gone silent", async ({ scene }) => {
  const held = { ...configMap("held"), metadata: { name: "held", finalizers: ["example.com/hold"] } };
  await scene.install([held]);
  const ending = pawl.uninstall(scene.cluster, scene.id, { timeoutMs: 40_000 });
  await eventually(() => expect(scene.proxy.openWatches()).toBe(1));
  scene.proxy.cutWatches("silence");
  await scene.edit(held, { metadata: { finalizers: null } }, "holder");
  expect((await ending).outcome).toBe("succeeded");
});
