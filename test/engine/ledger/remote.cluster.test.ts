import { expect } from "vitest";
import { refOf } from "../../../src/core/k8s/object.js";
import { withStringDataEncoded } from "../../../src/core/k8s/secrets.js";
import { digestOf } from "../../../src/core/primitives/digest.js";
import * as pawl from "../../../src/engine/index.js";
import { Copies } from "../../../src/engine/ledger/copies.js";
import { runHelm, writeChart } from "../operations/apply/charts.js";
import { configMap, namespace, secret } from "../operations/apply/objects.js";
import { eventually, isWrite, type Scene, test } from "../operations/apply/scene.js";
import { storedIn, textIn } from "./reading.js";

const vaultOf = (scene: Scene) => `${scene.home}-vault`;
const cloud = (scene: Scene, password: string) => ({
  ...secret({ password }),
  metadata: { name: "cloud", namespace: vaultOf(scene) },
});
const TEMPLATE = `apiVersion: v1
kind: Secret
metadata: {name: cloud, namespace: "{{ .Release.Namespace }}-vault"}
stringData: {password: "{{ .Values.password }}"}
`;

async function withVault(scene: Scene, work: (vault: string) => Promise<void>): Promise<void> {
  await scene.admin.create(namespace(vaultOf(scene)));
  await work(vaultOf(scene)).finally(() => scene.admin.delete(refOf(namespace(vaultOf(scene)))));
}

const passwordIn = async (scene: Scene) => atob((await scene.live(cloud(scene, ""))).data.password);

test("the release namespace holds neither the data of another's Secret nor a digest of it", ({ scene }) =>
  withVault(scene, async (vault) => {
    const first = [cloud(scene, "canary-1"), secret({ password: "at-home" })];
    await scene.install(first);
    const { digest } = await pawl.openSource(await scene.file(first));
    const home = await textIn(scene.admin, scene.home);
    for (const clue of [btoa("canary-1"), digest.slice(0, 12), digestOf(withStringDataEncoded(first[0]))])
      expect(home).not.toContain(clue);
    expect(home).toContain(btoa("at-home"));
    const repeated = await scene.install(first);
    expect(repeated.requests.filter(({ method }) => method !== "GET" && method !== "POST")).toEqual([]);

    await scene.install([cloud(scene, "canary-2"), first[1]]);
    await scene.remove(first[1]);
    await scene.install([cloud(scene, "canary-2"), first[1]]);
    await pawl.rollback(scene.cluster, scene.id, { settleMs: 0 });
    expect(await passwordIn(scene)).toBe("canary-1");
    expect((await scene.install(first)).message).toContain("nothing was changed");
    expect((await pawl.uninstall(scene.cluster, scene.id)).outcome).toBe("succeeded");
    expect([...(await storedIn(scene.admin, vault)), ...(await storedIn(scene.admin, scene.home))]).toEqual([]);
  }));

test("values and Helm's saved record take that namespace's key", ({ scene }) =>
  withVault(scene, async (vault) => {
    const chart = await writeChart(scene, "1.0.0", TEMPLATE);
    await runHelm(scene, "install", "demo", chart, "--set=password=canary");
    const record = await scene.live(secret({}, "sh.helm.release.v1.demo.v1"));
    await scene.install(chart, { adopt: true });
    const home = await textIn(scene.admin, scene.home);
    for (const clue of ["canary", btoa("canary"), record.data.release]) expect(home).not.toContain(clue);
    expect(await pawl.releaseValues(scene.admin, scene.id)).toEqual({ password: "canary" });
    const [copy] = await pawl.listSaved(scene.admin, scene.id);
    await pawl.restoreSaved(scene.admin, scene.id, copy!.name);
    expect((await scene.live(record)).data).toEqual(record.data);

    scene.proxy.intercept = ({ path }) => (path.includes(`/${vault}/secrets`) ? { status: 403 } : "pass");
    await expect(pawl.releaseValues(scene.cluster, scene.id)).rejects.toThrow("may not be read");
    expect((await pawl.status(scene.cluster, scene.id)).state).toBe("succeeded");
    await pawl.uninstall(scene.admin, scene.id);
    expect(await storedIn(scene.admin, vault)).toEqual([]);
  }));

test("a release of the same name in that namespace leaves the part alone", ({ scene }) =>
  withVault(scene, async (vault) => {
    await scene.install([cloud(scene, "one")]);
    await scene.install([cloud(scene, "two")]);
    const namesake = { name: "demo", namespace: vault };
    await pawl.apply(scene.admin, namesake, await pawl.openSource(await scene.file([configMap()])));
    await pawl.uninstall(scene.admin, namesake);
    await pawl.rollback(scene.cluster, scene.id, { settleMs: 0 });
    expect(await passwordIn(scene)).toBe("one");
  }));

test("a saved Secret lies in its own namespace, outlives the uninstall, and is never printed", ({ scene }) =>
  withVault(scene, async (vault) => {
    await scene.install([configMap()]);
    const objects = [withStringDataEncoded(cloud(scene, "canary")), scene.placed(configMap("notes"))];
    await new Copies(scene.admin, scene.id).save({ name: "both", holds: "objects", of: "two objects" }, objects);
    await pawl.uninstall(scene.cluster, scene.id);
    expect(await textIn(scene.admin, scene.home)).not.toContain(btoa("canary"));
    const { stdout } = await scene.run("saved", "show", "demo", "both");
    expect(stdout).toContain('"password": "(hidden)"');
    expect(await pawl.restoreSaved(scene.admin, scene.id, "both")).toMatchObject({ created: 2 });
    expect(await passwordIn(scene)).toBe("canary");
    await pawl.deleteSaved(scene.admin, scene.id, "both");
    expect([...(await storedIn(scene.admin, vault)), ...(await storedIn(scene.admin, scene.home))]).toEqual([]);
  }));

test.for([
  ["making the namespace", /\/namespaces\/[^/]+-vault$/, 2],
  ["storing the part", /-vault\/secrets$/, 1],
] as const)("an install that is killed after %s ends well when repeated", async ([, path, revision], { scene }) => {
  const source = await scene.file([namespace(vaultOf(scene)), cloud(scene, "canary")]);
  await scene.killedAt(["apply", "demo", source], (request) => isWrite(request) && path.test(request.path));
  await scene.remove(scene.lease);
  await scene.install(source);
  expect([await passwordIn(scene), (await scene.status()).revision]).toEqual(["canary", revision]);
  expect(await textIn(scene.admin, scene.home)).not.toContain(btoa("canary"));
});

test("a part that has gone with its namespace stops only a rollback to it", async ({ scene }) => {
  const release = (password: string) => [namespace(vaultOf(scene)), cloud(scene, password), configMap()];
  await scene.install(release("one"));
  await scene.install(release("two"));
  await scene.remove(namespace(vaultOf(scene)));
  await expect(pawl.rollback(scene.cluster, scene.id)).rejects.toThrow("revision 1 cannot be restored");
  await scene.install(release("two"));
  expect(await passwordIn(scene)).toBe("two");
  await scene.remove(namespace(vaultOf(scene)));
  expect((await pawl.uninstall(scene.cluster, scene.id)).outcome).toBe("succeeded");
  await eventually(async () => expect(await storedIn(scene.admin, scene.home)).toEqual([]));
});
