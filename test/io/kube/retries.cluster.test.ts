import { expect, test } from "vitest";
import { CONFIG_MAP, LEASE, SERVICE } from "../../../src/core/k8s/kinds.js";
import { refOf } from "../../../src/core/k8s/object.js";
import { ClusterAccessError } from "../../../src/core/primitives/errors.js";
import { ApiError } from "../../../src/io/kube/api-error.js";
import type { Fault } from "../../support/fault-proxy.js";
import { eventually, failureOf, openProxied, unique, useNamespace } from "./fixtures.js";

const place = useNamespace("kube-retries");
const { namespace, configMap } = place;
const never = () => new Promise<never>(() => {});

/** A connection that has been answered once, and whose next requests meet these faults. */
async function meeting(faults: Fault[], options = {}) {
  const { cluster, proxy } = await openProxied(undefined, options);
  await cluster.version();
  proxy.requests.length = 0;
  proxy.intercept = () => faults.shift();
  return { cluster, proxy };
}

test.for<[string, Fault]>([
  ["a cut connection", "drop"],
  ["a lost answer", "drop-answer"],
  ["a 429", { status: 429 }],
  ["a 503", { status: 503 }],
  ["a gateway's page", { status: 502, headers: { "content-type": "text/html" }, body: "<html>" }],
  ["an election in etcd", { status: 500, body: { kind: "Status", message: "etcdserver: leader changed" } }],
  ["a 500 that does not say why", { status: 500 }],
  ["half an answer", { status: 200, headers: { "content-type": "application/json" }, body: '{"kind":' }],
])("an apply outlasts %s", async ([, fault]) => {
  const { cluster, proxy } = await meeting([fault, fault]);
  expect((await cluster.apply(configMap(unique("map"), { a: "1" }))).object.data).toEqual({ a: "1" });
  expect(proxy.requests).toHaveLength(3);
});

test("a request that hears nothing is sent again", async () => {
  const { cluster, proxy } = await meeting([{ delayMs: 600_000 }]);
  expect((await cluster.request({ method: "GET", path: "/version", timeoutMs: 500 })).status).toBe(200);
  expect(proxy.requests[0]?.status).toBeUndefined();
});

test("nothing is sent again before Retry-After has passed", async () => {
  const times: number[] = [];
  const { cluster } = await openProxied((): Fault => {
    times.push(performance.now());
    return times.length === 1 ? { status: 429, headers: { "retry-after": "1" } } : "pass";
  });
  await cluster.version();
  expect(times[1]! - times[0]!).toBeGreaterThanOrEqual(1000);
});

test("a Retry-After beyond all patience fails at once", async () => {
  const { cluster, proxy } = await meeting([{ status: 429, headers: { "retry-after": "3600" } }]);
  await expect(cluster.version()).rejects.toMatchObject({ status: 429 });
  expect(proxy.requests).toHaveLength(1);
});

test.for([
  ["an unknown field", { ...configMap("unknown"), typo: 1 }, /field not declared in schema/],
  [
    "a duplicate list key",
    { ...SERVICE, metadata: { name: "twice", namespace }, spec: { ports: [{ port: 80 }, { port: 80 }] } },
    /duplicate entries/,
  ],
] as const)("the 500 for %s is never retried", async ([, object, message]) => {
  const { cluster, proxy } = await meeting([]);
  const error = await failureOf(cluster.apply(object));
  expect(error).toBeInstanceOf(ApiError);
  expect(error).toMatchObject({ status: 500, message: expect.stringMatching(message) });
  expect(proxy.requests).toHaveLength(1);
});

test("a 500 that does not say why, and stays, is given up after four attempts", async () => {
  const { cluster, proxy } = await openProxied(() => ({ status: 500 }));
  expect(await failureOf(cluster.version())).toMatchObject({ status: 500 });
  expect(proxy.requests).toHaveLength(4);
});

test("a creation that loses a race for a quota is sent again, and one whose name is taken is not", async () => {
  const message = 'Operation cannot be fulfilled on resourcequotas "all": the object has been modified';
  const { cluster, proxy } = await meeting([{ status: 409, body: { kind: "Status", reason: "Conflict", message } }]);
  const object = configMap(unique("map"));
  await cluster.create(object);
  expect(await failureOf(cluster.create(object))).toMatchObject({ reason: "AlreadyExists" });
  expect(proxy.requests.map(({ status }) => status)).toEqual([409, 201, 409]);
});

test("a write that is unsafe to repeat is sent again after a 429, but not after a lost answer", async () => {
  const { cluster, proxy } = await meeting([{ status: 429 }, "drop-answer"]);
  const error = await failureOf(cluster.create({ ...CONFIG_MAP, metadata: { generateName: "x-", namespace } } as any));
  expect(error).toBeInstanceOf(ClusterAccessError);
  expect(error.message).toMatch(/lost contact .* may have taken effect/);
  expect(proxy.requests.map(({ status }) => status)).toEqual([429, 201]);
});

test("`retry: false` sends once", async () => {
  const { cluster } = await meeting([{ status: 429 }]);
  await expect(cluster.request({ method: "GET", path: "/version", retry: false })).rejects.toThrow("injected 429");
});

test("a server that stays away fails the calls in the queue too, without trying each", async () => {
  const { cluster, proxy } = await meeting([], { concurrency: 1, timing: { retryMs: 300 } });
  proxy.intercept = () => "drop";
  const errors = await Promise.all(["a", "b", "c"].map((name) => failureOf(cluster.get(refOf(configMap(name))))));
  for (const error of errors) expect(error).toBeInstanceOf(ClusterAccessError);
  expect(new Set(proxy.requests.map(({ path }) => path)).size).toBe(1);
});

test("requests in flight are limited, a Lease does not queue behind them, and an abort ends all", async () => {
  const { cluster, proxy } = await openProxied(({ path }) => (path.includes("leases") ? "pass" : never()), {
    concurrency: 3,
  });
  const stop = new AbortController();
  const calls = Array.from({ length: 20 }, () =>
    failureOf(cluster.get(refOf(configMap("x")), { signal: stop.signal })),
  );
  await eventually(() => expect(proxy.requests).toHaveLength(3));
  expect(await cluster.get({ ...LEASE, namespace, name: "absent" })).toBeUndefined();
  expect(proxy.requests).toHaveLength(4);

  const reason = new Error("enough");
  stop.abort(reason);
  for (const error of await Promise.all(calls)) expect(error).toBe(reason);
  proxy.intercept = undefined;
  expect(await cluster.version()).toMatch(/^1\.\d+\.\d+$/);
});

test("closing ends the calls that are under way", async () => {
  const { cluster, proxy } = await openProxied(never);
  const call = failureOf(cluster.version());
  await eventually(() => expect(proxy.requests).toHaveLength(1));
  cluster.close();
  expect((await call).message).toMatch(/was closed/);
});
