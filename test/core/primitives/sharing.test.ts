import fc from "fast-check";
import { expect, test } from "vitest";
import { newPool, sharedWith } from "../../../src/core/primitives/sharing.js";

test("the copy is the value, in its order, whatever came earlier", () => {
  const key = fc.constantFrom("a", "b", "__proto__");
  const { json } = fc.letrec<{ json: unknown }>((tie) => ({
    json: fc.oneof(
      { maxDepth: 3 },
      fc.constantFrom(null, 0, "", "a"),
      fc.array(tie("json"), { maxLength: 2 }),
      fc.array(fc.tuple(key, tie("json")), { maxLength: 3 }).map(Object.fromEntries),
    ),
  }));
  const property = fc.property(json, json, (earlier, value) => {
    expect(JSON.stringify(sharedWith(earlier, value))).toBe(JSON.stringify(value));
    expect(sharedWith(earlier, structuredClone(earlier))).toBe(earlier);
  });
  fc.assert(property, { seed: 1, numRuns: 2000 });
});

test("a pool holds equal values once, and keeps others apart", () => {
  const pooled = newPool<object>();
  expect(pooled({ a: [1] })).toBe(pooled({ a: [1] }));
  expect(pooled({ a: [2] })).toEqual({ a: [2] });
});

test("only what has changed is held again", () => {
  const earlier = { same: { list: [1n] }, versions: [{ name: "v1" }, { name: "v2" }] };
  const kept: any = sharedWith(earlier, { same: { list: [1n] }, versions: [{ name: "v1" }, { name: "v3" }] });
  expect(kept.same).toBe(earlier.same);
  expect(kept.versions[0]).toBe(earlier.versions[0]);
  expect([kept.versions[1], earlier.versions[1]]).toEqual([{ name: "v3" }, { name: "v2" }]);
});
