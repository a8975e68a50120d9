import { expect, inject } from "vitest";
import { configMap } from "../../engine/operations/apply/objects.js";
import { test } from "../../engine/operations/apply/scene.js";
import { runPawl } from "../../support/pawl.js";

test.for(["install", "upgrade"])("%s points to apply", async (name) => {
  const { status, stderr } = await runPawl([name, "--install", "shop", "./chart", "-f", "values.yaml"]);
  expect([status, stderr]).toEqual([2, expect.stringContaining('"pawl apply NAME SOURCE"')]);
});

test("version prints what --version does", async () => {
  const [command, flag] = await Promise.all([runPawl(["version"]), runPawl(["--version"])]);
  expect([command.status, command.stdout]).toEqual([0, flag.stdout]);
});

test("list shows a release that a quiet apply made, and diff what would change in it", async ({ scene }) => {
  const { name, namespace } = scene.id;
  const pawl = (...args: string[]) => runPawl([...args, "-n", namespace, "--kubeconfig", inject("kubeconfig")]);
  const sourceOf = (size: string) => scene.file([{ ...configMap(), data: { size } }]);
  expect(await pawl("apply", name, await sourceOf("small"), "--quiet")).toMatchObject({
    status: 0,
    stdout: "",
    stderr: "",
  });
  expect((await pawl("list")).stdout).toMatch(new RegExp(`^${namespace} +${name} .* succeeded`, "m"));
  const { stdout } = await pawl("diff", name, await sourceOf("large"));
  expect(stdout).toMatch(/- "?small"?\n +\+ "?large/);
  expect(stdout).not.toContain("Steps");
});
