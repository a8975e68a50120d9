import fc from "fast-check";
import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { WorkQueue } from "../../../src/io/runtime/work-queue.js";

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

test("a key waits once, keeps its place, and comes again if added during its work", async () => {
  const queue = new WorkQueue();
  for (const key of ["a", "b", "a"]) queue.add(key);
  expect([await queue.take(), await queue.take(), queue.depth]).toEqual(["a", "b", 0]);
  queue.add("a");
  queue.add("a");
  expect(queue.depth).toBe(0);
  queue.done("b");
  queue.done("a");
  expect([queue.depth, await queue.take()]).toEqual([1, "a"]);
});

test("no key is with two workers, and every add is followed by a turn", async () => {
  const steps = fc.array(fc.tuple(fc.constantFrom("add", "take", "done"), fc.constantFrom("a", "b", "c")), {
    size: "large",
  });
  const property = fc.asyncProperty(steps, async (script) => {
    const queue = new WorkQueue();
    const [owed, working] = [new Set<string>(), new Set<string>()];
    const take = async () => {
      const key = (await queue.take())!;
      expect([working.has(key), owed.delete(key)]).toEqual([false, true]);
      working.add(key);
    };
    for (const [action, key] of script) {
      if (action === "add") queue.add(key);
      if (action === "add") owed.add(key);
      if (action === "take" && queue.depth > 0) await take();
      if (action === "done" && working.delete(key)) queue.done(key);
    }
    for (const key of working) queue.done(key);
    working.clear();
    while (queue.depth > 0) await take();
    expect([...owed]).toEqual([]);
  });
  await fc.assert(property, { seed: 1 });
});

test("a key's delay doubles up to the limit, until it is forgotten", () => {
  const queue = new WorkQueue({ firstMs: 100, longestMs: 500 });
  expect([1, 2, 3, 4].map(() => queue.retry("a"))).toEqual([100, 200, 400, 500]);
  expect(queue.retry("b")).toBe(100);
  queue.forget("a");
  expect(queue.retry("a")).toBe(100);
});

test("retries of many keys are spread out after a burst, and the burst comes back", () => {
  const queue = new WorkQueue({ firstMs: 1, perSecond: 10, burst: 2 });
  expect(["a", "b", "c", "d"].map((key) => queue.retry(key))).toEqual([1, 1, 100, 200]);
  vi.advanceTimersByTime(60_000);
  expect(["e", "f", "g"].map((key) => queue.retry(key))).toEqual([1, 1, 100]);
});

test("the earliest delay wins, and a very long one does not fire at once", () => {
  const queue = new WorkQueue();
  for (const delay of [500, 100, 300]) queue.addAfter("a", delay);
  queue.addAfter("b", Infinity);
  vi.advanceTimersByTime(99);
  expect(queue.depth).toBe(0);
  vi.advanceTimersByTime(1);
  expect([queue.depth, vi.getTimerCount()]).toEqual([1, 1]);
});

test("closing frees idle workers and leaves no timer", async () => {
  const queue = new WorkQueue();
  const idle = queue.take();
  queue.retry("a");
  queue.close();
  queue.add("b");
  queue.addAfter("c", 5);
  expect([await idle, await queue.take(), vi.getTimerCount()]).toEqual([undefined, undefined, 0]);
});
