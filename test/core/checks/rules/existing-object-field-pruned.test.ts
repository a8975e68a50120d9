import { expect, test } from "vitest";
import { INTEGER, list, object, PRESERVE, STRING } from "../../schema/schemas.js";
import { briefs, crdWith, csv, kiln, kilnCrd, messagesOf } from "../kilns.js";
import { checkInline } from "../support.js";

const RULE = "existing-object-field-pruned";
const withoutGlaze = crdWith(object({ heat: INTEGER }));

test("names the field and the value that would be lost", async () => {
  const objects = [kiln({ glaze: "ash" }), kiln({ heat: 1 }, "small")];
  const result = await checkInline([kilnCrd()], [withoutGlaze], { objects });
  expect(briefs(RULE, result)).toEqual(["error big spec.glaze"]);
  expect(messagesOf(RULE, result)).toContain('"ash"');
});

test.each([
  [
    "a field in a list",
    object({ pots: list(object({ a: STRING })) }),
    object({ pots: list(object({})) }),
    { pots: [{}, { a: "x" }] },
    ["error big spec.pots[1].a"],
  ],
  ["a field that was only preserved", object({}, PRESERVE), object({}), { free: 1 }, ["error big spec.free"]],
  ["a field that becomes preserved", object({ a: STRING }), object({}, PRESERVE), { a: "x" }, []],
  ["a field that the old CRD already pruned", object({ a: STRING }), object({}), { stray: 1 }, []],
  ["a default that nobody chose", object({ a: { ...STRING, default: "x" } }), object({}), {}, ["warning big spec.a"]],
])("%s", async (_, before, after, spec, expected) => {
  expect(briefs(RULE, await checkInline([crdWith(before)], [crdWith(after)], { objects: [kiln(spec)] }))).toEqual(
    expected,
  );
});

test("only warns of an example, and calls it a stand-in", async () => {
  const result = await checkInline([csv([kiln({ glaze: "ash" })]), kilnCrd()], [csv(), withoutGlaze]);
  expect(briefs(RULE, result)).toEqual(["warning big spec.glaze"]);
  expect(messagesOf(RULE, result)).toContain("stand-in");
});

test("checks an example even where the release ships an object of its name", async () => {
  const result = await checkInline([csv([kiln({ glaze: "ash" })]), kilnCrd()], [csv(), withoutGlaze, kiln({})]);
  expect(briefs(RULE, result)).toEqual(["warning big spec.glaze"]);
});

test("hides a credential", async () => {
  const objects = [kiln({ db: { host: "pg", password: "hunter22" } })];
  const result = await checkInline([crdWith(object({}, PRESERVE))], [withoutGlaze], { objects });
  expect(messagesOf(RULE, result)).toContain('"host":"pg"');
  expect(JSON.stringify(result)).not.toContain("hunter22");
});
