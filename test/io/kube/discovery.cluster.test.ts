import { afterAll, beforeAll, expect, test } from "vitest";
import { API_SERVICE, CONFIG_MAP, DEPLOYMENT, NAMESPACE } from "../../../src/core/k8s/kinds.js";
import { refOf } from "../../../src/core/k8s/object.js";
import { UnknownKindError } from "../../../src/io/kube/api-error.js";
import type { Cluster } from "../../../src/io/kube/cluster.js";
import { connect } from "../../../src/io/kube/connect.js";
import { type Sandbox, startSandbox } from "../../../src/io/sandbox/sandbox.js";
import type { Intercept } from "../../support/fault-proxy.js";
import { collect, crdOf, eventually, failureOf, openProxied, serveKind } from "./fixtures.js";

const DEAD = "dead.pawl.test/v1";
let sandbox: Sandbox;
let admin: Cluster;

const proxied = (intercept?: Intercept) => openProxied(intercept, {}, sandbox.kubeconfig);

// A dead APIService stalls the deletion of every namespace, so these tests have a control plane of their own.
beforeAll(async () => {
  sandbox = await startSandbox();
  admin = await connect({ kubeconfig: sandbox.kubeconfig });
  const service = { namespace: "default", name: "absent" };
  await admin.create({
    ...API_SERVICE,
    metadata: { name: "v1.dead.pawl.test" },
    spec: { group: "dead.pawl.test", version: "v1", service, groupPriorityMinimum: 100, versionPriority: 1 },
  });
  await eventually(async () => expect((await admin.discover({ refresh: true })).unavailable).toEqual([DEAD]));
});
afterAll(async () => {
  admin?.close();
  await sandbox?.stop();
});

test("discovery takes two requests for all callers, and names the dead APIService", async () => {
  const { cluster, proxy } = await proxied();
  const [catalog] = await Promise.all([cluster.discover(), cluster.discover(), cluster.discover({ refresh: true })]);
  await cluster.discover();
  expect(proxy.requests.map(({ path }) => path).sort()).toEqual(["/api", "/apis"]);
  expect(catalog.unavailable).toEqual([DEAD]);
  expect(catalog.find(DEPLOYMENT)).toMatchObject({ plural: "deployments", namespaced: true });
  expect(catalog.find(NAMESPACE)).toMatchObject({ namespaced: false, verbs: expect.arrayContaining(["watch"]) });
});

test("a server without aggregated discovery gives the same catalog", async () => {
  const { cluster, proxy } = await proxied(({ headers }) => void (headers.accept = "application/json"));
  const [legacy, aggregated] = await Promise.all([cluster.discover(), admin.discover({ refresh: true })]);
  expect(legacy.unavailable).toEqual([DEAD]);
  expect(legacy.resources).toEqual(aggregated.resources);
  expect(proxy.requests.filter(({ path }) => path === `/apis/${DEAD}`)).toHaveLength(1);
});

test("a kind of a dead APIService is unavailable, which is neither unknown nor absent", async () => {
  const error = await failureOf(admin.get({ apiVersion: DEAD, kind: "Thing", name: "a" }));
  expect(error).toMatchObject({ status: 503, message: `${DEAD} is registered, but its APIService does not answer` });
  await expect(admin.get({ apiVersion: "apps/v1", kind: "Thing", name: "a" })).rejects.toThrow(UnknownKindError);
});

test("the common kinds need no discovery", async () => {
  const { cluster, proxy } = await proxied();
  expect(await cluster.get({ ...CONFIG_MAP, name: "absent" })).toBeUndefined();
  expect(proxy.requests.map(({ path }) => path)).toEqual(["/api/v1/namespaces/default/configmaps/absent"]);
});

test("a kind is followed as it comes, goes, and returns under another plural", async () => {
  const { cluster } = await proxied();
  await cluster.discover();
  const crd = crdOf("moving.pawl.test");
  const type = await serveKind(admin, crd);
  expect(await collect(cluster.list(type))).toEqual([]);

  await admin.delete(refOf(crd));
  await eventually(() => expect(collect(admin.list(type))).rejects.toThrow(UnknownKindError));
  const names = { kind: "Goose", plural: "gooses" };
  await serveKind(admin, { ...crd, metadata: { name: "gooses.moving.pawl.test" }, spec: { ...crd.spec, names } });
  expect(await collect(cluster.list(type))).toEqual([]);
});
