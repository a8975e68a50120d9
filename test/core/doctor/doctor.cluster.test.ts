import { exec, spawn } from "node:child_process";
import { Readable } from "node:stream";
import { promisify } from "node:util";
import { afterAll, beforeAll, expect, onTestFinished, test, vi } from "vitest";
import { refOf } from "../../../src/core/k8s/object.js";
import { InterruptedError } from "../../../src/core/primitives/errors.js";
import { apply } from "../../../src/engine/operations/apply.js";
import { type DoctorResult, doctor, doctorOffline } from "../../../src/engine/operations/doctor.js";
import type { Cluster } from "../../../src/io/kube/cluster.js";
import { connect } from "../../../src/io/kube/connect.js";
import { startSandbox } from "../../../src/io/sandbox/sandbox.js";
import { type Intercept, startProxy } from "../../support/fault-proxy.js";
import { startPawl } from "../../support/pawl.js";
import { sourceOf } from "../checks/support.js";
import { briefs, folderWith, gapsOf, ownedBy, refusal, textOf } from "./objects.js";

// A cluster of its own: a dead APIService or OLM's CRDs would disturb other tests, and theirs would disturb -A.
let sandbox: Awaited<ReturnType<typeof startSandbox>>;
let cluster: Cluster;

beforeAll(async () => {
  sandbox = await startSandbox();
  cluster = await connect({ kubeconfig: sandbox.kubeconfig, onWarning() {} });
});

afterAll(async () => {
  cluster.close();
  await sandbox.stop();
});

const SOON = { timeout: 90_000, interval: 500 };
const RBAC = "rbac.authorization.k8s.io";

const plain = (apiVersion: string, kind: string, name: string, { metadata, ...fields }: any = {}): any => ({
  apiVersion,
  kind,
  metadata: { name, ...metadata },
  ...fields,
});

function template(app: string, outcome?: string, spec = {}) {
  const annotations = outcome ? { "sandbox.pawl.dev/outcome": outcome } : {};
  const containers = [{ name: "manager", image: "registry.test/kiln:1", resources: { limits: { memory: "64Mi" } } }];
  return { metadata: { labels: { app }, annotations }, spec: { containers, ...spec } };
}

const deployment = (app: string, outcome?: string, spec = {}) =>
  plain("apps/v1", "Deployment", app, {
    spec: { selector: { matchLabels: { app } }, template: template(app, outcome, spec) },
  });

const failingJob = plain("batch/v1", "Job", "seed", {
  spec: { backoffLimit: 0, template: template("seed", "crash", { restartPolicy: "Never" }) },
});

async function defineKind(group: string, kind: string, name = "v1"): Promise<void> {
  const plural = `${kind.toLowerCase()}s`;
  const schema = { openAPIV3Schema: { type: "object", "x-kubernetes-preserve-unknown-fields": true } };
  const spec = {
    group,
    scope: "Namespaced",
    names: { kind, plural },
    versions: [{ name, served: true, storage: true, schema }],
  };
  await cluster.apply(plain("apiextensions.k8s.io/v1", "CustomResourceDefinition", `${plural}.${group}`, { spec }));
  await vi.waitUntil(async () => (await cluster.discover({ refresh: true })).findByPlural(group, plural), SOON);
}

const shell = (command: string) =>
  promisify(exec)(command, { env: { ...process.env, KUBECONFIG: sandbox.kubeconfig } });

/** Runs the commands of a rule's findings, as a user would paste them. */
async function paste({ findings }: DoctorResult, rule: string): Promise<void> {
  for (const finding of findings)
    if (finding.rule === rule) for (const command of finding.commands) await shell(command);
}

async function scene(namespace: string) {
  await cluster.create(plain("v1", "Namespace", namespace));
  const put = async (object: any) =>
    (await cluster.apply({ ...object, metadata: { namespace, ...object.metadata } }, { force: true })).object;
  const look = (as = cluster) => doctor(as, { namespace, patienceMs: 0 });
  return {
    put,
    look,
    /** The result, once its findings are these. */
    until: async (expected: string[], as = cluster): Promise<DoctorResult> => {
      return vi.waitFor(async () => {
        const result = await look(as);
        expect(briefs(result).sort()).toEqual(expected.toSorted());
        return result;
      }, SOON);
    },
    rolledOut: (name: string) => shell(`kubectl rollout status deployment/${name} -n ${namespace}`),
  };
}

