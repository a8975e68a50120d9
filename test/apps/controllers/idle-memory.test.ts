import { expect, test } from "vitest";
import { heapTrimmer } from "../../../src/apps/controllers/idle-memory.js";

// A letter an interval: W is work that grows the heap, w is work that does not, and i is idleness. An x is a collection.
test.each([
  ["leaves a heap alone that has not grown", "iwii", "...."],
  ["never collects during work", "WWww", "...."],
  ["collects at three idle intervals, and then rests", "Wiiiiii", ".xxx..."],
  ["starts over after work", "Wiiwiiii", ".xx.xxx."],
  ["collects again once the heap has grown again", "WiiiwiWiiii", ".xxx...xxx."],
])("the trimming of idle memory %s", (_, intervals, expected) => {
  const heap = { size: 10e6, collections: 0, bytes: () => heap.size, collect: () => (heap.collections += 1) };
  const trim = heapTrimmer(heap);
  const seen = intervals.split("").map((interval) => {
    const before = heap.collections;
    if (interval === "W") heap.size += 30e6;
    trim(interval === "i");
    return heap.collections > before ? "x" : ".";
  });
  expect(seen.join("")).toBe(expected);
});
