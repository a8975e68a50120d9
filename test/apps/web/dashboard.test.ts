import { once } from "node:events";
import { type IncomingMessage, request } from "node:http";
import { text } from "node:stream/consumers";
import { expect } from "vitest";
import { SANDBOX_MARKER } from "../../../src/core/k8s/sandbox-marker.js";
import * as pawl from "../../../src/engine/index.js";
import * as make from "../../engine/operations/apply/objects.js";
import { eventually, isWrite } from "../../engine/operations/apply/scene.js";
import { expectReadable, MARKUP, PASSWORD, PHONE, section, shown } from "./browser.js";
import { pageOf, test } from "./ui.js";

const login = make.secret({ password: PASSWORD });

test("follows an upgrade to its end, through a lost connection", async ({ scene, ui, open }) => {
  const page = await open(ui.url);
  await shown(section(page, "Releases")).toContain("None.");
  await scene.install([login, make.deployment()], { releaseVersion: "1.0.0" });
  await page.getByRole("link", { name: "demo" }).press("Enter");
  await shown(page.locator("h1")).toBe("demo 1.0.0: install succeeded");

  const gate = make.configMap("gate");
  const web = make.deployment("web", { tag: "2.0.0", container: { envFrom: [{ configMapRef: { name: "gate" } }] } });
  const upgrade = scene.install([login, web], { releaseVersion: "2.0.0", waivers: [{ rule: "pod-refused" }] });
  await shown(page.getByRole("status")).toMatch(/^Working towards 2\.0\.0: \d of \d done/);
  await shown(section(page, "Waiting on")).toMatch(/deployment\/web.*gate/);
  await shown(section(page, "Timeline").getByRole("row")).toMatch(/update deployment\/web\s*» running/);

  ui.isOpen = false;
  ui.cut();
  await shown(page.getByRole("alert")).toContain("pawl ui does not answer");
  await scene.admin.create(scene.placed(gate));
  await upgrade;
  ui.isOpen = true;
  await shown(page.locator("h1")).toBe("demo 2.0.0: upgrade succeeded");
  await shown(page.getByRole("status")).toContain("(100% complete)");
  await shown(section(page, "Timeline")).toMatch(/The longest step is update deployment\/web.*verify everything\s*✓/s);
  await expectReadable(page, "release");
  await page.getByRole("button", { name: "Revision 1" }).click();
  await shown(section(page, "Timeline of revision 1")).toContain("create secret/login");
});

test("names the blocker of a stuck upgrade, and notices that its runner has died", async ({ scene, ui, open }) => {
  await scene.install([login, make.deployment()]);
  const broken = await scene.file([login, make.deployment("web", { tag: "gone", script: { outcome: "image-pull" } })]);
  const runner = scene.start(["apply", "demo", broken]);
  try {
    const page = await open(ui.url);
    await shown(section(page, "Releases")).toMatch(/running.*Waiting on deployment\/web: .*registry\.test\/app:gone/);
    runner.child.kill("SIGKILL");
    await page.getByRole("link", { name: "Doctor" }).click();
    await shown(page.getByRole("article")).toMatch(/image-unavailable.*registry\.test\/app:gone/);
    await expectReadable(page, "doctor");
    await page.goto(pageOf(ui.url, scene));
    await shown(page.locator("h1")).toContain("upgrade interrupted");
    await shown(section(page, "Stopped at")).toContain("deployment/web");
  } finally {
    runner.child.kill("SIGKILL");
  }
});

test("shows a failed Job's log as text, without the Secret in it", async ({ scene, ui, open }) => {
  // A sandbox has no logs, so the proxy supplies one, and hides that it is a sandbox.
  scene.proxy.intercept = ({ path }) => {
    if (path.endsWith(`/${SANDBOX_MARKER.name}`)) return { status: 404 };
    return path.endsWith("/log") ? { status: 200, body: `${MARKUP}\nlogin ${PASSWORD} \u202e\n` } : "pass";
  };
  expect((await scene.apply([login, make.job("seed", { script: { outcome: "crash" } })])).outcome).toBe("failed");
  const page = await open(pageOf(ui.url, scene));
  await shown(section(page, "Stopped at").locator("pre")).toContain(`${MARKUP}\nlogin (hidden) \\u202e`);
  await shown(section(page, "Timeline")).toMatch(/create job\/seed\s*✕ not done/);
  await page.getByRole("link", { name: "Doctor" }).click();
  await shown(page.getByRole("article")).toContain("job-failed");
  expect(ui.heard).toContain("login (hidden)");
});

