import { expect } from "vitest";
import { nameOf } from "../../../../src/core/k8s/object.js";
import * as pawl from "../../../../src/engine/index.js";
import { sweepByLabel } from "../../../../src/engine/operations/uninstall/sweep.js";
import { runHelm, writeChart } from "../apply/charts.js";
import {
  barePod,
  claim,
  configMap,
  crd,
  deployment,
  helmHook,
  namespace,
  object,
  secret,
  service,
  widget,
} from "../apply/objects.js";
import { eventually, isWrite, type Scene, test } from "../apply/scene.js";
import {
  autoscaler,
  ownedBy,
  priorityClass,
  READS_LOGIN,
  retention,
  server,
  statefulSet,
  withMeta,
} from "./objects.js";
import { create, errorsOf, isAlive, keptBy, MEANT, remove, rollBack, savedCopies } from "./operations.js";

const CONSENT = { waivers: [{ rule: "data-at-stake" }] };

test("a prune that would cascade to a PVC at any depth is refused, and consent deletes it", async ({ scene }) => {
  const lasting = [crd(scene.group), configMap()];
  await scene.install([...lasting, widget(scene.group), widget(scene.group, "idle")]);
  const middle = await create(scene, ownedBy(configMap("middle"), await scene.live(widget(scene.group))));
  await create(scene, ownedBy(claim(), middle));

  expect((await scene.install([...lasting, widget(scene.group)])).findings).toEqual([]);
  const refused = await scene.apply(lasting);
  expect([refused.writes, errorsOf(refused)]).toEqual([
    [],
    [expect.stringMatching(/^widget\/first .*persistentvolumeclaim\/data$/)],
  ]);

  await scene.install(lasting, CONSENT);
  await eventually(async () => expect(await isAlive(scene, claim())).toBe(false));
});

test("a built-in object that owns a Namespace blocks a prune and an uninstall alike", async ({ scene }) => {
  const owner = object("rbac.authorization.k8s.io/v1", "ClusterRole", scene.home);
  await scene.install([configMap(), owner]);
  const tenant = await create(scene, ownedBy(namespace(`${scene.home}-tenant`), await scene.live(owner)));
  const named = [expect.stringContaining(nameOf(tenant))];

  expect([errorsOf(await scene.apply([configMap()])), errorsOf(await remove(scene))]).toEqual([named, named]);
  expect(keptBy(await remove(scene, { data: "keep" }))).toEqual([nameOf(owner)]);
  expect(await isAlive(scene, tenant)).toBe(true);
  await scene.remove(owner);
});

test("data that appears after the checks keeps its owner", async ({ scene }) => {
  const lasting = [crd(scene.group), configMap()];
  await scene.install([...lasting, widget(scene.group)]);
  const late = ownedBy(claim(), await scene.live(widget(scene.group)));
  let made: Promise<unknown> | undefined;
  scene.proxy.intercept = async (request) => {
    if (isWrite(request)) await (made ??= create(scene, late));
  };
  expect([keptBy(await scene.install(lasting)), await isAlive(scene, late)]).toEqual([["widget/first"], true]);
});

test("a PVC outlives two built-in owners that go together, and a hook that runs again", async ({ scene }) => {
  const [lasting, hook] = [
    ["a", "b"].map((name) => configMap(name)),
    helmHook(configMap("hook"), "pre-install,pre-upgrade"),
  ];
  const owners = [configMap("one"), configMap("two")];
  await scene.install([...lasting, hook, ...owners]);
  await create(scene, ownedBy(claim(), ...(await Promise.all(owners.map((each) => scene.live(each))))));
  await create(scene, ownedBy(claim("hooked"), await scene.live(hook)));

  await scene.install([...lasting, hook]);

  for (const name of ["data", "hooked"])
    expect((await scene.live(claim(name))).metadata).not.toHaveProperty("ownerReferences");
});

test("a rollback that would scale a StatefulSet down under Delete is refused", async ({ scene }) => {
  const set = (replicas: number) => statefulSet({ spec: { replicas, ...retention({ whenScaled: "Delete" }) } });
  await scene.install([set(1)]);
  await scene.install([set(2)]);
  expect(errorsOf(await rollBack(scene))).toEqual([expect.stringMatching(/2 to 1 .*claim\/data-db-1$/)]);
});

