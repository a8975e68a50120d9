import { readFile } from "node:fs/promises";
import { fileURLToPath } from "node:url";
import { expect } from "vitest";
import { SECRET } from "../../../src/core/k8s/kinds.js";
import { type KubeObject, refOf } from "../../../src/core/k8s/object.js";
import {
  apply,
  history,
  openSource,
  rollback,
  status,
  statuses,
  uninstall,
  waitFor,
} from "../../../src/engine/index.js";
import { BlobStore } from "../../../src/engine/ledger/blobs.js";
import { Ledger } from "../../../src/engine/ledger/ledger.js";
import { listAll } from "../../../src/io/kube/reading.js";
import { configMap, namespace } from "../operations/apply/objects.js";
import { eventually, isWrite, type Scene, test } from "../operations/apply/scene.js";
import { MEANT } from "../operations/safety/operations.js";

function partsOf({ admin, home }: Scene, part: string): Promise<KubeObject[]> {
  return listAll({ cluster: admin }, { ...SECRET, namespace: home }, { labelSelector: `pawl.dev/ledger-part=${part}` });
}

const overwrite = (data: object) => (scene: Scene, secret: KubeObject) => scene.edit(secret, { data }, "kubectl-edit");

test.for([
  [
    "a head that is not gzip",
    "head",
    overwrite({ content: btoa("garbage") }),
    /damaged: secret\/pawl\.demo in .* cannot be decoded/,
  ],
  ["a head of a newer format", "head", overwrite({ format: btoa("3") }), /has ledger format 3.*Use a newer pawl/],
  ["an altered chunk", "chunk", overwrite({ content: btoa("garbage") }), /damaged: secret\/pawl\.demo\.\S+ .*checksum/],
  ["a missing chunk", "chunk", (scene: Scene, secret: KubeObject) => scene.remove(secret), /damaged: .* is missing/],
] as const)("%s is named, and nothing is written", async ([, part, damage, message], { scene }) => {
  await scene.install([configMap()]);
  await damage(scene, (await partsOf(scene, part))[0]!);
  scene.proxy.requests.length = 0;
  await expect(scene.apply([configMap("other")])).rejects.toMatchObject({
    exitStatus: 2,
    message: expect.stringMatching(message),
  });
  expect(scene.proxy.requests.filter(isWrite)).toEqual([]);
});

test("a lost ledger is started anew over the objects that run", async ({ scene }) => {
  await scene.install([configMap()]);
  for (const part of [...(await partsOf(scene, "head")), ...(await partsOf(scene, "chunk"))]) await scene.remove(part);
  expect((await scene.install([configMap()])).writes).toEqual([]);
  expect((await scene.install([configMap("other")], MEANT)).writes).toContain("delete configmaps/settings");
});

test("old revisions go with their chunks", async ({ scene }) => {
  for (let level = 1; level <= 11; level++) await scene.install([configMap("settings", { level: `${level}` })]);
  expect((await history(scene.admin, scene.id)).map(({ revision }) => revision)).toEqual([
    2, 3, 4, 5, 6, 7, 8, 9, 10, 11,
  ]);
  expect(await partsOf(scene, "chunk")).toHaveLength(11);
});

test("a commit survives an edit of the head's metadata, and not another writer's commit", async ({ scene }) => {
  await scene.install([configMap()]);
  const [mine, theirs] = await Promise.all([Ledger.open(scene.admin, scene.id), Ledger.open(scene.admin, scene.id)]);
  const saying = (message: string) => ({ ...mine.record!, revisions: [{ ...mine.latest!, message }] });
  await scene.edit((await partsOf(scene, "head"))[0], { metadata: { labels: { backup: "daily" } } }, "velero");
  await theirs.commit(saying("theirs"));
  await expect(mine.commit(saying("mine"))).rejects.toThrow("someone else changed or deleted the ledger");
  expect((await scene.status()).message).toBe("theirs");
});

