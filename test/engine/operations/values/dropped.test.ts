import { expect, test } from "vitest";
import { formatPath } from "../../../../src/core/primitives/field-path.js";
import { droppedKeys } from "../../../../src/core/release/values/chart-values.js";

test.for([
  ["a key that is left out", { a: 1, b: { c: 2, d: 3 } }, { b: { c: 5 } }, {}, ["a", "b.d"]],
  ["a list, as a whole", { hosts: ["a", "b"] }, {}, { hosts: [] }, ["hosts"]],
  ["a null that removed a default", { probe: null }, {}, { probe: { port: 1 } }, ["probe"]],
  ["no key that is changed", { a: 1, list: [1, 2] }, { a: 2, list: [] }, {}, []],
  ["no key whose parent is set to null", { db: { host: "x" } }, { db: null }, {}, []],
  ["no key that equals the default", { db: { port: 1 }, gone: null }, {}, { db: { port: 1 } }, []],
] as const)("new values drop %s", ([, stored, next, defaults, keys]) => {
  expect(droppedKeys(stored, next, defaults).map(formatPath)).toEqual(keys);
});
