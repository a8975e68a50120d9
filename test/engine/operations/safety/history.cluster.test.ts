import { expect } from "vitest";
import { SECRET } from "../../../../src/core/k8s/kinds.js";
import { nameOf } from "../../../../src/core/k8s/object.js";
import * as pawl from "../../../../src/engine/index.js";
import { runHelm, writeChart } from "../apply/charts.js";
import { claim, configMap, crd, deployment, helmHook, namespace, object, secret, service } from "../apply/objects.js";
import { test } from "../apply/scene.js";
import { loseLedger, objectsIn, restoreFromBackup } from "./backup.js";
import { withMeta } from "./objects.js";
import { create, errorsOf, isAlive, keptBy, remove, rollBack, savedCopies } from "./operations.js";

const web = (...names: string[]) =>
  deployment("web", {
    container: { env: names.map((name) => ({ name, value: "1" })), ports: [{ containerPort: 80 }] },
  });

test("after a restore, an upgrade prunes objects and fields, and leaves what others added", async ({ scene }) => {
  const login = secret({ filled: "" });
  await scene.install([
    web("KEPT", "DROPPED"),
    login,
    configMap("settings", { kept: "1", dropped: "1" }),
    configMap("pruned"),
  ]);
  await scene.edit(login, { stringData: { filled: "by the operator" } }, "operator");
  await scene.edit(configMap(), { data: { added: "by hand" } }, "kubectl-edit");
  await restoreFromBackup(scene.admin, scene.home);
  const next = [web("KEPT"), login, configMap("settings", { kept: "1" })];

  const paths = (await scene.plan(next)).changes.flatMap(({ fields }) => fields.map(({ path }) => path));
  expect(paths.sort()).toEqual(["data.dropped", "spec.template.spec.containers[app].env[DROPPED]"]);
  await scene.install(next);

  expect((await scene.live(web())).spec.template.spec.containers[0].env).toEqual([{ name: "KEPT", value: "1" }]);
  expect((await scene.live(configMap())).data).toEqual({ kept: "1", added: "by hand" });
  expect(atob((await scene.live(login)).data.filled)).toBe("by the operator");
  expect([await isAlive(scene, configMap("pruned")), await savedCopies(scene)]).toEqual([false, []]);
  expect((await scene.install(next)).writes).toEqual([]);
});

test("after a restore, an uninstall removes all, and saves only what others filled", async ({ scene }) => {
  const release = [web(), configMap(), secret({ filled: "" })];
  await scene.install(release);
  await scene.edit(secret({}), { stringData: { filled: "by the operator" } }, "operator");
  await restoreFromBackup(scene.admin, scene.home);

  expect((await remove(scene)).outcome).toBe("succeeded");

  expect(await Promise.all(release.map((each) => isAlive(scene, each)))).toEqual([false, false, false]);
  expect((await savedCopies(scene)).map(nameOf)).toEqual(["secret/login"]);
});

test("with the ledger lost, an upgrade still prunes, and an uninstall finds what pawl made", async ({ scene }) => {
  const role = object("rbac.authorization.k8s.io/v1", "ClusterRole", scene.home);
  await scene.install([web(), service(), role, configMap("pruned")]);
  const { labels } = (await scene.live(web())).metadata;
  const copied = await create(scene, withMeta(configMap("labelled-by-an-operator"), { labels }));
  await loseLedger(scene.admin, scene.home);

  await scene.install([web(), service(), role]);
  expect(await isAlive(scene, configMap("pruned"))).toBe(false);

  await loseLedger(scene.admin, scene.home);
  expect((await remove(scene)).outcome).toBe("succeeded");
  expect(await Promise.all([web(), service(), role, copied].map((each) => isAlive(scene, each)))).toEqual([
    false,
    false,
    false,
    true,
  ]);
  expect(await objectsIn(scene.admin, scene.home, [SECRET])).toEqual([]);
});

test("an uninstall finds what is left of a release whose namespace was deleted", async ({ emptyScene: scene }) => {
  const role = object("rbac.authorization.k8s.io/v1", "ClusterRole", scene.home);
  await scene.install([configMap(), role]);
  await scene.remove(namespace(scene.home));

  expect((await remove(scene)).outcome).toBe("succeeded");

  expect([await scene.live(role), await scene.live(namespace(scene.home))]).toEqual([undefined, undefined]);
});

test("what another installer has taken is neither pruned nor uninstalled, and a mere edit takes nothing", async ({
  scene,
}) => {
  const [helms, fluxs, argos, edited] = ["helm", "flux", "argo", "edited"].map((name) => configMap(name));
  await scene.install([configMap(), helms, fluxs, argos, edited]);
  await runHelm(scene, "install", "shop", await writeChart(scene, "1.0.0", JSON.stringify(helms)), "--take-ownership");
  await scene.admin.apply(scene.placed(fluxs), { fieldManager: "kustomize-controller" });
  const annotations = { "argocd.argoproj.io/tracking-id": `shop:/ConfigMap:${scene.home}/argo` };
  await scene.edit(argos, { metadata: { annotations } }, "argocd-controller");
  await scene.edit(edited, { metadata: { labels: { seen: "yes" } } }, "helm-operator");

  const { kept } = await scene.install([configMap(), fluxs, argos, edited]);
  expect(kept).toMatchObject([
    { object: { name: "helm" }, reason: `the Helm release shop in ${scene.home} has taken it over` },
  ]);

  expect(keptBy(await remove(scene))).toEqual(["configmap/argo", "configmap/flux"]);
  expect(await Promise.all([helms, fluxs, argos, edited].map((each) => isAlive(scene, each)))).toEqual([
    true,
    true,
    true,
    false,
  ]);
});

