import { fileURLToPath } from "node:url";
import { expect } from "vitest";
import { configMap, job, secret } from "./objects.js";
import { isWrite, test } from "./scene.js";

const CHART = fileURLToPath(new URL("../../../fixtures/apply/chart", import.meta.url));
const UPGRADE = { setValues: ["tag=2.0.0", "extras=false"] };

test("a chart's hooks run by event and weight, its password stays, and a kept object is not pruned", async ({
  scene,
}) => {
  const install = await scene.install(CHART);
  expect(install.writes.filter((write) => !/configmaps|secrets/.test(write))).toEqual([
    "apply serviceaccounts/hooks",
    "apply jobs/z-first",
    "apply jobs/a-second",
    "apply jobs/b-third",
    "delete serviceaccounts/hooks",
    "apply deployments/web",
    "apply serviceaccounts/hooks",
    "apply jobs/announce",
    expect.stringMatching(/^delete/),
    expect.stringMatching(/^delete/),
  ]);
  expect(await scene.live(job("announce"))).toBeUndefined();
  expect(install.findings.filter(({ rule }) => rule === "hook-skipped")).toHaveLength(1);
  const { data } = await scene.live(secret({}));
  expect((await scene.install(CHART)).requests.filter(isWrite)).toEqual([]);

  const upgrade = await scene.install(CHART, UPGRADE);
  expect(upgrade.writes).toEqual([
    "delete jobs/a-second",
    "apply jobs/a-second",
    "apply deployments/web",
    "delete configmaps/dropped",
  ]);
  expect((await scene.live(secret({}))).data).toEqual(data);
  expect(upgrade.kept).toMatchObject([{ object: { name: "precious" } }]);
  expect(await scene.live(configMap("precious"))).toBeDefined();
});

test("a resume applies the stored rendering, and runs no hook twice", async ({ scene }) => {
  let refused: any;
  scene.proxy.intercept = (request) => {
    if (!isWrite(request) || !request.path.endsWith("/secrets/login")) return "pass";
    refused = request.body;
    return { status: 403 };
  };
  expect((await scene.apply(CHART)).message).toMatch(/^Failed at secret\/login/);
  scene.proxy.intercept = undefined;

  const { writes } = await scene.install(CHART);
  expect((await scene.live(secret({}))).data).toEqual(refused.data);
  expect(writes.filter((write) => write.startsWith("apply jobs"))).toEqual(["apply jobs/announce"]);
  expect((await scene.status()).revision).toBe(1);
});
