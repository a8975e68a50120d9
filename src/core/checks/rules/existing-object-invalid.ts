import { listed } from "../../primitives/index.js";
import { isOffline } from "../../release/facts.js";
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
    const { facts } = upgrade;
    const { areComplete } = facts.existing;
    // A dump without a kind may have been made without asking for it.
    const unseen = surveys.filter(({ objects }) => !areComplete || (isOffline(facts) && objects === 0));
    if (unseen.length === 0) return;
    yield {
      what: `your own objects of ${listed(unseen.map(({ change }) => change.after.name))}`,
      why: areComplete ? "--objects holds none" : "pass them with --objects, or check against the cluster",
    };
  },
};
