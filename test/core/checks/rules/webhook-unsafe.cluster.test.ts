import { expect, test } from "vitest";
import { keyOf, refOf, withMetadata } from "../../../../src/core/k8s/object.js";
import { withReleaseLabels } from "../../../../src/core/release/ownership/labels.js";
import { briefs, messagesOf, SETTINGS } from "../kilns.js";
import { ACCOUNT, assessInstall, operator } from "../running.js";
import { newScene } from "../scene.js";
import { hookService, webhook } from "../webhooks.js";

const RULE = "webhook-unsafe";

test("a server outside the release is looked for in the cluster", async () => {
  const { namespace, install, check } = await newScene();
  const found = async () => messagesOf(RULE, await check([withMetadata(webhook({}, namespace), { name: namespace })]));
  expect(await found()).toContain("does not exist");
  await install([hookService()]);
  expect(await found()).toContain("selects no pod");
  await install([ACCOUNT, operator()]);
  await expect.poll(found, { timeout: 30_000 }).toBe("");
});

test("a webhook that was made at run time is found before its Service is pruned", async () => {
  const scene = await newScene();
  const { namespace } = scene;
  const [service] = await scene.install([
    withReleaseLabels(hookService(), { name: "kiln", namespace }),
    withMetadata(webhook({}, namespace), { name: namespace }),
  ]);
  const inventory = new Map([[keyOf(service!), { ref: refOf(service!) }]]);
  expect(briefs(RULE, await assessInstall(scene, [SETTINGS], { inventory }))).toEqual([
    `error ${namespace} webhooks[0].clientConfig.service`,
  ]);
});