test("another release can adopt a PVC that one has kept, and not one that it still ships", async ({ scene }) => {
  const heir = async () =>
    pawl.apply(scene.admin, { ...scene.id, name: "heir" }, await pawl.openSource(await scene.file([claim()])), {
      adopt: true,
    });
  await scene.install([configMap(), claim()]);
  expect((await heir()).outcome).toBe("refused");

  await scene.install([configMap()]);
  expect((await heir()).outcome).toBe("succeeded");

  expect([errorsOf(await remove(scene, { data: "delete" })), await isAlive(scene, claim())]).toEqual([[], true]);
});

test("what the source cannot make again is saved before it goes, and nothing else is", async ({ scene }) => {
  const lasting = [deployment(), ...["a", "b", "c"].map((name) => configMap(name))];
  const hook = helmHook(secret({}, "hooked"), "pre-install,pre-upgrade");
  await scene.install([...lasting, hook, secret({ key: "" }), service(), configMap("untouched")]);
  for (const filled of [secret({}), hook]) await scene.edit(filled, { stringData: { key: "filled" } }, "operator");
  await scene.edit(service(), { spec: { sessionAffinity: "ClientIP" } }, "kubectl-edit");
  await scene.edit(configMap("untouched"), { metadata: { annotations: { seen: "yes" } } }, "operator");

  await scene.install([...lasting, hook]);

  expect((await savedCopies(scene)).map(nameOf).sort()).toEqual(["secret/hooked", "secret/login", "service/web"]);
  for (const { name } of await pawl.listSaved(scene.admin, scene.id))
    await pawl.restoreSaved(scene.admin, scene.id, name);
  expect([atob((await scene.live(secret({}))).data.key), (await scene.live(service())).spec.sessionAffinity]).toEqual([
    "filled",
    "ClientIP",
  ]);
});

test("an adoption saves a Secret whose values it overwrites", async ({ scene }) => {
  for (const name of ["login", "same"])
    await scene.admin.create(scene.placed(secret({ key: "by hand" }, name)), { fieldManager: "kubectl-create" });

  await scene.install([secret({ key: "shipped" }), secret({ key: "by hand" }, "same")], { adopt: true });

  expect(await savedCopies(scene)).toMatchObject([{ metadata: { name: "login" }, data: { key: btoa("by hand") } }]);
});

test("a person's edit of a Secret is saved before it is undone", async ({ scene }) => {
  await scene.install([secret({ key: "shipped" })]);
  await scene.install([secret({ key: "changed" })]);
  await scene.edit(secret({}), { stringData: { key: "by hand" } }, "kubectl-edit");

  await scene.install([secret({ key: "changed" })]);

  expect(await savedCopies(scene)).toMatchObject([{ data: { key: btoa("by hand") } }]);
});

test("a restored namespace is found with its ledger lost, beside a CRD that was never touched", async ({ scene }) => {
  await scene.install([crd(scene.group), web(), configMap("pruned")]);
  await restoreFromBackup(scene.admin, scene.home);
  await loseLedger(scene.admin, scene.home);

  await scene.install([crd(scene.group), web()]);

  expect(await isAlive(scene, configMap("pruned"))).toBe(false);
});

test("a rollback keeps a rotated credential outside a Secret, and takes another edit back", async ({ scene }) => {
  const release = (tag: string, value = "first") => [
    configMap("settings", { adminPassword: value, level: value }),
    deployment("web", { tag, container: { env: ["DB_PASSWORD", "LEVEL"].map((name) => ({ name, value })) } }),
  ];
  await scene.install(release("1.0.0"));
  await scene.install(release("2.0.0"));
  for (const edited of release("2.0.0", "rotated")) await scene.edit(edited, edited, "kubectl-edit");

  await rollBack(scene);

  expect((await scene.live(configMap())).data).toEqual({ adminPassword: "rotated", level: "first" });
  const { env } = (await scene.live(deployment())).spec.template.spec.containers[0];
  expect(env.map(({ value }: any) => value)).toEqual(["rotated", "first"]);
});

test("a rollback does not bring back a revoked password with its pruned Secret", async ({ scene }) => {
  await scene.install([deployment(), secret({ key: "first" })]);
  await scene.edit(secret({}), { stringData: { key: "rotated" } }, "kubectl-edit");
  await scene.install([deployment(), secret({ key: "other" }, "renamed")]);
  expect(errorsOf(await rollBack(scene))).toEqual([expect.stringMatching(/^secret\/login would come back/)]);

  for (const { name } of await pawl.listSaved(scene.admin, scene.id))
    await pawl.restoreSaved(scene.admin, scene.id, name);
  expect((await rollBack(scene)).outcome).toBe("succeeded");
  expect(atob((await scene.live(secret({}))).data.key)).toBe("rotated");
});

test("with the ledger lost, a workload that the new version renames is still found and pruned", async ({ scene }) => {
  const renamed = { ...web(), metadata: { name: "shop" } };
  await scene.install([web(), configMap()]);
  await loseLedger(scene.admin, scene.home);
  expect((await scene.install([renamed, configMap()])).message).toMatch(/^Upgraded/);
  expect([await isAlive(scene, web()), await isAlive(scene, renamed)]).toEqual([false, true]);
});
