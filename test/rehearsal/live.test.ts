import { existsSync, readdirSync, statSync } from "node:fs";
import { dirname } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { DEPLOYMENT, NAMESPACE, POD, PVC, SECRET, STATEFUL_SET } from "../../src/core/k8s/kinds.js";
import type { TypeRef } from "../../src/core/k8s/object.js";
import type { Cluster } from "../../src/io/kube/cluster.js";
import { connect } from "../../src/io/kube/connect.js";
import { listAll } from "../../src/io/kube/reading.js";
import { startProxy } from "../support/fault-proxy.js";
import { runPawl } from "../support/pawl.js";
import { accountWith, deploymentOf, operatorRelease, PASSWORD, SAMPLES, secret } from "./support/database.js";
import { fileOf, newFolder, rehearsed, WITH_IMAGE } from "./support/rehearse.js";

// A copy that was kept stands for the user's cluster: the old version really runs in it, and has made its operands.
let kubeconfig = "";
let cluster: Cluster;

beforeAll(async () => {
  const old = fileOf(operatorRelease("1.0.0"));
  const { report, stderr } = await rehearsed([
    old,
    old,
    "--release=db",
    `--objects=${fileOf(SAMPLES)}`,
    "--keep",
    ...WITH_IMAGE,
  ]);
  kubeconfig = report.rehearsal.kubeconfig;
  expect(stderr).toContain(`export KUBECONFIG=${kubeconfig}`);
  expect(report).toMatchObject({ verdict: "pass", rehearsal: { conclusive: true, changes: [] } });
  cluster = await connect({ kubeconfig });
  await cluster.create(secret("unused", "may-be-read-but-is-not-used"));
  await cluster.create(secret("forbidden", "is-named-but-may-not-be-read"));
  const orders = { apiVersion: "rehearsal.pawl.dev/v1", kind: "Database", namespace: "shop", name: "orders" };
  await cluster.patch(orders, { type: "merge", body: { spec: { backupSecret: "forbidden", standbyIn: "annex" } } });
  await cluster.create({ ...NAMESPACE, metadata: { name: "annex" } });
  const { spec } = deploymentOf("standby", "annex", { containers: [{ name: "db", image: "localhost/db:1" }] });
  const metadata = { name: "standby", namespace: "annex", labels: { database: "orders" } };
  await cluster.create({ ...STATEFUL_SET, metadata, spec: { ...(spec as object), replicas: 0 } });
});

afterAll(async () => {
  cluster.close();
  expect(statSync(dirname(kubeconfig)).mode & 0o777).toBe(0o700);
  await runPawl(["sandbox", "down", `--dir=${dirname(kubeconfig)}`]);
  expect(existsSync(dirname(kubeconfig))).toBe(false);
});

test.concurrent("one run shows all that the new code does wrong, and the cluster gets no write", async () => {
  const faults = ["new-args", "needs-jobs", "new-password", "deletes-pvc", "invalid-write", "bad-condition", "busy"];
  const proxy = await startProxy(kubeconfig);
  const TMPDIR = newFolder();
  const args = [fileOf(operatorRelease("1.1.0", ...faults)), `--kubeconfig=${proxy.kubeconfig}`, ...WITH_IMAGE];
  const { status, report, briefs, finding, stdout, stderr } = await rehearsed(args, { TMPDIR }).finally(() =>
    proxy.close(),
  );

  expect([status, report.rehearsal.conclusive]).toEqual([1, true]);
  const { changes, timeline } = report.rehearsal;
  expect(changes.find(({ effect, object }: any) => effect === "restarted" && object.name === "orders")).toMatchObject({
    owners: [{ kind: "Database", name: "orders" }],
    cause: expect.stringContaining("--checksums"),
  });
  expect([timeline.runs[0], timeline.runs.at(-1)]).toMatchObject([
    { version: "old", outcome: "stopped" },
    { version: "new" },
  ]);
  expect(timeline.events).toContainEqual({
    atMs: expect.any(Number),
    text: expect.stringMatching(/^denied: \w+ jobs/),
    hasFailed: true,
  });
  expect(briefs.toSorted()).toEqual([
    "error data-at-stake PersistentVolumeClaim/data-orders-0",
    "error data-at-stake Secret/login",
    "error operand-refused Database/stock",
    "error operand-refused StatefulSet/stock",
    "error permission-missing Deployment/db-operator",
    "warning operand-restarted StatefulSet/orders",
    "warning operator-busy Deployment/db-operator",
  ]);
  expect(finding("permission-missing").message).toBe(
    "the operator was denied: list jobs.batch in shop; list nodes cluster-wide",
  );
  expect(finding("permission-missing").remedy).toMatch(
    /^Add these rules to clusterrole\/db-operator:[^]*"jobs"[^]*"nodes"/,
  );
  expect(finding("operand-restarted").message).toBe("it would restart 3 pods: containers[db].args gains --checksums");
  expect(report.rehearsal.changes).toContainEqual({
    object: { apiVersion: "apps/v1", kind: "StatefulSet", namespace: "shop", name: "orders" },
    effect: "restarted",
    path: "spec.template.spec.containers[db].args",
    cause: "containers[db].args gains --checksums",
    owners: [expect.objectContaining({ kind: "Database", name: "orders" })],
  });

  const isHarmless = ({ method, path, query }: any) =>
    method === "GET" || "dryRun" in query || path.includes("authorization.k8s.io/v1/s");
  expect(proxy.requests.filter((request) => !isHarmless(request))).toEqual([]);
  const secretsRead = proxy.requests.flatMap(({ path }) => /namespaces\/shop\/secrets\/(.+)/.exec(path)?.[1] ?? []);
  expect(secretsRead).toEqual(["login"]);
  expect(stdout + stderr).not.toMatch(new RegExp(`${PASSWORD}|made-anew`));
  expect(readdirSync(TMPDIR)).toEqual([]);
});

