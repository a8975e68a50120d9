import { expect, test } from "vitest";
import { isOlderCrd } from "../../../src/core/schema/crd-age.js";
import { annotated, crd } from "../../engine/operations/apply/objects.js";

const withFields = (...names: string[]) =>
  crd("a.test", "Widget", Object.fromEntries(names.map((name) => [name, { type: "string" }])));
const stating = (version: string, ...names: string[]) =>
  annotated(withFields(...names), { "a.test/bundle-version": version });

test.each([
  ["fewer fields", withFields("a"), withFields("a", "b"), true],
  ["more fields", withFields("a", "b"), withFields("a"), false],
  ["the same fields", withFields("a"), withFields("a"), false],
  ["a renamed field", withFields("a"), withFields("b"), false],
  ["a lower stated version and more fields", stating("v1.9.0", "a", "b"), stating("v1.10.0", "a"), true],
  ["a higher stated version and fewer fields", stating("v1.10.0", "a"), stating("v1.9.0", "a", "b"), false],
])("a CRD with %s", (_, subject, other, isOlder) => {
  expect(isOlderCrd(subject, other)).toBe(isOlder);
});
