import { expect, test } from "vitest";
import { briefs, deployment } from "../kilns.js";
import { newScene } from "../scene.js";

const RULE = "invalid-field";
const variable = { name: "A", value: "1" };

test.each([
  ["an unknown field", { imagePullPolcy: "Always" }, /^error kiln .*imagePullPolcy$/],
  ["a duplicate key", { env: [variable, variable] }, /^error kiln .*env/],
  ["a wrong type", { env: [{ name: "A", value: 1 }] }, /^error kiln .*value$/],
])("blocks %s, once", async (_, container, expected) => {
  const result = await (await newScene()).check([deployment(undefined, container)]);
  expect(briefs(RULE, result)).toEqual([expect.stringMatching(expected)]);
  expect(briefs("server-refused", result)).toEqual([]);
});