test.concurrent("a harmless upgrade gives no finding, and its copy has the cluster's UIDs and no needless Secret", async () => {
  const { status, report } = await rehearsed([
    fileOf(operatorRelease("1.1.0")),
    `--kubeconfig=${kubeconfig}`,
    "--keep",
    ...WITH_IMAGE,
  ]);
  const copy = await connect({ kubeconfig: report.rehearsal.kubeconfig });
  try {
    expect([status, report.findings, report.rehearsal.conclusive, report.rehearsal.changes]).toEqual([0, [], true, []]);
    const namesAndUids = async (from: Cluster, type: TypeRef) =>
      (await listAll({ cluster: from }, { ...type, namespace: "shop" })).map(({ metadata }) => [
        metadata.name,
        metadata.uid,
      ]);
    for (const type of [STATEFUL_SET, POD, PVC])
      expect(await namesAndUids(copy, type)).toEqual(await namesAndUids(cluster, type));
    expect((await namesAndUids(copy, SECRET)).map(([name]) => name)).toEqual(["login"]);
    expect(await copy.get({ ...STATEFUL_SET, namespace: "annex", name: "standby" })).toBeDefined();
  } finally {
    copy.close();
    await runPawl(["sandbox", "down", `--dir=${dirname(report.rehearsal.kubeconfig)}`]);
  }
});

test.concurrent("apply --rehearse refuses a version that crashes, and its log gives no Secret away", async () => {
  const source = fileOf(operatorRelease("1.1.0", "crash"));
  const { status, stdout, stderr } = await runPawl([
    "apply",
    "db",
    source,
    "--rehearse",
    `--kubeconfig=${kubeconfig}`,
    ...WITH_IMAGE,
  ]);
  expect(status).toBe(1);
  expect(stdout).toMatch(/\[operator-crashed\]\s+its container operator exited with status 3, 3 times/);
  expect(stdout).toContain("cannot log in with (hidden) ((hidden), (hidden))");
  expect(stdout).toMatch(/Rehearsed in \d+ s\.[^]*Not checked[^]*work that starts after/);
  expect(stdout).toContain("Refused, with nothing changed");
  expect(stdout + stderr).not.toContain(PASSWORD);
  const live = await cluster.get({ ...DEPLOYMENT, namespace: "db", name: "db-operator" });
  expect(live?.metadata.generation).toBe(1);
});

test.concurrent("it is inconclusive for a user who may not list the operator's resources", async () => {
  const apiGroups = ["", "apps", "rbac.authorization.k8s.io", "apiextensions.k8s.io"];
  for (const object of accountWith("viewer", "db", [{ apiGroups, resources: ["*"], verbs: ["get", "list"] }]))
    await cluster.create(object);
  const source = fileOf(operatorRelease("1.0.0"));
  const user = [`--kubeconfig=${kubeconfig}`, "--as=system:serviceaccount:db:viewer"];
  const { report } = await rehearsed([source, ...user, ...WITH_IMAGE]);
  expect(report.rehearsal).toMatchObject({ conclusive: false, reason: expect.stringMatching(/^databases\.rehearsal/) });
  const gaps = report.notChecked.map(({ what, why }: any) => `${what}: ${why}`).join("\n");
  expect(gaps).toContain("what the operator does with databases in other namespaces, databases in db, ");
  expect(gaps).not.toMatch(/none to copy|classs/i);
});
