import { expect, test } from "vitest";
import { briefs, gapsOf, kilnCrd } from "../kilns.js";
import { granted, image, namespaceUser, operator, rule } from "../running.js";
import { newScene } from "../scene.js";

const RULE = "image-version-skew";

test("the server's defaults are no change, and what cannot be read is not vouched for", async () => {
  const scene = await newScene();
  const at = (tag: string) => [
    kilnCrd(undefined, {}, scene.group),
    ...granted(rule(scene.group, "kilns")),
    operator(image(tag)),
  ];
  await scene.install(at("2.10.0"));
  const reader = await scene.userWith([rule("*", "*", ["get", "list"])]);
  for (const caller of [scene.cluster, reader]) {
    expect(briefs(RULE, await scene.check(at("2.19.1"), {}, caller))).toHaveLength(1);
  }
  const viewer = await namespaceUser(scene, "view");
  expect(gapsOf(await scene.check(at("2.19.1"), {}, viewer))).toContain(
    "whether CRDs and permissions follow the image",
  );
});
