import { expect } from "vitest";
import * as pawl from "../../src/engine/index.js";
import {
  account,
  annotated,
  binding,
  claim,
  configMap,
  crd,
  deployment,
  helmHook,
  job,
  namespace,
  role,
  secret,
  widget,
} from "../engine/operations/apply/objects.js";
import {
  describeRequest,
  eventually,
  isObjectWrite,
  isWrite,
  type Scene,
  test,
} from "../engine/operations/apply/scene.js";
import { alarmsIn, type ChartFiles, chart, check, helm } from "./charts.js";

const weighted = (subject: any, events: string, weight: number) =>
  helmHook(subject, events, { "helm.sh/hook-weight": `${weight}` });
const uninstall = (scene: Scene, options: pawl.UninstallOptions = {}) =>
  pawl.uninstall(scene.cluster, scene.id, options);
const imageOf = async (scene: Scene) => (await scene.live(deployment())).spec.template.spec.containers[0].image;
const versioned = (tag: string, more: ChartFiles = {}, script = {}): ChartFiles => ({
  values: { level: 1 },
  ...more,
  templates: [
    deployment("web", { tag, script }),
    configMap("settings", { level: "{{ .Values.level }}" }),
    ...(more.templates ?? []),
  ],
});

async function writesOf(scene: Scene, act: () => Promise<pawl.Finished>): Promise<string[]> {
  const from = scene.proxy.requests.length;
  expect(await act()).toMatchObject({ outcome: "succeeded" });
  return scene.proxy.requests.slice(from).filter(isObjectWrite).map(describeRequest);
}

const DELETE_HOOKS = [
  configMap(),
  weighted(job("b-first"), "pre-delete", -1),
  weighted(job("a-second"), "pre-delete", 1),
  annotated(job("last"), { "argocd.argoproj.io/hook": "PostDelete" }),
];

test("delete hooks run at an uninstall alone, by weight, and none is left", async ({ scene }) => {
  expect((await scene.install(DELETE_HOOKS)).writes).toEqual(["apply configmaps/settings"]);
  const writes = await writesOf(scene, () => uninstall(scene));
  expect(writes.filter((write) => !write.startsWith("delete jobs"))).toEqual([
    "apply jobs/b-first",
    "apply jobs/a-second",
    "delete configmaps/settings",
    "apply jobs/last",
  ]);
  for (const hook of DELETE_HOOKS) expect(await scene.live(hook)).toBeUndefined();
});

test("a pre-delete hook that fails stops the uninstall, and --no-hooks gets past it", async ({ scene }) => {
  const failing = helmHook(job("clean", { script: { outcome: "crash" } }), "pre-delete");
  await scene.install([configMap(), failing]);
  expect(await uninstall(scene)).toMatchObject({ outcome: "failed", message: expect.stringContaining("job/clean") });
  expect(await scene.live(configMap())).toBeDefined();
  expect(await uninstall(scene, { noHooks: true })).toMatchObject({ outcome: "succeeded" });
  expect([await scene.live(configMap()), await scene.live(failing)]).toEqual([undefined, undefined]);
});

test.for([
  ["persistentvolumeclaims", "refused"],
  ["configmaps", "succeeded"],
])("an uninstall that keeps a PVC, with a hook that may delete %s, is %s", async ([resource, outcome], { scene }) => {
  const cleaner = helmHook(job("clean", { pod: { serviceAccountName: "web" } }), "pre-delete");
  await scene.install([
    claim(),
    account(),
    role([{ apiGroups: [""], resources: [resource], verbs: ["delete"] }]),
    binding(),
    cleaner,
  ]);
  expect((await uninstall(scene, { data: "keep" })).outcome).toBe(outcome);
});

test("a rollback runs the hooks of the revision that it goes to, and --no-hooks runs none", async ({ scene }) => {
  const hooks = [
    helmHook(job("before"), "pre-rollback"),
    helmHook(job("after"), "post-rollback"),
    helmHook(job("setup"), "pre-install"),
  ];
  expect((await scene.install([configMap(), ...hooks], { noHooks: true })).writes).toEqual([
    "apply configmaps/settings",
  ]);
  await scene.install([configMap("settings", { level: "2" })]);
  const writes = await writesOf(scene, () => pawl.rollback(scene.cluster, scene.id));
  expect(writes).toEqual(["apply jobs/before", "apply configmaps/settings", "apply jobs/after"]);
});

