import { expect } from "vitest";
import { connect } from "../../../../src/engine/index.js";
import {
  account,
  annotated,
  binding,
  configMap,
  crd,
  deployment,
  inWave,
  job,
  namespace,
  reads,
  role,
  service,
  webhook,
  widget,
} from "./objects.js";
import { describeRequest, eventsIn, eventually, isObjectWrite, isWrite, type Scene, test } from "./scene.js";

const operator = (tag: string, script = {}) => deployment("web", { tag, script, pod: { serviceAccountName: "web" } });

async function mayGet({ admin, home }: Scene, resource: string): Promise<boolean> {
  const spec = {
    user: `system:serviceaccount:${home}:web`,
    resourceAttributes: { verb: "get", resource, namespace: home },
  };
  const path = "/apis/authorization.k8s.io/v1/subjectaccessreviews";
  return ((await admin.request({ method: "POST", path, body: { spec } })).body as any).status.allowed;
}

test("a release in the worst order is applied stage by stage, and then again without a write", async ({
  emptyScene: scene,
}) => {
  const { group, home } = scene;
  const web = operator("1.0.0", { "start-delay": "1s" });
  const release = [
    widget(group),
    webhook(group, home),
    web,
    service(),
    binding(),
    role([reads("pods")]),
    crd(group),
    namespace(home),
    account(),
  ];
  let readyAtWebhook: unknown;
  scene.proxy.intercept = async (request) => {
    if (isWrite(request) && request.path.includes("webhookconfigurations"))
      readyAtWebhook = (await scene.live(web)).status.readyReplicas;
  };
  const { writes, notChecked, notVerified, findings } = await scene.install(release);

  const kinds = writes.map((write) => /(\w+)\//.exec(write)![1]!.replace("serviceaccounts", "roles"));
  expect(kinds.filter((kind, index) => kind !== kinds[index - 1])).toEqual([
    "namespaces",
    "customresourcedefinitions",
    "roles",
    "rolebindings",
    "services",
    "deployments",
    "validatingwebhookconfigurations",
    "widgets",
  ]);
  expect(readyAtWebhook).toBe(1);
  expect(findings.filter(({ rule }) => rule === "server-refused")).toEqual([]);
  expect(notChecked?.map(({ what }) => what).join()).toContain("widget/first");
  expect(notVerified?.map(({ object }) => object.kind).sort()).toEqual(["Service", "Widget"]);

  const again = await scene.install(release);
  expect(again.requests.filter(isWrite)).toEqual([]);
  expect(again.message).toBe("demo is already at 1.0.0, and nothing was changed.");
  expect(again.notVerified).toEqual(notVerified);
  expect(await scene.status()).toMatchObject({ revision: 1, state: "succeeded", percent: 100 });
});

test("old and new permissions hold together until the old pod has gone", async ({ scene }) => {
  await scene.install([account(), role([reads("pods")]), binding(), operator("1.0.0", { "stop-delay": "1s" })]);
  const seen: Record<string, unknown> = {};
  scene.proxy.intercept = async (request) => {
    if (!isObjectWrite(request)) return;
    if (request.path.includes("deployments"))
      seen.atRollout = [await mayGet(scene, "pods"), await mayGet(scene, "services")];
    if (request.body.rules?.length === 1) {
      const pods = await scene.admin.request({ method: "GET", path: `/api/v1/namespaces/${scene.home}/pods` });
      seen.atTrim = (pods.body as any).items.map(({ spec }: any) => spec.containers[0].image);
    }
  };
  await scene.install([account(), role([reads("services")]), binding(), operator("2.0.0")]);
  expect(seen).toEqual({ atRollout: [true, true], atTrim: ["registry.test/app:2.0.0"] });
  expect((await scene.live(role([]))).rules).toEqual([reads("services")]);
});

test("no workload starts before the authorizer confirms its permissions", async ({ scene }) => {
  let denials = 0;
  scene.proxy.intercept = ({ path }) =>
    path.endsWith("/subjectaccessreviews") && denials++ < 3
      ? { status: 201, body: { status: { allowed: false } } }
      : "pass";
  const { requests } = await scene.install([account(), role([reads("pods")]), binding(), operator("1.0.0")]);
  const rollout = requests.findIndex((request) => isWrite(request) && request.path.includes("deployments"));
  const reviews = requests.slice(0, rollout).filter(({ path }) => path.endsWith("/subjectaccessreviews"));
  expect(reviews.length).toBeGreaterThan(3);
});

test("outside the sandbox, a webhook is registered only once its server answers", async ({ scene }) => {
  let calls = 0;
  scene.proxy.intercept = ({ path }) => {
    if (path.endsWith("/configmaps/pawl-sandbox")) return { status: 404 };
    if (!path.includes("/proxy/")) return "pass";
    const message = 'no endpoints available for service "web"';
    return ++calls < 3
      ? { status: 503, body: { kind: "Status", code: 503, message } }
      : { status: 404, body: "not found" };
  };
  const { requests, notVerified } = await scene.install([webhook(scene.group, scene.home), service(), deployment()]);
  const relevant = requests.filter((request) => request.path.includes("/proxy/") || isObjectWrite(request));
  expect(relevant.slice(-4).map(({ status }) => status)).toEqual([503, 503, 404, 201]);
  expect(notVerified).toEqual([]);
});

test("Argo CD's waves and hooks order the steps, and each wave is healthy before the next", async ({ scene }) => {
  const hook = (name: string, phase: string) => annotated(job(name), { "argocd.argoproj.io/hook": phase });
  const database = inWave(deployment("database", { script: { "start-delay": "1s" } }), -1);
  let readyAtNextWave: unknown;
  scene.proxy.intercept = async (request) => {
    if (isWrite(request) && request.path.endsWith("/middle"))
      readyAtNextWave = (await scene.live(database)).status.readyReplicas;
  };
  const { writes } = await scene.install([
    hook("smoke", "PostSync"),
    inWave(configMap("late"), 5),
    configMap("middle"),
    database,
    hook("prepare", "PreSync"),
    hook("never", "SyncFail"),
  ]);
  expect(writes).toEqual(
    ["jobs/prepare", "deployments/database", "configmaps/middle", "configmaps/late", "jobs/smoke"].map(
      (path) => `apply ${path}`,
    ),
  );
  expect(readyAtNextWave).toBe(1);
});

test("a namespace's admin installs and upgrades, and is refused what is beyond the namespace", async ({ scene }) => {
  const user = `${scene.home}-admin`;
  await scene.admin.create(scene.placed(binding("admin", [{ kind: "User", name: user }], { kind: "ClusterRole" })));
  const probe = await connect({ kubeconfig: scene.proxy.kubeconfig, as: user });
  await eventually(() => probe.get({ apiVersion: "v1", kind: "Secret", namespace: scene.home, name: "any" }));
  probe.close();
  const apply = async (release: any[]) => {
    const { status, stdout } = await scene.run(
      "apply",
      "demo",
      await scene.file(release),
      "--as",
      user,
      "--settle=0",
      "-o",
      "json",
    );
    return { status, ...eventsIn(stdout).at(-1) };
  };
  const common = [namespace(scene.home), account(), binding()];

  expect(await apply([...common, role([reads("pods")]), operator("1.0.0"), configMap()])).toMatchObject({
    status: 0,
    notVerified: [],
  });
  const next = [...common, role([reads("services")]), operator("2.0.0")];
  expect(await apply(next)).toMatchObject({ status: 0, notVerified: [] });
  expect(await scene.live(configMap())).toBeUndefined();

  scene.proxy.requests.length = 0;
  expect(await apply([...next, crd(scene.group), configMap()])).toMatchObject({ status: 1, outcome: "refused" });
  expect(scene.proxy.requests.filter(isWrite).map(describeRequest)).toEqual([]);
});

test("a gate that could not be tried stays reported, though its object is healthy", async ({ scene }) => {
  await scene.install([account(), role([reads("pods")]), binding(), operator("1.0.0")]);
  scene.proxy.intercept = (request) =>
    isWrite(request) && request.body?.rules?.length === 2 ? { status: 403 } : "pass";
  const { notVerified } = await scene.install([account(), role([reads("services")]), binding(), operator("2.0.0")]);
  expect(notVerified).toMatchObject([
    { object: { kind: "Role" }, reason: expect.stringContaining("lost its permissions early") },
  ]);
});