test("a renamed resource strands the PVCs of the StatefulSet that its operator made", async ({ scene }) => {
  await scene.install([crd(scene.group), widget(scene.group)]);
  await create(scene, ownedBy(statefulSet(), await scene.live(widget(scene.group))));
  await eventually(async () => expect(await isAlive(scene, claim("data-db-0"))).toBe(true));
  const renamed = await scene.apply([crd(scene.group), widget(scene.group, "second")]);
  expect(errorsOf(renamed)).toEqual([expect.stringMatching(/^widget\/second .*data-db-0$/)]);
});

test("a generated value is an error where a workload with a PVC reads it, and else a note", async ({ scene }) => {
  const generated = (name: string) =>
    `apiVersion: v1\nkind: Secret\nmetadata: {name: ${name}}\ndata: {key: "{{ randAlpha 9 | b64enc }}"}`;
  const rest = [claim(), server("data", { container: READS_LOGIN })].map((each) => JSON.stringify(each));
  const chart = (version: string) =>
    writeChart(scene, version, [generated("login"), generated("unused"), ...rest].join("\n---\n"));
  await scene.install(await chart("1.0.0"));

  const { findings } = await scene.apply(await chart("1.1.0"));

  expect(findings.filter(({ rule }) => rule === "data-at-stake")).toMatchObject([
    {
      severity: "error",
      object: { name: "login" },
      message: expect.stringContaining("deployment/db, in persistentvolumeclaim/data"),
    },
    { severity: "info", object: { name: "unused" } },
  ]);
});

test("a generated Secret may not take the place of one that the user provided", async ({ scene }) => {
  const workload = server("data", {
    container: { envFrom: [{ secretRef: { name: "{{ .Values.existing | default `login` }}" } }] },
  });
  const generated = `{{ if not .Values.existing }}\napiVersion: v1\nkind: Secret\nmetadata: {name: login}\ndata: {key: "{{ randAlpha 9 | b64enc }}"}\n{{ end }}`;
  const chart = await writeChart(
    scene,
    "1.0.0",
    [JSON.stringify(claim()), JSON.stringify(workload), generated].join("\n---\n"),
  );
  await create(scene, secret({ key: "theirs" }, "provided"));
  await scene.install(chart, { setValues: ["existing=provided"] });

  expect(errorsOf(await scene.apply(chart, { setValues: ["other=1"] }))).toEqual([
    expect.stringMatching(/^secret\/login /),
  ]);
});

test("a check of a Helm release finds the data that Helm would strand or delete", async ({ scene }) => {
  const chart = (version: string, ...objects: object[]) =>
    writeChart(scene, version, [deployment(), ...objects].map((each) => JSON.stringify(each)).join("\n---\n"));
  const check = async (folder: string) =>
    errorsOf(await pawl.checkCluster(scene.admin, await pawl.openSource(folder), { namespace: scene.home }));
  await runHelm(scene, "install", "shop", await chart("1.0.0", claim(), statefulSet()));
  await eventually(async () => expect(await isAlive(scene, claim("data-db-0"))).toBe(true));

  expect(await check(await chart("1.1.0", claim(), statefulSet(), configMap()))).toEqual([]);
  expect(await check(await chart("2.0.0", statefulSet({ name: "store" })))).toEqual([
    expect.stringMatching(/^persistentvolumeclaim\/data .*Helm would delete it/),
    expect.stringMatching(/^statefulset\/store .*data-db-0$/),
  ]);
});

test("an object is not pruned while the resources that it may own cannot be listed", async ({ scene }) => {
  const lasting = [crd(scene.group), configMap()];
  await scene.install([...lasting, configMap("owner")]);
  scene.proxy.intercept = ({ path }) => (path.endsWith("/widgets") ? { status: 403 } : "pass");
  expect(keptBy(await scene.install(lasting))).toEqual(["configmap/owner"]);

  scene.proxy.intercept = undefined;
  await scene.install(lasting);
  expect(await isAlive(scene, configMap("owner"))).toBe(false);
});

test("a sweep by label spares what would take data with it", async ({ scene }) => {
  const role = (name: string) =>
    withMeta(object("rbac.authorization.k8s.io/v1", "ClusterRole", `${scene.home}-${name}`), {
      labels: { of: scene.home },
    });
  const [owner, plain] = [await create(scene, role("owner")), await create(scene, role("plain"))];
  await create(scene, ownedBy(namespace(`${scene.home}-tenant`), owner));

  await sweepByLabel(scene.admin, { labelSelector: `of=${scene.home}`, releaseNamespace: scene.home });

  expect([await isAlive(scene, owner), await isAlive(scene, plain)]).toEqual([true, false]);
  await scene.remove(owner);
});

