import { spawn } from "node:child_process";
import { once } from "node:events";
import { fileURLToPath } from "node:url";
import { expect, inject, onTestFinished, test } from "vitest";
import {
  allow,
  type Context,
  kinds,
  type Operator,
  permissionsOf,
  rbacObjects,
} from "../../../src/io/runtime/index.js";
import { eventually, open, openProxied, unique, useNamespace } from "../kube/fixtures.js";
import { start } from "./fixtures.js";

const place = useNamespace("operator");
const { namespace } = place;

const leaseOf = async (name: string) => ((await place.admin.get({ ...kinds.LEASE, namespace, name })) as any)?.spec;

/** A task that keeps the context of each term. */
function terms() {
  const contexts: Context[] = [];
  const count = (wanted: number) => eventually(() => expect(contexts).toHaveLength(wanted));
  return { contexts, count, tasks: [async (context: Context) => void contexts.push(context)] };
}

async function accountWith(operator: Operator) {
  for (const object of rbacObjects(operator.name, permissionsOf(operator), { namespace })) {
    await place.admin.apply(object);
  }
  const cluster = await open(inject("kubeconfig"), { as: `system:serviceaccount:${namespace}:${operator.name}` });
  // The authorizer learns of a binding a moment after it is made.
  await eventually(() => cluster.get({ ...kinds.LEASE, namespace, name: operator.name }));
  return cluster;
}

test("a standby is ready, and takes over when the leader stops", async () => {
  const name = unique("op");
  const [first, second] = [terms(), terms()];
  // A term longer than the test shows that the Lease was released and did not expire.
  const election = { durationSeconds: 3600 };
  const leader = await start(namespace, { name, election, tasks: first.tasks }, { identity: "one" });
  await first.count(1);
  const standby = await start(namespace, { name, election, tasks: second.tasks }, { identity: "two" });
  await eventually(() => expect(standby.logged("Standing by")).toMatchObject([{ leader: "one" }]));
  const statuses = ["/readyz", "/healthz", "/other"].map(async (path) => (await standby.fetchPath(path)).status);
  expect(await Promise.all(statuses)).toEqual([200, 200, 404]);
  expect((await standby.fetchPath("/metrics")).body).toContain("\noperator_leader 0\n");
  expect((await leader.fetchPath("/metrics")).body).toContain("\noperator_leader 1\n");
  expect(second.contexts).toEqual([]);

  await leader.stop();
  await second.count(1);
  expect(await leaseOf(name)).toMatchObject({ holderIdentity: "two", leaseTransitions: 1 });
  await expect(leader.fetchPath("/healthz")).rejects.toThrow();
});

test("the Lease is released only after a write that was under way has landed", async () => {
  const name = unique("op");
  let letThrough: (() => void) | undefined;
  const { proxy, cluster } = await openProxied(async ({ path }) => {
    if (path.endsWith("/configmaps")) await new Promise<void>((resolve) => (letThrough = resolve));
  });
  const forgetful = async (context: Context) => void context.cluster.create(place.configMap(name));
  const operator = await start(namespace, { name, tasks: [forgetful], stopGraceMs: 60_000 }, { cluster });
  await eventually(() => expect(letThrough).toBeDefined());
  const stopped = operator.stop();
  expect(await operator.fetchPath("/readyz")).toEqual({ status: 503, body: "stopping\n" });
  expect((await leaseOf(name)).holderIdentity).not.toBe("");
  letThrough!();
  await stopped;
  expect((await leaseOf(name)).holderIdentity).toBe("");
  const write = proxy.requests.find(({ path }) => path.endsWith("/configmaps"));
  expect(write).toMatchObject({ status: 201, query: { fieldManager: name } });
});

test("a leader that loses its Lease can write no more, and stands again", async () => {
  const name = unique("op");
  const { contexts, count, tasks } = terms();
  const { logged } = await start(namespace, { name, tasks, election: { durationSeconds: 6 } });
  await count(1);
  const hand = (holderIdentity: string) =>
    place.admin.patch(
      { ...kinds.LEASE, namespace, name },
      { type: "merge", body: { spec: { holderIdentity, leaseDurationSeconds: 3600 } } },
    );
  await hand("usurper");
  await eventually(() => expect(logged("Stopped leading")[0].error).toContain("usurper holds it now"));
  await hand("");
  await count(2);
  await expect(contexts[0]!.cluster.create(place.configMap(name))).rejects.toThrow("lost the lock");
  await contexts[1]!.cluster.create(place.configMap(name));
});

