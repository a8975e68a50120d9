import { expect, test } from "vitest";
import { withAnnotations } from "../../../src/apps/controllers/options.js";
import { ADOPT, advice, allow, CONVERT } from "../../../src/core/primitives/advice.js";
import { InputError } from "../../../src/core/primitives/errors.js";
import { remedyOf } from "../../../src/core/release/finding.js";

test.each([
  [ADOPT, "--adopt", `the Subscription's annotation pawl.dev/adopt: "true"`],
  [CONVERT, "--convert", "the Subscription's annotation pawl.dev/convert"],
  [allow("a:b/c"), "--allow a:b/c", `the Subscription's annotation pawl.dev/allow: "a:b/c"`],
])("%j is a flag in a remedy or an error, and an annotation in a status", (option, flag, annotation) => {
  const parts = advice`Use ${option}.`;
  const [{ remedy, remedyParts }, error] = [remedyOf(parts), new InputError(parts)];
  expect([remedy, error.message]).toEqual([`Use ${flag}.`, `Use ${flag}.`]);
  for (const each of [remedyParts!, error.parts])
    expect(withAnnotations(each, "Subscription")).toBe(`Use ${annotation}.`);
});

test("a user's text that looks like a flag stays as it is", () => {
  expect(withAnnotations(advice`Remove the argument ${"--adopt"}.`, "Subscription")).toBe(
    "Remove the argument --adopt.",
  );
  expect(remedyOf("Keep it.")).toEqual({ remedy: "Keep it." });
});