async function through(intercept: Intercept | undefined, as?: string) {
  const proxy = await startProxy(sandbox.kubeconfig, intercept);
  const proxied = await connect({ kubeconfig: proxy.kubeconfig, as, onWarning() {} });
  onTestFinished(async () => {
    proxied.close();
    await proxy.close();
  });
  return { proxied, requests: proxy.requests };
}

test("finds nothing in a healthy cluster during a rollout, only reads, and pages", async () => {
  const { put, rolledOut } = await scene("healthy");
  await put(deployment("kiln"));
  await rolledOut("kiln");
  await put(deployment("kiln", "unready"));
  const { proxied, requests } = await through(undefined);
  expect(await doctor(proxied)).toMatchObject({ verdict: "pass", findings: [] });
  expect(requests.filter(({ method }) => method !== "GET")).toEqual([]);
  const lists = requests.filter(({ path }) => /^\/api(s\/[^/]+)?\/v\w+\/\w+$/.test(path));
  expect(lists.length).toBeGreaterThan(40);
  expect(lists.filter(({ query }) => !query.limit)).toEqual([]);
  for (const { headers } of lists.filter(({ path }) => path.endsWith("/secrets")))
    expect(headers.accept).toContain("PartialObjectMetadata");
  await expect(doctor(cluster, { namespace: "helthy" })).rejects.toThrow(/no namespace helthy/);
});

test("a denial counts while an access review confirms it, and the commands fix it", async () => {
  const { put, until, look } = await scene("denied");
  await put(deployment("kiln"));
  const user = "system:serviceaccount:denied:default";
  const lines = [
    refusal({ user, namespace: "denied" }),
    refusal({ user, namespace: "denied", verb: "update", resource: "deployments/scale", group: "apps" }),
    `User "${user}" cannot list resource "nodes" in API group "" at the cluster scope`,
  ];
  // No container runs in a sandbox, so the proxy answers for the node.
  const logs: Intercept = ({ path }) =>
    path.endsWith("/log") ? { status: 200, body: [...lines, ...lines].join("\n") } : undefined;
  const { proxied } = await through(logs);
  const result = await until(
    lines.map(() => "error permission-missing kiln"),
    proxied,
  );
  expect(textOf(result)).toContain("an access review confirms");

  const roleRef = { apiGroup: RBAC, kind: "ClusterRole", name: "view" };
  await put(plain(`${RBAC}/v1`, "RoleBinding", "viewer", { roleRef, subjects: [{ kind: "User", name: "viewer" }] }));
  const viewer = (await through(logs, "viewer")).proxied;
  const partial = await until(
    lines.map(() => "warning permission-missing kiln"),
    viewer,
  );
  expect(gapsOf(partial)).toMatch(/Secret objects.*you may not read them/);
  expect(gapsOf(partial)).toContain("you may not create SubjectAccessReviews");

  await paste(result, "permission-missing");
  await until([], proxied);
  expect(gapsOf(await look())).toContain("the log of pod/kiln-");
});

test.concurrent("names a deadlock's lock and holder, live and from dumps, and the command ends it", async () => {
  const { put, until, rolledOut } = await scene("deadlock");
  await put(deployment("kiln"));
  await rolledOut("kiln");
  const old = JSON.parse((await shell("kubectl get pods -n deadlock -o json")).stdout).items[0];
  await put(plain("v1", "ConfigMap", "kiln-lock", { metadata: ownedBy(old) }));
  await put(deployment("kiln", "unready"));
  const result = await until(["error handover-deadlock kiln"]);
  expect(textOf(result)).toContain(`configmap/kiln-lock is held by pod/${old.metadata.name}`);

  const { stdout } = await shell("kubectl get deploy,rs,pods,configmaps -n deadlock -o yaml");
  const dumped = await doctorOffline({ from: "-", stdin: Readable.from([stdout]) });
  expect(dumped.findings[0]?.message.split("\n")[0]).toBe(result.findings[0]?.message.split("\n")[0]);

  await paste(result, "handover-deadlock");
  await until(["error pod-stuck kiln"]);
  const lock = { apiVersion: "v1", kind: "ConfigMap", namespace: "deadlock", name: "kiln-lock" };
  await vi.waitFor(async () => expect(await cluster.get(lock)).toBeUndefined(), SOON);
});

