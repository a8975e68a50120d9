import { surveysOf } from "../existing/survey.js";
import type { Rule } from "../rule.js";

export const existingObjectUnserved: Rule = {
  name: "existing-object-unserved",
  summary: "An existing custom resource that is written in a version which will no longer be served",
  async *check(upgrade) {
    for (const { change, unserved } of await surveysOf(upgrade)) {
      yield* unserved.findings(change.manifest, {
        are: "are written in a version that will no longer be served",
        remedy: "Move their manifests, and the clients that write them, to a served version.",
      });
    }
  },
};