test("a post hook starts while workloads that may wait for it are not ready", async ({ scene }) => {
  const release = [deployment("web", { script: { outcome: "unready" } }), helmHook(job("schema"), "post-install")];
  const stop = new AbortController();
  const running = scene.apply(release, { signal: stop.signal });
  await eventually(async () => expect((await scene.live(job("schema")))?.status?.succeeded).toBe(1));
  stop.abort(new pawl.PawlError("stopped"));
  expect((await running).outcome).toBe("failed");
});

test.for([
  ["an ordinary object", (subject: any) => subject, ["error pod-refused"]],
  ["a later hook", (subject: any) => weighted(subject, "pre-install", 5), ["error pod-refused"]],
  ["an earlier hook", (subject: any) => weighted(subject, "pre-install", -5), []],
] as const)("a pre-install hook that needs a Secret which is %s", async ([, mark, alarms], { scene }) => {
  const needing = helmHook(
    job("schema", { container: { envFrom: [{ secretRef: { name: "login" } }] } }),
    "pre-install",
  );
  expect(alarmsIn(await scene.plan([needing, mark(secret({ password: "x" }))]))).toEqual(alarms);
});

test.for([
  ["its own hook makes", "pre-install", []],
  ["nothing makes", "pre-delete", ["error pod-refused"]],
] as const)("a Secret that three workloads need and that %s", async ([, event, alarms], { scene }) => {
  const users = ["a", "b", "c"].map((name) =>
    deployment(name, { container: { envFrom: [{ secretRef: { name: "login" } }] } }),
  );
  const maker = [
    account(),
    role([{ apiGroups: [""], resources: ["secrets"], verbs: ["create"] }]),
    binding(),
    job("make", { pod: { serviceAccountName: "web" } }),
  ];
  expect(alarmsIn(await scene.plan([...users, ...maker.map((each) => helmHook(each, event))]))).toEqual(alarms);
});

test(".Release.Revision counts on through an adoption", async ({ scene }) => {
  const counting = (tag: string) =>
    chart(scene, tag, versioned(tag, { templates: [configMap("count", { is: "{{ .Release.Revision }}" })] }));
  const count = async () => (await scene.live(configMap("count"))).data.is;
  const first = await counting("1.0.0");
  await helm(scene, "install", "demo", first);
  await helm(scene, "upgrade", "demo", first);
  await scene.install(await counting("2.0.0"), { adopt: true });
  expect([await count(), (await scene.status()).revision]).toEqual(["3", 3]);
  await scene.install(await counting("3.0.0"));
  expect(await count()).toBe("4");
});

const newer = (group: string) => crd(group, "Widget", { size: { type: "integer" }, colour: { type: "string" } });

test.for([false, true])(
  "another's newer CRD is not downgraded by crds/, with adopt %s, and outlives the release",
  async (adopt, { scene }) => {
    const theirs = await scene.admin.create(newer(scene.group));
    const folder = await chart(scene, "1.0.0", { templates: [configMap()], crds: [crd(scene.group)] });
    expect(alarmsIn(await scene.install(folder, { adopt }))).toEqual([]);
    await uninstall(scene);
    expect((await scene.live(theirs)).spec).toEqual(theirs.spec);
  },
);

test("another's older CRD is left alone, with a warning, and --skip-crds leaves crds/ out", async ({ scene }) => {
  const theirs = await scene.admin.create(crd(scene.group));
  const gadgets = crd(scene.group, "Gadget");
  const folder = await chart(scene, "1.0.0", { templates: [configMap()], crds: [newer(scene.group), gadgets] });
  expect((await scene.install(folder, { skipCrds: true })).writes).toEqual(["apply configmaps/settings"]);
  expect(alarmsIn(await scene.install(folder))).toEqual(["warning crd-not-upgraded"]);
  expect([(await scene.live(theirs)).spec, await scene.live(gadgets)]).toEqual([theirs.spec, expect.anything()]);
});

test("what a lenient Helm installed is adopted and upgraded, a new fault is refused, and Helm takes it back", async ({
  scene,
}) => {
  const env = [
    { name: "A", value: "default" },
    { name: "A", value: "extra" },
  ];
  const sloppy = (tag: string, more = {}) =>
    chart(scene, tag, { templates: [deployment("web", { tag, container: { env, ...more } })] });
  const first = await sloppy("1.0.0");
  await helm(scene, "install", "demo", first, "--server-side=false");
  expect(alarmsIn(await scene.install(first, { adopt: true }))).toEqual(["warning field-dropped"]);
  expect(alarmsIn(await scene.install(await sloppy("1.0.1")))).toEqual([]);
  expect((await scene.live(deployment())).spec.template.spec.containers[0].env).toEqual([env[1]]);
  expect(alarmsIn(await scene.apply(await sloppy("1.0.2", { resorces: {} })))).toEqual(["error invalid-field"]);
  await pawl.forget(scene.cluster, scene.id, { to: "helm" });
  await helm(scene, "upgrade", "demo", await sloppy("1.0.3"));
});

