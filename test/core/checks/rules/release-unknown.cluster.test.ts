import { expect, test } from "vitest";
import { briefs, SETTINGS } from "../kilns.js";
import { newScene } from "../scene.js";

const RULE = "release-unknown";

test("warns only of a given name that finds nothing", async () => {
  const { install, check } = await newScene();
  expect(briefs(RULE, await check([SETTINGS]))).toEqual([]);
  expect(briefs(RULE, await check([SETTINGS], { release: "kiln" }))).toEqual(["warning kiln"]);
  await install([SETTINGS]);
  expect(briefs(RULE, await check([SETTINGS], { release: "kiln" }))).toEqual([]);
});
