import { expect, test } from "vitest";
import { durationOf } from "../../../src/core/primitives/duration.js";

test.for<[string, number | undefined]>([
  ["0", 0],
  ["1h30m", 5_400_000],
  ["1.1s", 1100],
  [".5s", 500],
  ["2000us", 2],
  ["-1s", undefined],
  ["5", undefined],
  ["1d", undefined],
  ["1s ", undefined],
  ["", undefined],
])("%j lasts %s ms", ([text, milliseconds]) => {
  expect(durationOf(text)).toBe(milliseconds);
});
