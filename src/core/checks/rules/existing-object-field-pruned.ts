import { surveysOf } from "../existing/survey.js";
import type { Rule } from "../rule.js";

export const existingObjectFieldPruned: Rule = {
  name: "existing-object-field-pruned",
  summary: "A field of an existing custom resource that would be silently lost",
  async *check(upgrade) {
    for (const { change, pruned } of await surveysOf(upgrade)) {
      yield* pruned.findings(change.manifest, {
        are: "will lose fields",
        remedy: "Save the objects, and find what replaces these fields in the new version.",
      });
    }
  },
};
