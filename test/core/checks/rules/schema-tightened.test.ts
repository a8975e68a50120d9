import { expect, test } from "vitest";
import { INTEGER, object, STRING } from "../../schema/schemas.js";
import { briefs, crdWith, kiln, kilnCrd, messagesOf, SPEC } from "../kilns.js";
import { checkInline } from "../support.js";

const RULE = "schema-tightened";
const stricter = crdWith({ ...SPEC, required: ["heat"] });

test("is information while no object violates the schema", async () => {
  const result = await checkInline([kilnCrd()], [stricter], { objects: [kiln({ heat: 1 })] });
  expect(messagesOf(RULE, result)).toMatch(/1 known object checked.*spec\.heat/);
  expect(result.verdict).toBe("pass");
});

test("yields to the finding on an object that does", async () => {
  expect(briefs(RULE, await checkInline([kilnCrd()], [stricter], { objects: [kiln({})] }))).toEqual([]);
});

test("is silent for a new field or description", async () => {
  const wider = crdWith(object({ heat: { ...INTEGER, description: "Degrees" }, glaze: STRING, cone: INTEGER }));
  expect(briefs(RULE, await checkInline([kilnCrd()], [wider]))).toEqual([]);
});
