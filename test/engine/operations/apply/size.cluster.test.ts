import { createHash } from "node:crypto";
import { expect } from "vitest";
import { configMap, crd, deployment } from "./objects.js";
import { eventsIn, eventually, expectTrueProgress, isOnLedger, isWrite, test } from "./scene.js";

test("incident 3: of 486 objects one never becomes healthy, so the release fails below 100% and names it", async ({
  scene,
}) => {
  const healthy = Array.from({ length: 485 }, (_, index) => configMap(`part-${index}`));
  const file = await scene.file([...healthy, deployment("console", { script: { outcome: "crash" } })]);
  // However slow the machine, the run that times out starts with only the one object left.
  const first = await scene.apply(file, { stopWhen: ({ waitingOn }) => waitingOn[0]?.object.name === "console" });
  expect(first.requests.filter((request) => isWrite(request) && isOnLedger(request)).length).toBeLessThan(
    healthy.length / 2,
  );
  const { status, stdout } = await scene.run("apply", "demo", file, "--timeout=10s", "-o", "json");
  const events = eventsIn(stdout);

  expect(status).toBe(1);
  expectTrueProgress([...first.events, ...events]);
  const last = events.at(-2);
  expect(Math.round((100 * last.done) / last.total), "rounding would claim that all is done").toBe(100);
  expect(last).toMatchObject({ percent: 99, done: last.total - 2, waitingOn: [{ object: { name: "console" } }] });
  expect(events.at(-1)).toMatchObject({
    outcome: "failed",
    message: expect.stringMatching(/^Timed out after 10s, at deployment\/console: .*exited with code 1/),
  });
  expect(await scene.status()).toMatchObject({
    state: "failed",
    percent: 99,
    waitingOn: [{ object: { name: "console" } }],
  });
});

/** Text that hardly compresses, so that the ledger needs several chunks. */
function prose(seed: string): string {
  return createHash("shake256", { outputLength: 3800 }).update(seed).digest("base64");
}

test("a release of 5 MB of CRDs installs, upgrades and repeats", async ({ scene }) => {
  const version = (more: object) =>
    Array.from({ length: 10 }, (_, kind) => {
      const fields = Array.from({ length: 100 }, (_, field) => [
        `field${field}`,
        { type: "string", description: prose(`${kind} ${field}`) },
      ]);
      return crd(scene.group, `Large${kind}`, { ...Object.fromEntries(fields), ...more });
    });
  const [older, newer] = [version({}), version({ added: { type: "boolean" } })];
  expect(JSON.stringify(older).length).toBeGreaterThan(5_000_000);

  await scene.install(older);
  expect((await scene.install(newer)).writes).toHaveLength(10);
  await eventually(async () =>
    expect((await scene.live(newer[9])).spec.versions).toMatchObject(newer[9].spec.versions),
  );
  expect((await scene.install(newer)).requests.filter(isWrite)).toEqual([]);
});