test.concurrent("explains each way in which pods fail", async () => {
  const { put, until } = await scene("pods");
  const outcomes = {
    crash: "crash-loop",
    "crash-later": "memory-kill",
    "image-pull": "image-unavailable",
    unschedulable: "pod-stuck",
  };
  await Promise.all(Object.keys(outcomes).map((outcome) => put(deployment(outcome, outcome))));
  await Promise.all([put(failingJob), put(deployment("nobody", undefined, { serviceAccountName: "nobody" }))]);
  const expected = [
    ...Object.entries(outcomes).map(([name, rule]) => `error ${rule} ${name}`),
    "error job-failed seed",
  ];
  const result = await until([...expected, "error pod-refused nobody"]);
  await Promise.all([paste(result, "memory-kill"), paste(result, "pod-refused")]);
  expect((await shell("kubectl get deploy/crash-later serviceaccount/nobody -n pods -o yaml")).stdout).toContain(
    "memory: 128Mi",
  );
});

test.concurrent("a webhook whose server was scaled away", async () => {
  const { put, until } = await scene("hooks");
  await put({ ...deployment("kiln"), spec: { ...deployment("kiln").spec, replicas: 0 } });
  await put(plain("v1", "Service", "hook", { spec: { selector: { app: "kiln" }, ports: [{ port: 443 }] } }));
  const rules = [{ apiGroups: ["kilns.test"], apiVersions: ["v1"], operations: ["CREATE"], resources: ["ovens"] }];
  const webhook = {
    name: "v.kilns.test",
    rules,
    sideEffects: "None",
    admissionReviewVersions: ["v1"],
    clientConfig: { service: { namespace: "hooks", name: "hook" } },
  };
  await cluster.create(
    plain("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", "guard", { webhooks: [webhook] }),
  );
  const { findings } = await until(["error webhook-dead guard"]);
  await shell(findings[0]!.commands[0]!);
  await until([]);
});

test("a Helm install and an upgrade that were killed", async () => {
  const { until } = await scene("helm");
  const chart = (outcome?: string) =>
    folderWith({
      "Chart.yaml": "{apiVersion: v2, name: pots, version: 1.0.0}",
      "templates/all.yaml": JSON.stringify(deployment("kiln", outcome)),
    });
  const upgrade = (folder: string) => [
    "upgrade",
    "--install",
    "pots",
    folder,
    "-n",
    "helm",
    "--kubeconfig",
    sandbox.kubeconfig,
  ];
  const [good, bad] = [chart(), chart("unready")];
  for (const revision of [1, 2]) {
    const helm = spawn("helm", [...upgrade(bad), "--wait"], { stdio: "ignore" });
    const expected = [`error helm-pending sh.helm.release.v1.pots.v${revision}`, "error pod-stuck kiln"];
    await paste(await until(expected).finally(() => helm.kill("SIGKILL")), "helm-pending");
    if (revision === 1) await shell(`helm ${upgrade(good).join(" ")}`);
    await until([]);
  }
});

