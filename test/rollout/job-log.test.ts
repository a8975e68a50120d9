import fc from "fast-check";
import { expect, test } from "vitest";
import { linesSince } from "../../src/rollout/job-log.js";

test.each([
  ["", "ab", "ab"],
  ["ab", "ab", ""],
  ["ab", "abc", "c"],
  ["abc", "cde", "de"],
  ["abc", "xyz", "xyz"],
  ["aa", "aaa", "a"],
])("after the lines %j, the window %j adds %j", (before, now, fresh) => {
  expect(linesSince(before.split(""), now.split(""))).toEqual(fresh.split(""));
});

test("windows on a growing log show each line once", () => {
  const property = fc.property(fc.array(fc.nat(5)), (growths) => {
    const [log, shown]: string[][] = [[], []];
    let window: string[] = [];
    for (const growth of growths) {
      for (let line = 0; line < growth; line++) log!.push(`line ${log!.length}`);
      shown!.push(...linesSince(window, (window = log!.slice(-5))));
    }
    expect(shown).toEqual(log);
  });
  fc.assert(property, { seed: 7 });
});