test("an adopting upgrade that fails is rolled back to what Helm had, and so are earlier revisions, with their values", async ({
  scene,
}) => {
  await helm(scene, "install", "demo", await chart(scene, "1.0.0", versioned("1.0.0")), "--set", "level=7");
  await helm(scene, "upgrade", "demo", await chart(scene, "1.1.0", versioned("1.1.0")), "--set", "level=8", "--wait");
  const broken = await chart(
    scene,
    "1.2.0",
    versioned("1.2.0", { templates: [helmHook(job("check", { script: { outcome: "crash" } }), "post-upgrade")] }),
  );
  const { message } = await scene.apply(broken, { adopt: true, rollbackOnFailure: true });
  expect([message, await imageOf(scene)]).toEqual([
    expect.stringContaining("Rolled demo back to 1.1.0"),
    "registry.test/app:1.1.0",
  ]);
  await pawl.rollback(scene.cluster, scene.id, { revision: 1, settleMs: 0 });
  expect([await imageOf(scene), await pawl.releaseValues(scene.admin, scene.id)]).toEqual([
    "registry.test/app:1.0.0",
    { level: 7 },
  ]);
  const history = await pawl.history(scene.admin, scene.id);
  expect(history.map(({ revision, state }) => `${revision} ${state}`)).toEqual([
    "1 succeeded",
    "2 succeeded",
    "3 failed",
    "4 succeeded",
    "5 succeeded",
  ]);
});

test("a rollback does not warn of a CRD that it keeps", async ({ scene }) => {
  await scene.install([configMap()]);
  await scene.install([configMap(), crd(scene.group)]);
  const findings: any[] = [];
  await pawl.rollback(scene.cluster, scene.id, {
    onEvent: (event) => event.type === "finding" && findings.push(event),
  });
  expect(findings).toMatchObject([{ rule: "crd-removed", severity: "info" }]);
});

test("forget --to helm leaves the objects, and a plain helm upgrade then changes, prunes and keeps the values", async ({
  emptyScene: scene,
}) => {
  const hook = helmHook(job("farewell"), "pre-delete");
  await scene.install(
    await chart(scene, "1.0.0", versioned("1.0.0", { templates: [configMap("old"), hook], crds: [crd(scene.group)] })),
    { setValues: ["level=7"] },
  );
  const { uid } = (await scene.live(deployment())).metadata;
  expect(await scene.run("forget", "demo", "--to", "helm")).toMatchObject({
    status: 0,
    stdout: expect.stringContaining("Handed demo to Helm"),
  });
  await expect(scene.status()).rejects.toThrow("there is no release");
  const live = await scene.live(deployment());
  expect([live.metadata.uid, live.spec.template.metadata.annotations]).toEqual([uid, undefined]);
  expect(JSON.stringify([live.metadata, (await scene.live(namespace(scene.home))).metadata.labels])).not.toContain(
    "pawl",
  );
  expect(await helm(scene, "get", "hooks", "demo")).toContain("farewell");
  const next = await chart(scene, "2.0.0", versioned("2.0.0"));
  expect(alarmsIn(await check(scene, next))).toEqual([]);
  expect(await helm(scene, "upgrade", "demo", next)).toContain("REVISION: 2");
  expect([await imageOf(scene), (await scene.live(configMap())).data, await scene.live(configMap("old"))]).toEqual([
    "registry.test/app:2.0.0",
    { level: "7" },
    undefined,
  ]);
  await helm(scene, "rollback", "demo", "1");
  expect(await imageOf(scene)).toBe("registry.test/app:1.0.0");
});

test("Helm takes back a release in which an autoscaler holds the replicas", async ({ scene }) => {
  const scaled = (tag: string) => chart(scene, tag, { templates: [deployment("web", { tag, spec: { replicas: 1 } })] });
  await scene.install(await scaled("1.0.0"));
  await scene.edit(deployment(), { spec: { replicas: 2 } }, "keda", "scale");
  await pawl.forget(scene.cluster, scene.id, { to: "helm" });
  await helm(scene, "upgrade", "demo", await scaled("1.0.1"));
});