test("a ledger whose erasing died is interrupted, unless its Namespace is taking it along", async ({ scene }) => {
  await scene.install([configMap()]);
  const ledger = await Ledger.open(scene.admin, scene.id);
  const latest = { ...ledger.latest!, operation: "uninstall" as const, state: "running" as const, message: undefined };
  await ledger.commit({ ...ledger.record!, revisions: [latest], erasing: true });
  expect(await waitFor(scene.admin, scene.id)).toMatchObject({
    outcome: "failed",
    message: expect.stringContaining("has gone"),
  });

  const body = { ...namespace(scene.home), metadata: { name: scene.home, deletionTimestamp: "2025-01-01T00:00:00Z" } };
  scene.proxy.intercept = ({ path }) => (path === `/api/v1/namespaces/${scene.home}` ? { status: 200, body } : "pass");
  expect((await status(scene.cluster, scene.id)).state).toBe("running");
});

const fixture = (name: string): string =>
  fileURLToPath(new URL(`../../fixtures/ledger-format-1/${name}`, import.meta.url));

// Users' clusters hold ledgers like this one. A change that breaks this test needs a migration, and not a new fixture.
test("a ledger of format 1 still opens, resumes and rolls back", async ({ emptyScene: { admin } }) => {
  const id = { name: "demo", namespace: "ledger-format-1" };
  await eventually(() => admin.create(namespace(id.namespace)));
  try {
    for (const secret of JSON.parse(await readFile(fixture("secrets.json"), "utf8"))) await admin.create(secret);
    expect(await statuses(admin, id.namespace)).toMatchObject([
      {
        ...id,
        version: "2.0.0",
        revision: 2,
        state: "interrupted",
        done: 5,
        total: 8,
        waitingOn: [{ object: { name: "web" } }],
      },
    ]);
    expect((await history(admin, id)).map(({ operation, state }) => `${operation} ${state}`)).toEqual([
      "install succeeded",
      "upgrade interrupted",
    ]);

    await admin.create({ ...configMap("gate"), metadata: { name: "gate", namespace: id.namespace } });
    const resumed = await apply(admin, id, await openSource(fixture("2.0.0.yaml")), { settleMs: 0 });
    expect(resumed.message).toBe("Upgraded demo to 2.0.0 (revision 2).");
    expect((await rollback(admin, id, { settleMs: 0 })).outcome).toBe("succeeded");
    expect((await admin.get({ ...SECRET, namespace: id.namespace, name: "login" }))?.data).toEqual({
      password: btoa("first"),
    });
  } finally {
    await admin.delete(refOf(namespace(id.namespace)));
  }
});

test("a chunk that is stored anew survives a sweep that was decided before", async ({ scene }) => {
  const blobs = new BlobStore(scene.admin, scene.id, "chunk");
  const blob = await blobs.write("again");
  const { uid, resourceVersion } = (await partsOf(scene, "chunk"))[0]!.metadata;
  await blobs.write("again");
  const late = scene.admin.delete(refOf((await partsOf(scene, "chunk"))[0]!), {
    preconditions: { uid, resourceVersion },
  });
  await expect(late).rejects.toMatchObject({ status: 409 });
  expect(await blobs.read(blob)).toBe("again");
});

test("an uninstall erases a ledger whose Secrets someone labels just before each goes", async ({ scene }) => {
  await scene.install([configMap()]);
  scene.proxy.intercept = async ({ method, path }) => {
    if (method !== "DELETE" || !path.includes("/secrets/")) return;
    const secret = { ...SECRET, metadata: { name: path.split("/").at(-1) } };
    await scene.edit(secret, { metadata: { labels: { backup: "done" } } }, "backup");
  };
  expect((await uninstall(scene.cluster, scene.id)).outcome).toBe("succeeded");
  expect([...(await partsOf(scene, "head")), ...(await partsOf(scene, "chunk"))]).toEqual([]);
});
