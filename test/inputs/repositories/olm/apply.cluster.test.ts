import { expect } from "vitest";
import * as pawl from "../../../../src/engine/index.js";
import { eventsIn, expectTrueProgress, type Scene, test } from "../../../engine/operations/apply/scene.js";
import { documentsOf, jsonOf, line, needsPackage, type Spec } from "./fixtures.js";

async function applier(scene: Scene, specs: Spec[]) {
  const catalog = await scene.write("catalog.json", jsonOf(documentsOf(specs)));
  return async (...args: string[]) => {
    const ended = await scene.run("apply", "demo", ...args, "--catalog", catalog, "--settle", "0", "-o", "json");
    const events = eventsIn(ended.stdout);
    return { ...ended, events, last: events.at(-1) };
  };
}

const versionsOf = async (scene: Scene, name = "demo") =>
  (await pawl.history(scene.admin, { ...scene.id, name })).map(({ version, state }) => `${version} ${state}`);

test("a path is walked under one count, and stops at a hop that is refused", async ({ scene }) => {
  const specs = [...line(["1.0.0", "1.1.0", "1.2.0"]), { version: "2.0.0", replaces: "1.2.0", selector: "two" }];
  const apply = await applier(scene, specs);
  expect((await apply("kiln@<1.1.0")).status).toBe(0);

  const { events, last, stderr } = await apply("kiln");
  expectTrueProgress(events);
  expect(events.filter(({ type }) => type === "finished")).toHaveLength(1);
  expect(last).toMatchObject({
    outcome: "failed",
    message: expect.stringContaining("Stopped at hop 3 of 3, kiln.v2.0.0"),
  });
  expect(stderr).toContain("No route avoids 1.2.0 to 2.0.0");
  expect(await versionsOf(scene)).toEqual(["1.0.0 succeeded", "1.1.0 succeeded", "1.2.0 succeeded"]);
  expect((await apply("kiln@1.0.0")).last).toMatchObject({
    outcome: "refused",
    message: expect.stringContaining("older"),
  });
});

test("a missing dependency refuses the apply, and is installed first if that is asked for", async ({ scene }) => {
  const wheel = `wheel-${scene.home}`;
  const apply = await applier(scene, [
    { version: "1.0.0", properties: [needsPackage(wheel, "1.x")] },
    ...line(["1.0.0", "2.0.0"], { package: wheel }),
  ]);
  const refused = await apply("kiln");
  expect(refused.events).toMatchObject([{ rule: "bundle-dependency", severity: "error" }, { outcome: "refused" }]);
  expect(await pawl.statuses(scene.admin, scene.home)).toEqual([]);

  const installed = await apply("kiln", "--with-dependencies");
  expectTrueProgress(installed.events);
  expect([await versionsOf(scene, wheel), await versionsOf(scene)]).toEqual([["1.0.0 succeeded"], ["1.0.0 succeeded"]]);
  expect((await apply("kiln")).last.message).toContain("already at 1.0.0");
});

test("a channel is remembered, also when naming it changes no object", async ({ scene }) => {
  const first = { version: "1.0.0", channels: "stable,calm" };
  const stable = { version: "2.0.0", replaces: "1.0.0", channels: "stable" };
  const calm = { version: "1.0.1", replaces: "1.0.0", channels: "calm" };
  const standing = async () => {
    const { version, channel } = (await pawl.history(scene.admin, { ...scene.id, name: "demo" })).at(-1)!;
    return [version, channel];
  };
  let apply = await applier(scene, [first, stable, calm]);
  await apply("kiln@1.0.0");
  expect(await standing()).toEqual(["1.0.0", undefined]);
  await apply("kiln@1.0.0", "--channel", "calm");
  expect((await apply("kiln@1.0.0", "--channel", "calm")).last.message).toContain("nothing was changed");

  expect((await apply("kiln")).stderr).toContain("Staying in the channel calm");
  expect(await standing()).toEqual(["1.0.1", "calm"]);

  apply = await applier(scene, [{ version: "1.0.1" }, { version: "2.0.0", replaces: "1.0.1" }]);
  expect(await apply("kiln")).toMatchObject({ status: 2, stderr: expect.stringContaining("follows the channel calm") });
  await apply("kiln", "--channel", "stable");
  expect(await standing()).toEqual(["2.0.0", "stable"]);
  await scene.run("rollback", "demo", "--settle", "0");
  expect(await standing()).toEqual(["1.0.1", "calm"]);
});