test("work that will not stop keeps the Lease from being released", async () => {
  const name = unique("op");
  const { count, tasks } = terms();
  const { stop } = await start(namespace, { name, tasks: [...tasks, () => new Promise(() => {})], stopGraceMs: 10 });
  await count(1);
  await expect(stop()).rejects.toThrow("it must heed context.signal");
  expect((await leaseOf(name)).holderIdentity).not.toBe("");
});

test("a task that fails ends the operator and frees the Lease", async () => {
  const name = unique("op");
  const { ended } = await start(namespace, { name, tasks: [() => Promise.reject(new Error("boom"))] });
  await expect(ended).rejects.toThrow("boom");
  expect((await leaseOf(name)).holderIdentity).toBe("");
});

test("generated roles are enough, and what a newer version lacks is named in one message", async () => {
  const { count, tasks } = terms();
  const old = { name: unique("op"), tasks, permissions: { watched: [allow(["get"], "", "pods/log")] } };
  const cluster = await accountWith(old);
  const content = await start(namespace, { ...old, onMissingPermissions: "exit" }, { cluster });
  await count(1);
  await content.stop();
  expect(content.lines.filter(({ level }) => level === "error")).toEqual([]);

  const permissions = {
    watched: [...old.permissions.watched, allow(["get", "create"], "batch", "jobs"), allow(["get"], "", "pods/exec")],
    cluster: [allow(["list"], "", "nodes")],
  };
  const message =
    `${old.name} may not get and create jobs.batch in namespace ${namespace}, ` +
    `nor get pods/exec in namespace ${namespace}, nor list nodes across the cluster. `;
  const newer = await start(namespace, { ...old, permissions }, { cluster });
  await count(2);
  expect(newer.lines.filter(({ level }) => level === "error")).toMatchObject([
    { msg: expect.stringContaining(message) },
  ]);
  expect((await newer.fetchPath("/readyz")).status).toBe(200);
  expect(newer.metrics.text()).toContain("\noperator_missing_permissions 4\n");

  const strict = await start(namespace, { ...old, permissions, onMissingPermissions: "exit" }, { cluster });
  await expect(strict.ended).rejects.toThrow(message);
});

test("a failing election is logged and tried again, while readiness follows only what it was told to", async () => {
  const { proxy, cluster } = await openProxied(() => ({ status: 403 }));
  const { count, tasks } = terms();
  let why: string | undefined = "warming up";
  const { logged, fetchPath } = await start(namespace, { tasks }, { cluster, whyUnready: () => why });
  await eventually(() => expect(logged("Leader election failed")).not.toEqual([]));
  expect(logged("Could not check permissions")).toHaveLength(1);
  expect(await fetchPath("/readyz")).toEqual({ status: 503, body: "warming up\n" });
  why = undefined;
  expect((await fetchPath("/readyz")).status).toBe(200);
  proxy.intercept = undefined;
  await count(1);
});

test("a program on the built package releases its Lease on SIGTERM and exits with 0", async () => {
  const name = unique("op");
  const program = `import { runOperator } from "pawl/operator";
    await runOperator({ name: "${name}", permissions: {}, tasks: [] });`;
  const pod = { POD_NAMESPACE: namespace, POD_NAME: "pod-1", HEALTH_HOST: "127.0.0.1", HEALTH_PORT: "0" };
  const child = spawn(process.execPath, ["--input-type=module", "--eval", program], {
    cwd: fileURLToPath(new URL("../../..", import.meta.url)),
    env: { KUBECONFIG: inject("kubeconfig"), ...pod },
    stdio: "ignore",
  });
  onTestFinished(() => void child.kill("SIGKILL"));
  await eventually(async () => expect((await leaseOf(name))?.holderIdentity).toMatch(/^pod-1_/));
  child.kill("SIGTERM");
  expect(await once(child, "exit")).toEqual([0, null]);
  expect((await leaseOf(name)).holderIdentity).toBe("");
});