test.concurrent("a pawl release that failed, and one that was interrupted", async () => {
  const { until } = await scene("releases");
  await apply(cluster, { name: "broken", namespace: "releases" }, await sourceOf([failingJob]));
  const failed = ["error job-failed seed", "error release-failed broken"];
  const stop = new AbortController();
  const running = apply(
    cluster,
    { name: "cut", namespace: "releases" },
    await sourceOf([deployment("kiln", "unready")]),
    { signal: stop.signal },
  ).catch(() => {});
  await until([...failed, "error pod-stuck kiln"]).finally(() => stop.abort(new InterruptedError()));
  await running;
  const all = [...failed, "error pod-stuck kiln", "error release-interrupted cut"];
  await until(all);
  const { stdout } = await shell("kubectl get secrets,leases,jobs,pods -n releases -o json");
  const dumped = await doctorOffline({ from: "-", stdin: Readable.from([stdout]), patienceMs: 0 });
  expect(briefs(dumped).sort()).toEqual(all.sort());
});

test.concurrent("a ledger that has lost its chunks", async () => {
  const { look } = await scene("chunks");
  const source = await sourceOf([plain("v1", "ConfigMap", "settings")]);
  await apply(cluster, { name: "kiln", namespace: "chunks" }, source, { settleMs: 0 });
  expect(briefs(await look())).toEqual([]);
  await shell("kubectl delete secrets -n chunks -l pawl.dev/ledger-part=chunk");
  expect(briefs(await look())).toEqual(["error ledger-damaged kiln"]);
});

test.concurrent("a caller who can read nothing is not told that nothing is stuck", async () => {
  const { stdout } = await startPawl(["doctor", "-A", "--as", "nobody", "--kubeconfig", sandbox.kubeconfig]).ended;
  expect(stdout).toMatch(/^Inconclusive: no findings; \d+ things? not checked/m);
});

test.concurrent("OLM without an OperatorGroup, and then without approval", async () => {
  const { put, until } = await scene("olm");
  const GROUP = "operators.coreos.com";
  await Promise.all([
    defineKind(GROUP, "OperatorGroup"),
    ...["Subscription", "InstallPlan", "CatalogSource", "ClusterServiceVersion"].map((kind) =>
      defineKind(GROUP, kind, "v1alpha1"),
    ),
  ]);
  const olm = (kind: string, name: string, fields: object) => put(plain(`${GROUP}/v1alpha1`, kind, name, fields));
  await olm("CatalogSource", "hub", { status: { connectionState: { lastObservedState: "READY" } } });
  await olm("ClusterServiceVersion", "copy", {
    metadata: { labels: { "olm.copiedFrom": "other" } },
    status: { phase: "Failed" },
  });
  await olm("Subscription", "kiln", {
    spec: { source: "hub" },
    status: { currentCSV: "v1", installPlanRef: { name: "ip" } },
  });
  const plan = await olm("InstallPlan", "ip", { spec: { approved: false }, status: { phase: "RequiresApproval" } });
  await paste(await until(["error operatorgroup-invalid olm"]), "operatorgroup-invalid");
  await paste(await until(["warning installplan-stuck ip"]), "installplan-stuck");
  expect((await cluster.get(refOf(plan)))?.spec).toEqual({ approved: true });
});

test("a namespace that a finalizer and a dead APIService hold goes once the commands have run", async () => {
  const { put, until } = await scene("doomed");
  await defineKind("kilns.test", "Kiln");
  await put(
    plain("kilns.test/v1", "Kiln", "big", { metadata: { finalizers: ["kilns.test/cool", "kilns.test/sweep"] } }),
  );
  const spec = {
    group: "dead.test",
    version: "v1",
    groupPriorityMinimum: 100,
    versionPriority: 1,
    insecureSkipTLSVerify: true,
    service: { namespace: "default", name: "gone" },
  };
  await cluster.create(plain("apiregistration.k8s.io/v1", "APIService", "v1.dead.test", { spec }));
  const namespace = { apiVersion: "v1", kind: "Namespace", name: "doomed" };
  await cluster.delete(namespace);
  const result = await until([
    "error apiservice-dead v1.dead.test",
    "error finalizer-stuck big",
    "error namespace-stuck doomed",
  ]);
  expect(textOf(result)).toMatch(/service\/gone in default does not exist[^]*set by the client "pawl"/);
  await paste(result, "apiservice-dead");
  await paste(result, "finalizer-stuck");
  await expect.poll(() => cluster.get(namespace), SOON).toBeUndefined();
});
