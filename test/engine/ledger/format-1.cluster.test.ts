// Users' clusters hold ledgers like these. A change that breaks a test here needs a migration, and not a new fixture.
import { readFile } from "node:fs/promises";
import { fileURLToPath } from "node:url";
import { expect } from "vitest";
import { CONFIG_MAP, SECRET } from "../../../src/core/k8s/kinds.js";
import { refOf } from "../../../src/core/k8s/object.js";
import * as pawl from "../../../src/engine/index.js";
import { configMap, namespace } from "../operations/apply/objects.js";
import { eventually, test } from "../operations/apply/scene.js";
import { storedIn, textIn } from "./reading.js";

const fixture = (name: string): string =>
  fileURLToPath(new URL(`../../fixtures/ledger-format-1/${name}`, import.meta.url));

async function withLedger(cluster: pawl.Cluster, file: string, namespaces: string[], work: () => Promise<void>) {
  for (const name of namespaces) await eventually(() => cluster.create(namespace(name)));
  try {
    for (const secret of JSON.parse(await readFile(fixture(file), "utf8"))) await cluster.create(secret);
    await work();
  } finally {
    for (const name of namespaces) await cluster.delete(refOf(namespace(name)));
  }
}

test("a chart's ledger of format 1 resumes, is migrated, upgrades and rolls back", async ({
  emptyScene: { admin },
}) => {
  const id = { name: "shop", namespace: "format-1-upgrade" };
  const vault = `${id.namespace}-vault`;
  const chart = (name: string, ...setValues: string[]) => pawl.openSource(fixture(name), { setValues });
  const password = async () =>
    atob(((await admin.get({ ...SECRET, namespace: vault, name: "cloud" })) as any).data.password);
  const unknown = async (source: pawl.Source) =>
    (await pawl.plan(admin, id, source)).findings.filter(({ rule }) => rule === "values-unknown");
  const options = { settleMs: 0 };

  await withLedger(admin, "upgrade.json", [id.namespace, vault], async () => {
    expect(await pawl.status(admin, id)).toMatchObject({ version: "2.0.0", revision: 3, state: "interrupted" });
    expect((await pawl.history(admin, id)).map(({ state }) => state)).toEqual([
      "succeeded",
      "succeeded",
      "interrupted",
    ]);
    await expect(pawl.releaseValues(admin, id)).rejects.toThrow("the values of revision 2 are unknown");
    expect(await textIn(admin, id.namespace)).toContain(btoa("first-password"));

    await admin.create({ ...configMap("gate"), metadata: { name: "gate", namespace: id.namespace } });
    const same = await chart("chart-2", "password=second-password,level=high");
    expect((await pawl.apply(admin, id, same, options)).message).toBe("Upgraded shop to 2.0.0 (revision 3).");
    expect(await textIn(admin, id.namespace)).not.toMatch(`${btoa("first-password")}`);
    expect((await pawl.apply(admin, id, same, options)).message).toContain("nothing was changed");
    expect(await unknown(same)).toEqual([]);
    expect(await unknown(await chart("chart-2"))).toMatchObject([{ severity: "error" }]);

    expect((await pawl.rollback(admin, id, { ...options, revision: 1 })).outcome).toBe("succeeded");
    expect(await password()).toBe("first-password");
    expect((await pawl.apply(admin, id, await chart("chart-2", "password=third"), options)).outcome).toBe("succeeded");
    expect(await pawl.releaseValues(admin, id)).toEqual({ password: "third" });

    const [copy] = await pawl.listSaved(admin, id);
    expect(await pawl.restoreSaved(admin, id, copy!.name)).toMatchObject({ created: 1 });
    expect((await pawl.uninstall(admin, id)).outcome).toBe("succeeded");
    expect(await admin.get({ ...CONFIG_MAP, namespace: id.namespace, name: "settings" })).toBeUndefined();
    const left = [...(await storedIn(admin, vault)), ...(await storedIn(admin, id.namespace))];
    expect(left).toEqual([]);
  });
});

test("an uninstall of format 1 is finished, and its saved copy restored", async ({ emptyScene: { admin } }) => {
  const id = { name: "shop", namespace: "format-1-uninstall" };
  const [{ object: crd }] = (await pawl.readObjects(fixture("kilns.yaml"))) as any;
  await eventually(() => admin.create(crd));
  await withLedger(admin, "uninstall.json", [id.namespace], async () => {
    expect(await pawl.status(admin, id)).toMatchObject({ operation: "uninstall", state: "interrupted" });
    expect((await pawl.uninstall(admin, id)).outcome).toBe("succeeded");
    expect(await pawl.statuses(admin, id.namespace)).toEqual([]);
    const [copy] = await pawl.listSaved(admin, id);
    await eventually(() => pawl.restoreSaved(admin, id, copy!.name));
    const kiln = { apiVersion: "format-1.test/v1", kind: "Kiln", namespace: id.namespace, name: "first" };
    expect((await admin.get(kiln))?.spec).toEqual({ heat: 900 });
  }).finally(() => admin.delete(refOf(crd)));
});
