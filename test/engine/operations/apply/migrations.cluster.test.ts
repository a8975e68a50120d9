import { expect } from "vitest";
import { annotated, configMap, deployment, helmHook, job } from "./objects.js";
import { eventually, test, waitsFor } from "./scene.js";

const migration = (options = {}) => annotated(job("schema", options), { "pawl.dev/migration": "true" });
const release = (tag: string, level = "1", schema = migration({ tag })) => [
  deployment("web", { tag }),
  schema,
  configMap("settings", { level }),
];
const jobWrites = ({ writes }: { writes: string[] }) => writes.filter((write) => write.includes("jobs/"));

test("a migration runs once for a version, and before the running workloads are rolled", async ({ scene }) => {
  await scene.install(release("1.0.0"), { releaseVersion: "1" });
  const upgrade = await scene.install([...release("1.1.0"), deployment("database")], { releaseVersion: "2" });
  expect(upgrade.writes.filter((write) => !write.endsWith("database"))).toEqual([
    "delete jobs/schema",
    "apply jobs/schema",
    "apply deployments/web",
  ]);
  expect(upgrade.writes.indexOf("apply deployments/database")).toBeLessThan(
    upgrade.writes.indexOf("apply deployments/web"),
  );
  await scene.remove(migration());
  expect(jobWrites(await scene.install(release("1.1.0", "2"), { releaseVersion: "2" }))).toEqual([]);
});

test.for([
  [
    "is deleted when it succeeds",
    helmHook(job("migrate"), "pre-install,pre-upgrade", { "helm.sh/hook-delete-policy": "hook-succeeded" }),
  ],
  ["expires", helmHook(job("migrate", { spec: { ttlSecondsAfterFinished: 0 } }), "pre-install,pre-upgrade")],
])("a migration hook that %s is remembered", async ([, hook], { scene }) => {
  await scene.install(release("1.0.0", "1", hook), { releaseVersion: "1" });
  expect(jobWrites(await scene.install(release("1.0.0", "2", hook), { releaseVersion: "1" }))).toEqual([]);
  expect(jobWrites(await scene.install(release("1.0.0", "2", hook), { releaseVersion: "2" }))).toContain(
    "apply jobs/migrate",
  );
});

test("a resumed revision awaits the migration that is running", async ({ scene }) => {
  const slow = release("1.0.0", "1", migration({ script: { "start-delay": "6s" } }));
  await scene.apply(slow, { stopWhen: waitsFor(/0 of 1 complete/) });
  const { uid } = (await scene.live(migration())).metadata;
  await scene.install(slow);
  expect((await scene.live(migration())).metadata.uid).toBe(uid);
});

test("a failed migration holds the workloads back, and no later revision of its version runs it unasked", async ({
  scene,
}) => {
  const failing = migration({ script: { outcome: "crash" } });
  await scene.install(release("1.0.0"), { releaseVersion: "1" });
  const failed = await scene.apply(release("1.1.0", "1", failing), { releaseVersion: "2", rollbackOnFailure: true });
  expect(failed.message).toMatch(/job\/schema.*--rerun-failed.*Not rolled back.*the migration job\/schema has begun/);
  expect(failed.writes).not.toContain("apply deployments/web");
  const again = (rerunFailed: boolean) =>
    scene.apply(release("1.1.0", "2", failing), { releaseVersion: "2", rerunFailed });
  expect(jobWrites(await again(false))).not.toContain("delete jobs/schema");
  expect(jobWrites(await again(true))).toEqual(["delete jobs/schema", "apply jobs/schema"]);
});

test("a suspended migration holds the workloads back", async ({ scene }) => {
  await scene.install([deployment()]);
  const next = [deployment("web", { tag: "1.1.0" }), migration({ spec: { suspend: true } })];
  const { outcome, writes } = await scene.apply(next, { stopWhen: waitsFor(/suspended/) });
  expect([outcome, writes]).toEqual(["failed", ["apply jobs/schema"]]);
});

test("a failed migration outlives a way back, and yields to a fixed one", async ({ scene }) => {
  const failing = [configMap(), migration({ script: { outcome: "crash" } })];
  await scene.apply(failing, { releaseVersion: "2" });
  expect((await scene.install([configMap()], { releaseVersion: "1" })).kept).toMatchObject([
    { object: { name: "schema" } },
  ]);
  const again = await scene.apply(failing, { releaseVersion: "2" });
  expect([again.outcome, jobWrites(again).includes("delete jobs/schema")]).toEqual(["failed", false]);
  await scene.install([configMap(), migration()], { releaseVersion: "3" });
});

test("a migration that is at work is not pruned before it ends", async ({ scene }) => {
  await scene.apply([migration({ script: { outcome: "crash-later" } })], { stopWhen: waitsFor(/0 of 1 complete/) });
  await eventually(async () => {
    const { ready, conditions } = (await scene.live(migration())).status;
    expect(ready || conditions).toBeTruthy();
  });
  expect(jobWrites(await scene.install([configMap()]))).toEqual([]);
  expect((await scene.live(migration())).status.failed).toBe(1);
});
