import { expect, test } from "vitest";
import { INTEGER, object } from "../../schema/schemas.js";
import { briefs, csv, kiln, kilnCrd, messagesOf, SPEC, version } from "../kilns.js";
import { checkInline } from "../support.js";

const RULE = "conversion-missing";
const versions = [version("v1", SPEC, { storage: false }), version("v2", object({ heat: INTEGER }))];
const objects = [kiln({ heat: 1, glaze: "ash" })];

test("warns when the new storage version cannot hold a field in use, and blocks on the object", async () => {
  const result = await checkInline([kilnCrd()], [kilnCrd(versions)], { objects });
  expect(messagesOf(RULE, result)).toMatch(/stores objects as v2.*lose spec\.glaze/);
  expect(briefs("existing-object-field-pruned", result)).toEqual(["error big spec.glaze"]);
});

test("blames only the CRD for an example, which the server accepts", async () => {
  const result = await checkInline([csv(objects), kilnCrd()], [csv(), kilnCrd(versions)]);
  expect(briefs(RULE, result)).toEqual(["warning kilns.kilns.test spec.versions"]);
  expect(briefs("existing-object-field-pruned", result)).toEqual([]);
});

test.each([
  ["a webhook converts", { conversion: { strategy: "Webhook" } }, objects],
  ["no object uses the field", {}, [kiln({ heat: 1 })]],
])("is silent when %s", async (_, spec, existing) => {
  expect(briefs(RULE, await checkInline([kilnCrd()], [kilnCrd(versions, spec)], { objects: existing }))).toEqual([]);
});
