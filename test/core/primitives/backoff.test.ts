import { expect, test } from "vitest";
import { backoffMs } from "../../../src/core/primitives/backoff.js";

test("a delay grows by its factor up to the limit, however many the failures", () => {
  const backoff = { firstMs: 100, longestMs: 2000, factor: 4 };
  expect([1, 2, 3, 4, 5000].map((failures) => backoffMs(failures, backoff))).toEqual([100, 400, 1600, 2000, 2000]);
});

test("jitter takes off at most its share, also at the limit", () => {
  const backoff = { firstMs: 100, longestMs: 200, jitter: 0.5 };
  expect([0, 0.5, 1].map((random) => backoffMs(9, backoff, random))).toEqual([200, 150, 100]);
});
