import { listed } from "../../model/wording.js";
import { surveysOf } from "../existing/survey.js";
import type { Rule } from "../rule.js";

export const existingObjectInvalid: Rule = {
  name: "existing-object-invalid",
  summary: "An existing custom resource that fails the new schema",
  async *check(upgrade) {
    const surveys = await surveysOf(upgrade);
    for (const { change, invalid, notChecked } of surveys) {
      yield* invalid.findings(change.manifest, {
        are: "fail the new schema",
        remedy: "Correct those that are named, and check again to see the next.",
      });
      yield* notChecked;
    }
    if (surveys.length > 0 && !upgrade.facts.existing.areComplete) {
      yield {
        what: `your own objects of ${listed(surveys.map(({ change }) => change.after.name))}`,
        why: "only the old release's examples, if it has any, stood in for them; pass --objects, or check against the cluster",
      };
    }
  },
};
