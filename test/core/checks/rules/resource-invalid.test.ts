import { expect, test } from "vitest";
import { INTEGER, object, rules } from "../../schema/schemas.js";
import { briefs, crdWith, kiln, kilnCrd, SETTINGS } from "../kilns.js";
import { checkInline } from "../support.js";

const RULE = "resource-invalid";

test.each([
  ["a valid resource", { heat: 1 }, []],
  ["a wrong type", { heat: "high" }, ["error big spec.heat"]],
  ["an unknown field", { haet: 1 }, ["error big spec.haet"]],
])("%s", async (_, spec, expected) => {
  expect(briefs(RULE, await checkInline([SETTINGS], [kilnCrd(), kiln(spec)]))).toEqual(expected);
});

test("applies a rule on changes to the update", async () => {
  const crd = crdWith(object({ heat: { ...INTEGER, ...rules("self >= oldSelf") } }));
  const upgradeTo = async (heat: number) =>
    briefs(RULE, await checkInline([crd, kiln({ heat: 5 })], [crd, kiln({ heat })]));
  expect([await upgradeTo(6), await upgradeTo(4)]).toEqual([[], ["error big spec.heat"]]);
});

test("checks the release's own resource as the new version has it", async () => {
  const after = [crdWith(object({ warmth: INTEGER })), kiln({ warmth: 1 })];
  expect((await checkInline([kilnCrd(), kiln({ heat: 1 })], after)).verdict).toBe("pass");
});