test("tells of a rollback among the failures, also on a phone, and of an uninstall that has ended", async ({
  scene,
  ui,
  open,
}) => {
  const good = await pawl.openSource(await scene.file([make.configMap("other")]));
  await pawl.apply(scene.admin, { name: "calm", namespace: scene.home }, good, { settleMs: 0 });
  await scene.install([make.configMap()], { releaseVersion: "1.0.0" });
  await scene.apply([make.configMap(), make.job("seed", { script: { outcome: "crash" } })], {
    releaseVersion: "2.0.0",
    rollbackOnFailure: true,
  });
  const page = await open(ui.url, PHONE);
  const first = section(page, "Releases").locator("tbody tr").first();
  await shown(first).toMatch(/^demo.*rolled back.*2\.0\.0 failed and was rolled back.*job\/seed/s);
  for (const cell of await first.locator("td").all()) {
    const { x, width } = (await cell.boundingBox())!;
    expect(x + width).toBeLessThanOrEqual(PHONE.viewport.width);
  }

  await page.getByRole("link", { name: "Installations" }).click();
  await shown(section(page, "Installations").locator("tbody")).toMatch(/calm.*pawl.*demo.*pawl1\.0\.0/s);
  await shown(page.locator(".banner")).toContain("pawl scan -o html");
  await page.goto(pageOf(ui.url, scene));
  await shown(page.locator(".banner")).toContain("2.0.0 failed and was rolled back");
  await scene.edit(make.configMap(), { metadata: { finalizers: ["example.test/hold"] } }, "other");
  const uninstall = pawl.uninstall(scene.admin, scene.id, {});
  await shown(page.locator("h1")).toContain("uninstall running");
  await scene.edit(make.configMap(), { metadata: { finalizers: null } }, "other");
  await uninstall;
  await shown(page.locator("h1")).toBe("demo was uninstalled");
});

test("doctor offers its patience, and says when its namespace has gone", async ({ scene, ui, open }) => {
  await scene.admin.create(scene.placed(make.configMap()));
  await scene.edit(make.configMap(), { metadata: { finalizers: ["example.test/hold"] } }, "other");
  await scene.admin.delete({ apiVersion: "v1", kind: "Namespace", name: scene.home });
  const page = await open(`${ui.url}#doctor`);
  await shown(section(page, "Not checked")).toContain("a shorter patience, chosen above,");
  await page.getByLabel("Patience").selectOption("0");
  await shown(page.locator("h1")).toMatch(/^Stuck/);
  await scene.edit(make.configMap(), { metadata: { finalizers: null } }, "other");
  await shown(page.locator("h1")).toBe(`The namespace ${scene.home} is gone`);
  await shown(page.locator("main")).toLack("-A");
});

test("learns of new kinds while no page is open", async ({ scene, ui }) => {
  const discoveries = () => scene.proxy.requests.filter(({ path }) => path === "/apis").length;
  await eventually(() => expect(discoveries()).toBeGreaterThan(2));
  expect(ui.heard).toBe("");
});

