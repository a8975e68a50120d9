import { expect, test } from "vitest";
import { INTEGER, object, rules, STRING } from "../../schema/schemas.js";
import { briefs, crdWith, csv, gapsOf, kiln, kilnCrd, messagesOf, SPEC, version } from "../kilns.js";
import { checkInline } from "../support.js";

const RULE = "existing-object-invalid";
const capped = crdWith(object({ heat: { ...INTEGER, maximum: 900 }, glaze: STRING }));

test("names the object, the field and the value, and says what ratcheting allows", async () => {
  const objects = [kiln({ heat: 1200 }), kiln({ heat: 800 }, "small")];
  const result = await checkInline([kilnCrd()], [capped], { objects });
  expect(briefs(RULE, result)).toEqual(["error big spec.heat"]);
  expect(messagesOf(RULE, result)).toMatch(/spec\.heat must be less .* 900; it is 1200\. Ratcheting lets/);
  const older = await checkInline([kilnCrd()], [capped], { objects, kubeVersion: "1.29" });
  expect(messagesOf(RULE, older)).toContain("Every update will be refused");
});

test.each([
  ["a new required field", { ...SPEC, required: ["glaze"] }, ["error big spec.glaze"]],
  [
    "a required field with a default",
    object({ heat: INTEGER, glaze: { ...STRING, default: "ash" } }, { required: ["glaze"] }),
    [],
  ],
  ["a rule that fails", { ...SPEC, ...rules("self.heat < 900") }, ["error big spec"]],
  ["a rule that holds", { ...SPEC, ...rules("self.heat > 900") }, []],
  ["a rule on changes", { ...SPEC, ...rules("self.heat == oldSelf.heat") }, []],
])("%s", async (_, spec, expected) => {
  expect(briefs(RULE, await checkInline([kilnCrd()], [crdWith(spec)], { objects: [kiln({ heat: 1200 })] }))).toEqual(
    expected,
  );
});

test("checks a stored status, but not an example's", async () => {
  const withPhase = (phase: object) =>
    kilnCrd([
      version("v1", SPEC, {
        subresources: { status: {} },
        schema: { openAPIV3Schema: object({ spec: SPEC, status: object({ phase }) }) },
      }),
    ]);
  const [before, after] = [withPhase(STRING), withPhase({ ...STRING, enum: ["Hot"] })];
  const objects = [{ ...kiln({}), status: { phase: "Warm" } }];
  expect(briefs(RULE, await checkInline([before], [after], { objects }))).toEqual(["error big status.phase"]);
  expect(briefs(RULE, await checkInline([csv(objects), before], [csv(), after]))).toEqual([]);
});

test("skips an example that its own CRD refuses", async () => {
  const examples = [kiln({ heat: 1200, glaze: 7 }, "broken"), kiln({ heat: 1200 })];
  expect(briefs(RULE, await checkInline([csv(examples), kilnCrd()], [csv(), capped]))).toEqual([
    "warning big spec.heat",
  ]);
});

test("names the first objects and counts the rest", async () => {
  const objects = Array.from({ length: 50 }, (_, index) => kiln({ heat: 1200 }, `k${index}`));
  const result = await checkInline([kilnCrd()], [capped], { objects });
  expect(briefs(RULE, result)).toHaveLength(21);
  expect(messagesOf(RULE, result)).toContain(
    "50 objects fail the new schema. The 30 that are not named: spec.heat (30)",
  );
});

test.each([
  [
    "a rule that cannot be evaluated",
    crdWith({ ...SPEC, ...rules("self.heat.melts()") }),
    [kiln({ heat: 1 })],
    /the rule "self\.heat\.melts\(\)"/,
  ],
  [
    "a rule that an old fault keeps from running",
    crdWith({ ...SPEC, ...rules("self.heat < 9") }),
    [kiln({ heat: "12" })],
    /the rule "self\.heat < 9"/,
  ],
  ["no dump", capped, undefined, /your own objects of kilns.*--objects/],
  ["a dump without the kind", capped, [], /--objects holds none/],
])("does not pass silently on %s", async (_, after, objects, gap) => {
  expect(gapsOf(await checkInline([kilnCrd()], [after], { objects }))).toMatch(gap);
});
