import { afterAll, beforeAll, expect, test, vi } from "vitest";
import { pause } from "../../../../src/io/http/abort.js";
import { component, type Files } from "../../../inputs/sources/payload/fixtures.js";
import { eventually, Platform } from "./platform.js";

const MANIFESTS = 664;
/** The last step verifies them all together. */
const TOTAL = MANIFESTS + 1;
const OPERATORS = Array.from({ length: 30 }, (_, index) => (index === 17 ? "console" : `operator-${index}`));

/** Ten run levels of three operators. */
function filesOf(version: string): Files {
  const configMaps = MANIFESTS - 3 * OPERATORS.length;
  const shareOf = (index: number) =>
    Math.floor(configMaps / OPERATORS.length) + Number(index < configMaps % OPERATORS.length);
  return Object.assign(
    {},
    ...OPERATORS.map((name, index) => component(10 * Math.floor(index / 3), name, version, shareOf(index))),
  );
}

let platform: Platform;
let controller: ReturnType<Platform["pawl"]>;
const runController = () => (controller = platform.runController("--timeout=30s"));
beforeAll(async () => {
  platform = await Platform.start();
  runController();
  await platform.begin();
});
afterAll(() => platform.stop());

function expectTrueCounts(version: string): number[] {
  const counts = platform.countsFor(version);
  const done = counts.map((count) => count.done);
  expect(done).toEqual(done.toSorted((a, b) => a - b));
  for (const count of counts)
    expect(count).toEqual({ done: count.done, total: TOTAL, percent: Math.floor((100 * count.done) / TOTAL) });
  expect(Math.max(...done)).toBeLessThan(TOTAL);
  return done;
}

test("a payload of 664 manifests and 30 operators installs", async () => {
  await platform.update({ image: await platform.publish("1.0.0", filesOf("1.0.0")) });
  expect(await platform.pawl("wait", "--cluster-version").ended).toMatchObject({ status: 0 });
  expect((await platform.status()).progress).toMatchObject({ done: TOTAL, total: TOTAL, percent: 100 });
  expect((await platform.kubectl("get", "co")).match(/ 1\.0\.0 +True/g)).toHaveLength(30);
  expectTrueCounts("1.0.0");
});

test("its upgrade's count never falls, with the controller killed five times and the API server once", async () => {
  // Each of these holds the upgrade, so that every kill comes before its end.
  const gates = [6, 12, 18, 24, 27, 29].map((index) => OPERATORS[index]!);
  for (const name of gates) platform.ailments.set(name, { type: "Available", status: "False", reason: "Starting" });
  await platform.update({ image: await platform.publish("1.1.0", filesOf("1.1.0")) });
  const waiting = platform.pawl("wait", "--cluster-version", "-o", "json");
  const count = () => platform.countsFor("1.1.0").at(-1)?.done ?? 0;

  for (const [round, gate] of gates.entries()) {
    const before = count();
    await vi.waitUntil(() => count() > before, { timeout: 200_000, interval: 20 });
    expect((await platform.status()).history[0]).toMatchObject({ version: "1.1.0", state: "Partial" });
    if (round === 2) await platform.sandbox.restartApiServer(() => pause(12_000));
    else {
      controller.child.kill("SIGKILL");
      await controller.ended;
      runController();
    }
    platform.ailments.delete(gate);
  }

  const { status, stdout } = await waiting.ended;
  expect(status).toBe(0);
  await platform.reaches("1.1.0");
  expect(new Set(expectTrueCounts("1.1.0")).size).toBeGreaterThanOrEqual(gates.length);
  const lines = stdout.trim().split("\n");
  const shown = lines.slice(0, -1).map((line) => JSON.parse(line).done);
  expect(shown).toEqual(shown.toSorted((a, b) => a - b));
  expect(shown.at(-1)).toBe(TOTAL);
  expect(lines.filter((line, index) => line === lines[index - 1])).toEqual([]);
  expect(
    (await platform.pawl("history", "cluster-version", "-n", "pawl-system", "-o", "json").ended).stdout.match(
      /"1\.1\.0"/g,
    ),
  ).toHaveLength(1);
});

test("with console never available it stops short and says why, and completes once console recovers", async () => {
  platform.ailments.set("console", {
    type: "Available",
    status: "False",
    reason: "NoRoute",
    message: "the route does not answer",
  });
  await platform.update({ image: await platform.publish("1.1.1", filesOf("1.1.1")) });
  await platform.shows("Progressing", /Working towards 1.1.1: \d+ of 665 done \(\d\d% complete\), waiting on console$/);
  const since = (await platform.status()).stuckManifests?.[0]?.since;
  await platform.shows("Failing", /^True ClusterOperatorNotAvailable: .*the route does not answer/);

  const { status, stdout } = await platform.pawl("wait", "--cluster-version", "--timeout=10s").ended;
  expect([status, stdout]).toEqual([
    1,
    expect.stringContaining("console: Available is False (NoRoute: the route does not answer)"),
  ]);
  expect(await platform.status()).toMatchObject({
    history: [{ state: "Partial" }, {}, {}],
    stuckManifests: [{ object: { name: "console" }, reason: expect.stringContaining("NoRoute"), since }],
  });

  platform.ailments.clear();
  await platform.reaches("1.1.1");
  await eventually(async () => expect(await platform.condition("Failing")).toMatch(/^False/));
  expectTrueCounts("1.1.1");
});

test("a pass that waits on one operator gives way to the news of another", async () => {
  controller.child.kill("SIGTERM");
  await controller.ended;
  controller = platform.runController();
  for (const name of ["console", "operator-3"]) {
    platform.ailments.set(name, { type: "Degraded", status: "True", reason: "Slow" });
    await platform.shows("Failing", new RegExp(`clusteroperator/${name}: Degraded`));
  }
  expect((await platform.status()).progress).toMatchObject({ done: TOTAL, percent: 100 });
  controller.child.kill("SIGTERM");
  expect((await controller.ended).stderr).not.toContain("Timed out");
});