test("lists kinds that are served only later, and never writes", async ({ scene, ui, open }) => {
  const page = await open(ui.url);
  await shown(page.locator("main")).toContain("does not serve ClusterVersions, Subscriptions and ServiceInstances");
  const create = async (apiVersion: string, kind: string, name: string, rest: object) => {
    const [group = "", version] = apiVersion.split("/");
    const crd = make.annotated(make.crd(group, kind), { "api-approved.kubernetes.io": "unapproved, a test" });
    const openAPIV3Schema = { type: "object", "x-kubernetes-preserve-unknown-fields": true };
    Object.assign(crd.spec.versions[0], { name: version, schema: { openAPIV3Schema } });
    if (kind === "ClusterVersion") crd.spec.scope = "Cluster";
    crd.metadata.labels = { "pawl.dev/release-namespace": scene.home };
    await scene.admin.apply(crd);
    const namespace = kind === "ClusterVersion" ? undefined : scene.home;
    await eventually(() => scene.admin.create({ apiVersion, kind, metadata: { name, namespace }, ...rest }));
  };
  const conditions = (type: string, reason: string) => [{ type, status: "True", reason, message: MARKUP }];
  const catalog = "servicecatalog.k8s.io/v1beta1";
  await Promise.all([
    create("operators.coreos.com/v1alpha1", "Subscription", "etcd", {
      spec: { name: "etcd", channel: "stable", source: "index", config: { env: [{ name: "KEY", value: PASSWORD }] } },
      status: { installedCSV: "etcd.v1", conditions: conditions("ResolutionFailed", "NoBundle") },
    }),
    create("config.openshift.io/v1", "ClusterVersion", "version", {
      status: {
        desired: { version: "4.2.0" },
        history: [{ state: "Completed", version: "4.1.0" }],
        progress: { done: 3, total: 9, percent: 33 },
        conditions: conditions("Progressing", "Working"),
      },
    }),
    create(catalog, "ServiceInstance", "orders", {
      spec: {
        clusterServiceClassExternalName: "postgres",
        clusterServicePlanExternalName: "small",
        parameters: { PASSWORD },
      },
      status: { currentOperation: "Update", conditions: conditions("Failed", "BrokerError") },
    }),
    create(catalog, "ServiceBinding", "shop", { spec: { instanceRef: { name: "orders" } } }),
  ]);
  await shown(section(page, "Subscriptions")).toContain(`stableindexetcd.v1✕ ResolutionFailed NoBundle: ${MARKUP}`);
  await shown(section(page, "Cluster version")).toMatch(/4\.1\.0 → 4\.2\.0.*Progressing.*3 of 9/);
  await shown(section(page, "Service instances")).toContain(`postgressmall1Update✕ Failed BrokerError: ${MARKUP}`);

  await expectReadable(page, "overview");

  scene.proxy.intercept = () => "drop";
  scene.proxy.cutWatches();
  await shown(page.getByRole("alert")).toMatch(
    /The cluster does not answer.*restarted sandbox has, start pawl ui again/,
  );
  await expectReadable(page, "stale");
  await scene.admin.delete({ apiVersion: catalog, kind: "ServiceBinding", namespace: scene.home, name: "shop" });
  scene.proxy.intercept = undefined;
  await shown(section(page, "Service instances")).toContain("postgressmall0Update");
  await shown(page.getByRole("alert")).toBe("");
  expect(scene.proxy.requests.filter(isWrite)).toEqual([]);
});

test("answers only a GET with its token and a loopback Host, and only of its namespace", async ({ scene, ui }) => {
  const { host, port, search } = new URL(ui.url);
  const statusOf = async (path: string, options = {}) => {
    const [response] = (await once(request(`http://${host}${path}`, options).end(), "response")) as [IncomingMessage];
    await text(response);
    return response.statusCode;
  };
  for (const path of ["/", "/api/overview", "/api/release", "/api/doctor", "/api/scan"]) {
    expect(await statusOf(path)).toBe(401);
    expect(await statusOf(`${path}?token=guessed`)).toBe(401);
    expect(await statusOf(`${path}${search}`, { headers: { host: `localhost.example:${port}` } })).toBe(403);
    expect(await statusOf(`${path}${search}`, { method: "POST" })).toBe(405);
  }
  expect(await statusOf(`/${search}`, { headers: { host: `localhost:${port}` } })).toBe(200);
  expect(await statusOf(`/api/release${search}&name=demo&namespace=other`)).toBe(404);
  expect(ui.heard).toContain(`this dashboard shows only ${scene.home}`);
  const taken = await scene.run("ui", "--port", port);
  expect([taken.status, taken.stderr]).toEqual([2, expect.stringContaining("it is in use")]);
});