test("a forget that stops half-way is finished by the next, deletes nothing, and can be undone by an adoption", async ({
  scene,
}) => {
  const release = [configMap(), claim(), crd(scene.group), widget(scene.group)];
  await scene.install(release);
  scene.proxy.intercept = (request) =>
    isWrite(request) && request.path.includes("/widgets/") ? { status: 403 } : "pass";
  expect((await pawl.forget(scene.cluster, scene.id)).outcome).toBe("failed");
  scene.proxy.intercept = undefined;
  expect(
    (await writesOf(scene, () => pawl.forget(scene.cluster, scene.id))).filter((write) => write.startsWith("delete")),
  ).toEqual([]);
  await expect(uninstall(scene, { data: "delete" })).rejects.toThrow("there is no release");
  for (const each of release) expect((await scene.live(each)).metadata.labels).toBeUndefined();
  await scene.install(release, { adopt: true });
});

test("forget --to helm refuses a name that Helm has already, and writes nothing", async ({ scene }) => {
  await scene.install([secret({ key: "x" })]);
  await helm(scene, "install", "demo", await chart(scene, "1.0.0", { templates: [configMap()] }));
  const from = scene.proxy.requests.length;
  await expect(pawl.forget(scene.cluster, scene.id, { to: "helm" })).rejects.toThrow("Helm already has a release demo");
  expect(scene.proxy.requests.slice(from).filter(isWrite)).toEqual([]);
});

test("a delete hook that may delete only the CRD of kept resources, by its name, is refused", async ({ scene }) => {
  const definition = crd(scene.group);
  const rules = [
    {
      apiGroups: ["apiextensions.k8s.io"],
      resources: ["customresourcedefinitions"],
      resourceNames: [definition.metadata.name],
      verbs: ["delete"],
    },
  ];
  const subjects = [{ kind: "ServiceAccount", name: "web", namespace: scene.home }];
  const grants = [
    { ...role(rules, scene.home), kind: "ClusterRole" },
    { ...binding(scene.home, subjects, { kind: "ClusterRole" }), kind: "ClusterRoleBinding" },
  ];
  await scene.install([
    definition,
    account(),
    ...grants,
    helmHook(job("clean", { pod: { serviceAccountName: "web" } }), "pre-delete"),
  ]);
  await eventually(() => scene.admin.create(scene.placed(widget(scene.group))));
  expect((await uninstall(scene, { data: "keep" })).message).toContain("data-at-stake in job/clean");
  expect((await uninstall(scene, { data: "delete" })).outcome).toBe("succeeded");
});

test("after an uninstall that failed and an apply, a stopped forget can still end at Helm", async ({ scene }) => {
  const first = await chart(scene, "1.0.0", versioned("1.0.0"));
  const refuse = (method: string) => (request: any) =>
    request.method === method && isObjectWrite(request) && request.path.includes("/configmaps/")
      ? { status: 403 }
      : ("pass" as const);
  await scene.install(first);
  scene.proxy.intercept = refuse("DELETE");
  expect((await uninstall(scene)).outcome).toBe("failed");
  await scene.install(first);
  scene.proxy.intercept = refuse("PATCH");
  expect((await pawl.forget(scene.cluster, scene.id)).outcome).toBe("failed");
  scene.proxy.intercept = undefined;
  expect((await pawl.forget(scene.cluster, scene.id, { to: "helm" })).outcome).toBe("succeeded");
  await helm(scene, "upgrade", "demo", await chart(scene, "2.0.0", versioned("2.0.0")));
});

test("Helm is not handed a Namespace that the release only shares", async ({ scene }) => {
  await scene.install([namespace(scene.home), configMap()]);
  await expect(pawl.forget(scene.cluster, scene.id, { to: "helm" })).rejects.toThrow(
    `only shares namespace/${scene.home}`,
  );
});

test("a plain forget keeps the copy of the Helm record that the adoption retired", async ({ scene }) => {
  const folder = await chart(scene, "1.0.0", { templates: [configMap()] });
  await helm(scene, "install", "demo", folder);
  await scene.install(folder, { adopt: true });
  await pawl.forget(scene.cluster, scene.id);
  expect(await pawl.listSaved(scene.admin, scene.id)).toMatchObject([{ holds: "helm-record" }]);
});
