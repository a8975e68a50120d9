import { expect } from "vitest";
import { JOB, POD } from "../../src/core/k8s/kinds.js";
import { eventually, test } from "./support/site.js";
import { webapp } from "./support/webapp.js";

const NOTES = ["first", 'it\'s the "second"'];

test("an upgrade waits for its Role, migrates once, and keeps the rows", async ({ site }) => {
  const app = webapp(site);
  await site.kubectl("apply", "-f", app.source("1.0.0"));
  await app.create();
  await app.serving("1.0.0");
  for (const text of NOTES) await app.addNote(text);

  // The new image under the old Role is ready, and says what is wrong.
  await site.kubectl("apply", "-f", app.source("1.0.0", { image: app.imageOf("2.0.0") }));
  await site.kubectl("rollout", "status", `deployment/${app.deployment}`);
  const denial = 'cannot get resource "jobs" in API group "batch"';
  await eventually(async () =>
    expect(await app.ready()).toMatchObject({ status: "False", message: expect.stringContaining(denial) }),
  );
  const pod = (await app.operatorPods()).find(({ metadata }) => !metadata.deletionTimestamp);
  const log = (await site.logOf(pod.metadata.name))
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));
  expect(log).toContainEqual(
    expect.objectContaining({ msg: "Reconciler error", error: expect.stringContaining(denial) }),
  );
  expect(log.filter(({ msg }) => msg.includes("may not get, list, watch and create jobs.batch"))).toHaveLength(1);
  expect(await app.servedVersion()).toBe("1.0.0");

  await site.kubectl("apply", "-f", app.source("2.0.0"));
  await app.serving("2.0.0");
  const migrated = NOTES.map((text, index) => ({ id: index + 1, text, stars: 1 }));
  expect(await app.notes()).toEqual(migrated);
  const [migrator, ...others] = await site.list(POD, "job-name");
  expect(others).toEqual([]);
  expect((await app.migrations()).slice(1)).toEqual([
    { name: "0002_stars", applied_by: migrator.metadata.name },
    { name: "0003_star_old_notes", applied_by: migrator.metadata.name },
  ]);

  // Neither a lost Job nor a new database pod makes it migrate again.
  await site.kubectl("delete", "jobs", "--all");
  await site.kubectl("delete", "pod", "notes-postgres-0");
  await eventually(async () => expect(await app.notes()).toEqual(migrated));
  await app.serving("2.0.0");
  expect(await site.list(JOB)).toEqual([]);
});
