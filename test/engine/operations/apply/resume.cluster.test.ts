import { expect } from "vitest";
import { keyOf } from "../../../../src/core/k8s/object.js";
import { history } from "../../../../src/engine/index.js";
import { readInventory, recordIn } from "../../../../src/engine/ledger/ledger.js";
import { latestOf } from "../../../../src/engine/ledger/record.js";
import { KillPoints } from "../../../support/kill-points.js";
import {
  account,
  binding,
  configMap,
  deployment,
  helmHook,
  inWave,
  job,
  reads,
  role,
  service,
  webhook,
} from "./objects.js";
import {
  describeRequest,
  eventsIn,
  eventually,
  expectTrueProgress,
  isObjectWrite,
  isOnLedger,
  isWrite,
  test,
  waitsFor,
} from "./scene.js";

const expiring = job("seed", { spec: { ttlSecondsAfterFinished: 0 } });

test("killed at its writes, an upgrade finishes, runs each Job once, and its count never falls", async ({ scene }) => {
  const web = (tag: string) => deployment("web", { tag, pod: { serviceAccountName: "web" } });
  await scene.install([account(), role([reads("pods")]), binding(), web("1.0.0"), configMap("dropped")]);
  const hook = helmHook(job("prepare"), "pre-upgrade", { "helm.sh/hook-delete-policy": "hook-succeeded" });
  const next = [
    account(),
    role([reads("services")]),
    binding(),
    web("2.0.0"),
    hook,
    inWave(expiring, 1),
    service(),
    webhook(scene.group, scene.home),
  ];
  const args = ["apply", "demo", await scene.file(next), "--settle=0"];

  const points = new KillPoints();
  const events = [];
  for (;;) {
    const run = await scene.killedAt(args, (request) => {
      const { rules, spec } = request.body ?? {};
      const what = [describeRequest(request), rules?.length, spec?.ttlSecondsAfterFinished].join(" ").trim();
      return isWrite(request) && !request.path.includes("/leases") && points.isFatal(what);
    });
    events.push(...run.events);
    if (!run.last) break;
    await scene.remove(scene.lease);
    const stored = await scene.status();
    if (stored.revision === 2)
      expect(stored.done).toBeGreaterThanOrEqual(events.findLast(({ done }) => done)?.done ?? 0);
    const inventory = await readInventory(scene.admin, scene.id);
    if (isObjectWrite(run.last) && run.last.method === "PATCH") expect(inventory.has(keyOf(run.last.body))).toBe(true);
  }

  expect([...points.seen]).toEqual(
    expect.arrayContaining([
      "put secrets/pawl.demo",
      "apply jobs/prepare",
      "delete jobs/prepare",
      "apply roles/web 2",
      "apply deployments/web",
      "apply jobs/seed",
      "apply jobs/seed  0",
      "delete configmaps/dropped",
      "apply roles/web 1",
    ]),
  );
  const counts = events.filter(({ type }) => type === "progress").map(({ done }) => done);
  expect(counts).toEqual(counts.toSorted((a, b) => a - b));
  expect(events.at(-1)).toMatchObject({ outcome: "succeeded", notVerified: [{ object: { kind: "Service" } }] });
  expect((await history(scene.admin, scene.id)).map(({ state }) => state)).toEqual(["succeeded", "succeeded"]);
  expect((await scene.live(role([]))).rules).toEqual([reads("services")]);

  await eventually(async () => expect(await scene.live(expiring)).toBeUndefined());
  expect((await scene.install(next)).writes).toEqual([]);
  const started = scene.proxy.requests.filter(
    (request) => isWrite(request) && request.status === 201 && request.path.includes("/jobs/"),
  );
  expect(started.map(describeRequest)).toEqual(["apply jobs/prepare", "apply jobs/seed"]);
});

test("a killed first install is shown as interrupted once its Lease expires, and a rerun waits for that", async ({
  emptyScene: scene,
}) => {
  const args = ["apply", "demo", await scene.file([configMap(), deployment()]), "--settle=0"];
  const killed = await scene.killedAt(args, (request) => isWrite(request) && request.path.includes("deployments"));
  const rerun = await scene.run(...args, "-o", "json");
  expect(rerun.status).toBe(0);
  expect(rerun.stderr).toMatch(new RegExp(`^Waiting for the lock on demo in ${scene.home}, which \\S+ holds`));
  expectTrueProgress([...killed.events, ...eventsIn(rerun.stdout)]);
  expect((await scene.status()).revision).toBe(1);
});