test("a PVC outlives the Pod that owns it", async ({ scene }) => {
  await scene.install([configMap(), deployment(), barePod("once")]);
  await create(scene, ownedBy(claim(), await scene.live(barePod("once"))));
  expect(keptBy(await scene.install([configMap(), deployment()]))).toEqual(["persistentvolumeclaim/data"]);
  expect((await scene.live(claim())).metadata).not.toHaveProperty("ownerReferences");
});

test("a generated value is not replaced under a new key, after its Secret's loss, or by a reinstall", async ({
  scene,
}) => {
  const chart = (version: string, key: string) => {
    const generated = `apiVersion: v1\nkind: Secret\nmetadata: {name: login}\ndata: {${key}: "{{ randAlpha 9 | b64enc }}"}`;
    return writeChart(scene, version, `${generated}\n---\n${JSON.stringify(statefulSet({ container: READS_LOGIN }))}`);
  };
  const refused = [expect.stringMatching(/^secret\/login .*data-db-0/)];
  await scene.install(await chart("1.0.0", "old"));
  expect(errorsOf(await scene.apply(await chart("2.0.0", "new")))).toEqual(refused);

  await scene.remove(secret({}));
  expect(errorsOf(await scene.apply(await chart("1.1.0", "old")))).toEqual(refused);
  await scene.install(await chart("1.0.0", "old"));

  await remove(scene);
  await scene.remove(secret({}));
  expect(errorsOf(await scene.apply(await chart("1.0.0", "old")))).toEqual(refused);
});

test("an uninstall keeps a generated ConfigMap for its data, and saves a Secret that goes with its owner", async ({
  scene,
}) => {
  const generated = `apiVersion: v1\nkind: ConfigMap\nmetadata: {name: keys}\ndata: {key: "{{ randAlpha 9 }}"}`;
  const envFrom = [
    { configMapRef: { name: "keys" } },
    { configMapRef: { name: "settings" } },
    { secretRef: { name: "login", optional: true } },
  ];
  const rest = [configMap(), statefulSet({ container: { envFrom } })].map((each) => JSON.stringify(each));
  await scene.install(await writeChart(scene, "1.0.0", [generated, ...rest].join("\n---\n")));
  for (const name of ["login", "unread"])
    await create(scene, ownedBy(secret({ key: "a" }, name), await scene.live(statefulSet())));

  await remove(scene, { data: "keep" });

  expect([await isAlive(scene, configMap("keys")), await isAlive(scene, configMap())]).toEqual([true, false]);
  expect((await savedCopies(scene)).map(nameOf)).toEqual(["secret/login"]);
});

test("a class that others use blocks a prune and an uninstall, and the release's own use does not", async ({
  scene,
}) => {
  const pod = { priorityClassName: scene.home };
  const release = [configMap(), priorityClass(scene.home), deployment("web", { pod })];
  await scene.install(release);
  expect((await pawl.previewUninstall(scene.admin, scene.id)).findings).toEqual([]);
  await create(scene, deployment("theirs", { pod }));
  const named = [expect.stringMatching(/in use by deployment\/theirs in /)];

  expect(errorsOf(await scene.apply([configMap(), deployment()]))).toEqual(named);
  expect(errorsOf(await remove(scene, { data: "delete" }))).toEqual(named);
  const preview = await pawl.previewUninstall(scene.admin, scene.id, { data: "keep" });
  expect([preview.verdict, keptBy(preview)]).toEqual(["pass", [`priorityclass/${scene.home}`]]);

  expect((await scene.run("uninstall", "demo", "--allow", "data-at-stake")).status).toBe(0);
  expect(await isAlive(scene, priorityClass(scene.home))).toBe(false);
});

test("--delete-data deletes no PVC under another party's workload", async ({ scene }) => {
  await scene.install([claim(), server("data")]);
  expect((await pawl.previewUninstall(scene.admin, scene.id, { data: "delete" })).verdict).toBe("pass");
  await create(scene, server("data", { name: "theirs" }));
  expect(errorsOf(await remove(scene, { data: "delete" }))).toEqual([
    expect.stringContaining("in use by deployment/theirs"),
  ]);
});

