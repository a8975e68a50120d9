import { setTimeout } from "node:timers/promises";
import { expect, test } from "vitest";
import { allFinished } from "../../../src/core/primitives/index.js";

test("allFinished gives the values in order", async () => {
  expect(await allFinished([setTimeout(5, "a"), 2])).toEqual(["a", 2]);
});

test("allFinished fails only once the rest have ended", async () => {
  const ended: string[] = [];
  const slow = setTimeout(5).then(() => ended.push("slow"));
  await expect(allFinished([Promise.reject(new Error("quick")), slow])).rejects.toThrow("quick");
  expect(ended).toEqual(["slow"]);
});
