import { describe, expect, test } from "vitest";
import { compareSchemas } from "../../../src/core/schema/compare.js";
import {
  EMBEDDED,
  INT_OR_STRING,
  INTEGER,
  keyedBy,
  list,
  map,
  object,
  PRESERVE,
  rules,
  SET,
  STRING,
} from "./schemas.js";

const NUMBER = { type: "number" };
const ITEM = object({ a: STRING, b: STRING });
const text = (more: object) => ({ ...STRING, ...more });
const count = (more: object) => ({ ...INTEGER, ...more });
const [SHORT, LONG] = [{ maxLength: 1 }, { minLength: 5 }];

/** The changes to the field `v`, with a `!` on those that tighten. */
function changes(before: object, after: object): string {
  return compareSchemas(object({ v: before }), object({ v: after }))
    .map(({ path, change, tightens }) => `${path.slice(1)} ${change}${tightens ? "!" : ""}`.trim())
    .join(", ");
}

describe("a change, and the way back", () => {
  test.for<[string, object, object, forth: string, back: string]>([
    ["another type", STRING, INTEGER, "type-changed!", "type-changed!"],
    ["integer to number", INTEGER, NUMBER, "type-changed", "type-changed!"],
    ["string to int-or-string", STRING, INT_OR_STRING, "type-changed", "type-changed!"],
    ["an object to a list", ITEM, list(ITEM), "type-changed!", "type-changed!"],
    ["a field", object({}), object({ a: STRING }), ".a field-added", ".a field-removed!"],
    [
      "a field where any was kept",
      object({}, PRESERVE),
      object({ a: STRING }, PRESERVE),
      ".a field-added!",
      ".a field-removed",
    ],
    [
      "a map to fields",
      map(STRING),
      object({ a: STRING }),
      ".a field-added, [*] field-removed!",
      ".a field-removed, [*] field-added",
    ],
    ["a required field", ITEM, { ...ITEM, required: ["a"] }, ".a required-added!", ".a required-removed"],
    [
      "a required field with a default",
      object({}),
      object({ a: text({ default: "x" }) }, { required: ["a"] }),
      ".a required-added, .a field-added",
      ".a required-removed, .a field-removed!",
    ],
    ["an enum", STRING, text({ enum: ["a"] }), "enum-narrowed!", "enum-widened"],
    [
      "a member swapped",
      text({ enum: ["a", "b"] }),
      text({ enum: ["a", "c"] }),
      "enum-narrowed!, enum-widened",
      "enum-narrowed!, enum-widened",
    ],
    ["a minimum", INTEGER, count({ minimum: 0 }), "limit-narrowed!", "limit-widened"],
    ["a lower maximum", count({ maximum: 5 }), count({ maximum: 4 }), "limit-narrowed!", "limit-widened"],
    [
      "an exclusive bound",
      count({ maximum: 5 }),
      count({ maximum: 5, exclusiveMaximum: true }),
      "limit-narrowed!",
      "limit-widened",
    ],
    ["a multiple", count({ multipleOf: 2 }), count({ multipleOf: 4 }), "limit-narrowed!", "limit-widened"],
    ["a length in a list", list(STRING), list(text(SHORT)), "[*] limit-narrowed!", "[*] limit-widened"],
    ["a length in a map", map(STRING), map(text(LONG)), "[*] limit-narrowed!", "[*] limit-widened"],
    ["a number of items", list(STRING), list(STRING, { minItems: 1 }), "limit-narrowed!", "limit-widened"],
    ["a number of keys", map(STRING), map(STRING, { maxProperties: 1 }), "limit-narrowed!", "limit-widened"],
    ["a pattern", STRING, text({ pattern: "^a" }), "pattern-changed!", "pattern-changed"],
    ["a format", STRING, text({ format: "date" }), "format-changed!", "format-changed"],
    ["a format that the server ignores", STRING, text({ format: "colour" }), "format-changed", "format-changed"],
    ["a default", STRING, text({ default: "a" }), "default-changed", "default-changed"],
    ["null", STRING, text({ nullable: true }), "nullable-added", "nullable-removed!"],
    [
      "unknown fields",
      ITEM,
      { ...ITEM, ...PRESERVE },
      "preserve-unknown-fields-added",
      "preserve-unknown-fields-removed!",
    ],
    ["an embedded resource", ITEM, { ...ITEM, ...EMBEDDED }, "embedded-resource-added!", "embedded-resource-removed!"],
    ["a set", list(STRING), list(STRING, SET), "list-type-changed!", "list-type-changed"],
    [
      "one more list key",
      list(ITEM, keyedBy("a")),
      list(ITEM, keyedBy("a", "b")),
      "list-type-changed",
      "list-type-changed!",
    ],
    ["an atomic map", ITEM, { ...ITEM, "x-kubernetes-map-type": "atomic" }, "map-type-changed", "map-type-changed"],
    ["a rule", STRING, text(rules("self != ''")), "rule-added!", "rule-removed"],
    [
      "a space in a rule's string",
      text(rules("self != 'a b'")),
      text(rules("self != 'ab'")),
      "rule-added!, rule-removed",
      "rule-added!, rule-removed",
    ],
    [
      "one more alternative",
      text({ anyOf: [SHORT] }),
      text({ anyOf: [SHORT, LONG] }),
      "combination-changed",
      "combination-changed!",
    ],
    [
      "one more demand",
      text({ allOf: [SHORT] }),
      text({ allOf: [SHORT, LONG] }),
      "combination-changed!",
      "combination-changed",
    ],
    ["a oneOf", STRING, text({ oneOf: [SHORT, LONG] }), "combination-changed!", "combination-changed"],
    ["a not", STRING, text({ not: SHORT }), "combination-changed!", "combination-changed"],
  ])("%s", ([, before, after, forth, back]) => {
    expect([changes(before, after), changes(after, before)]).toEqual([forth, back]);
    expect(changes(after, structuredClone(after))).toBe("");
  });
});