test("only a load balancer that has an address is warned of", async ({ scene }) => {
  const edge = (name: string) => ({ ...service(name), spec: { ...service().spec, type: "LoadBalancer" } });
  await scene.install([configMap(), edge("old")]);
  const warnings = async () => (await scene.plan([configMap(), edge("new")])).findings.map(({ message }) => message);
  await scene.edit(edge("old"), { status: { loadBalancer: { ingress: null } } }, "cloud", "status");
  expect(await warnings()).toEqual([]);
  await scene.edit(edge("old"), { status: { loadBalancer: { ingress: [{ ip: "192.0.2.7" }] } } }, "cloud", "status");
  expect(await warnings()).toEqual([expect.stringContaining("address 192.0.2.7")]);
});

test("replicas that leave the manifest keep their count, and come back when it sets them", async ({ scene }) => {
  const count = async () => (await scene.live(deployment())).spec.replicas;
  await scene.install([deployment("web", { spec: { replicas: 3 } })]);
  const handedOver = [deployment("web", { tag: "2.0.0" }), autoscaler("Deployment", "web", 9)];
  const paths = (await scene.plan(handedOver)).changes.flatMap(({ fields }) => fields.map(({ path }) => path));
  expect(paths).not.toContain("spec.replicas");

  await scene.install(handedOver);
  expect([await count(), (await scene.install(handedOver)).writes]).toEqual([3, []]);
  await scene.install([deployment("web", { spec: { replicas: 2 } })]);
  expect(await count()).toBe(2);
});

test("a pruned Secret stays for as long as the data that it may open", async ({ scene }) => {
  const [login, unused] = [secret({ key: "a" }), secret({ key: "b" }, "unused")];
  await scene.install([configMap(), login, unused, statefulSet({ container: READS_LOGIN })]);

  expect(keptBy(await scene.install([configMap()], MEANT))).toEqual(["secret/login"]);
  expect([await isAlive(scene, unused), (await scene.install([configMap()])).writes]).toEqual([false, []]);

  await scene.remove(claim("data-db-0"));
  await scene.install([configMap()]);
  expect(await isAlive(scene, login)).toBe(false);
});

test("--keep-data keeps the Secrets that kept PVCs and resources need, and a later --delete-data finds them", async ({
  scene,
}) => {
  const [login, named, unused] = ["login", "named", "unused"].map((name) => secret({ key: "a" }, name));
  const widgets = crd(scene.group, "Widget", { passwordSecret: { type: "string" } });
  await scene.install([widgets, login, named, unused, claim(), server("data", { container: READS_LOGIN })]);
  await create(scene, { ...widget(scene.group), spec: { passwordSecret: "named" } });

  await remove(scene, { data: "keep" });
  const alive = () => Promise.all([login, named, unused, claim()].map((each) => isAlive(scene, each)));
  expect(await alive()).toEqual([true, true, false, true]);

  await expect(remove(scene)).rejects.toThrow("there is no release");
  await remove(scene, { data: "delete" });
  expect(await alive()).toEqual([false, false, false, false]);
});

const lease = (spec: object) => object("coordination.k8s.io/v1", "Lease", "lock", { spec });
const NOW = "2026-01-01T00:00:00.000000Z";

test.for<[string, (scene: Scene) => any, boolean]>([
  ["a PVC that the Namespace owns", async (scene) => ownedBy(claim(), await scene.live(namespace(scene.home))), true],
  [
    "a PVC that the default account owns",
    async (scene) => ownedBy(claim(), await scene.live(object("v1", "ServiceAccount", "default"))),
    true,
  ],
  [
    "an object whose owner's kind is unknown",
    () => ownedBy(configMap("x"), { apiVersion: "no.test/v1", kind: "No", metadata: { name: "x", uid: "x" } }),
    true,
  ],
  ["Endpoints that a person wrote", () => object("v1", "Endpoints", "outside"), true],
  ["another's Lease", () => lease({ holderIdentity: "someone", renewTime: NOW }), true],
  ["the Lease of its own pod", () => lease({ holderIdentity: "web-6d4cf56db6-x2x9p_1234", renewTime: NOW }), false],
  ["a Lease that was released", () => lease({ renewTime: NOW }), false],
  [
    "an object that its Deployment owns",
    async (scene) => ownedBy(configMap("x"), await scene.live(deployment())),
    false,
  ],
])("a namespace that holds %s", async ([, make, stays], { emptyScene: scene }) => {
  await scene.install([deployment(), service()]);
  await create(scene, await make(scene));
  expect((await remove(scene)).outcome).toBe("succeeded");
  expect(await isAlive(scene, namespace(scene.home))).toBe(stays);
});