test("a Job that ran and vanished before a kill is not run by the next version either", async ({ scene }) => {
  const args = ["apply", "demo", await scene.file([expiring, inWave(helmHook(job("after"), "post-install"), 1)])];
  await scene.killedAt(args, (request) => isWrite(request) && request.path.endsWith("/jobs/after"));
  await scene.remove(scene.lease);
  await eventually(async () => expect(await scene.live(expiring)).toBeUndefined());
  expect((await scene.install([expiring, configMap()])).writes).not.toContain("apply jobs/seed");
});

test("a resume neither repeats nor misses a finished Job that someone has cleaned up", async ({ scene }) => {
  const release = [job(), inWave(configMap(), 1)];
  scene.proxy.intercept = (request) =>
    isWrite(request) && request.path.includes("configmaps") ? { status: 403 } : "pass";
  expect((await scene.apply(release)).outcome).toBe("failed");
  scene.proxy.intercept = undefined;
  await scene.remove(job());
  expect((await scene.install(release)).writes).toEqual(["apply configmaps/settings"]);
});

test("the plan of a resume shows only what is left, and another source starts a new revision", async ({ scene }) => {
  const stuck = [configMap(), deployment("web", { script: { outcome: "unready" } }), inWave(configMap("late"), 1)];
  await scene.apply(stuck, { stopWhen: waitsFor(/ready/) });
  const plan = await scene.plan(stuck);
  expect(plan).toMatchObject({ resumes: true, changes: [{ change: "create", object: { name: "late" } }] });
  expect(plan.steps.filter(({ done }) => done).map(({ object }) => object?.name)).toEqual(["settings"]);

  await scene.install([deployment()]);
  expect(await history(scene.admin, scene.id)).toMatchObject([
    { revision: 1, state: "interrupted" },
    { revision: 2, state: "succeeded", operation: "install" },
  ]);
  expect(await scene.live(configMap())).toBeUndefined();
});

test("a hook that is made a second time is in the ledger, even if the run stops before the answer comes", async ({
  scene,
}) => {
  const hook = helmHook(configMap("note"), "pre-install,post-install", {
    "helm.sh/hook-delete-policy": "hook-succeeded",
  });
  const stop = new AbortController();
  let made = 0;
  scene.proxy.intercept = (request) => {
    if (!isWrite(request) || isOnLedger(request) || request.method !== "PATCH" || ++made < 2) return "pass";
    stop.abort(new Error("stopped"));
    return "drop-answer";
  };
  await scene.apply([hook], { signal: stop.signal });
  await eventually(async () => expect(await scene.live(hook)).toBeDefined());
  scene.proxy.intercept = undefined;
  expect((await scene.install([configMap()])).writes).toContain("delete configmaps/note");
});

test("a resume records the UID of a hook that the killed run had made", async ({ scene }) => {
  const release = [
    helmHook(job("prepare"), "pre-install"),
    configMap(),
    inWave(deployment("web", { script: { "start-delay": "2s" } }), 1),
  ];
  let hasRun = false;
  await scene.killedAt(["apply", "demo", await scene.file(release)], (request) => {
    hasRun ||= isObjectWrite(request) && request.path.includes("configmaps");
    return hasRun && request.method === "PUT" && request.path.includes("/secrets/");
  });
  await scene.remove(scene.lease);
  await scene.install(release);
  const hook = await scene.live(job("prepare"));
  expect((await readInventory(scene.admin, scene.id)).get(keyOf(hook))?.uid).toBe(hook.metadata.uid);
});

test("a rerun removes the Lease and the chunks that a run left when it was killed after its success", async ({
  scene,
}) => {
  const args = ["apply", "demo", await scene.file([configMap()])];
  await scene.killedAt(
    args,
    ({ method, body }) => method === "PUT" && body.kind === "Secret" && latestOf(recordIn(body)).state === "succeeded",
  );
  await scene.edit(scene.lease, { spec: { leaseDurationSeconds: 1 } }, "time");
  const { message, requests } = await scene.install([configMap()]);
  expect(message).toContain("nothing was changed");
  expect(requests.filter(({ method }) => method === "DELETE").map(describeRequest)).toEqual([
    expect.stringContaining("secrets/pawl.demo.chunk."),
    "delete leases/pawl.demo",
  ]);
});