test.for<[string, object, object]>([
  ["prose", STRING, text({ description: "a", title: "b", example: "c" })],
  ["the order of an enum", text({ enum: ["a", "b"] }), text({ enum: ["b", "a"] })],
  ["the order of required fields", { ...ITEM, required: ["a", "b"] }, { ...ITEM, required: ["b", "a"] }],
  ["the order of list keys", list(ITEM, keyedBy("a", "b")), list(ITEM, keyedBy("b", "a"))],
  ["a rule's layout and message", text(rules("self!=''")), text(rules({ rule: "self !=\n ''", message: "empty" }))],
  ["what holds anyway", STRING, text({ minLength: 0, nullable: false, pattern: "" })],
  ["an atomic list", list(STRING), list(STRING, { "x-kubernetes-list-type": "atomic" })],
  ["int-or-string spelled out", INT_OR_STRING, { ...INT_OR_STRING, anyOf: [INTEGER, STRING] }],
])("no change: %s", ([, before, after]) => {
  expect([changes(before, after), changes(after, before)]).toEqual(["", ""]);
});

test("a resource has its own fields whether or not they are declared", () => {
  const declared = object({ apiVersion: STRING, kind: STRING, metadata: { type: "object" } });
  expect([compareSchemas(object({}), declared), compareSchemas(declared, object({}))]).toEqual([[], []]);
  expect(compareSchemas(declared, object({ metadata: object({ name: text(SHORT) }) }))).toMatchObject([
    { path: "metadata.name", change: "limit-narrowed" },
  ]);
});

test("a missing schema takes and keeps anything", () => {
  const schema = object({ spec: ITEM });
  expect(compareSchemas(undefined, undefined)).toEqual([]);
  expect(compareSchemas(schema, undefined).map(({ tightens }) => tightens)).toEqual([false, false]);
  expect(compareSchemas(undefined, schema).map(({ tightens }) => tightens)).toEqual([true, true]);
});

test("a change reads as a sentence after its path", () => {
  const schema = (size: object) => object({ spec: object({ pools: list(object({ size, description: size })) }) });
  const found = compareSchemas(schema(count({ maximum: 9, enum: [1, 2] })), schema(count({ maximum: 5, enum: [1] })));
  expect(found.map(({ path, description }) => `${path} ${description}`)).toEqual([
    "spec.pools[*].size no longer allows 2",
    "spec.pools[*].size changes maximum from 9 to 5",
    "spec.pools[*].description no longer allows 2",
    "spec.pools[*].description changes maximum from 9 to 5",
  ]);
});
