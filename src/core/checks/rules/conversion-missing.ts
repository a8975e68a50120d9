import { storageVersionOf } from "../../k8s/crd.js";
import { listed } from "../../primitives/index.js";
import { surveysOf } from "../existing/survey.js";
import { placeOf, type Rule } from "../rule.js";

export const conversionMissing: Rule = {
  name: "conversion-missing",
  summary: "A served version has fields in use that the storage version cannot hold, and nothing converts",
  async *check(upgrade) {
    for (const { change, unstorable } of await surveysOf(upgrade)) {
      if (unstorable.size === 0) continue;
      yield {
        severity: "warning",
        ...placeOf(change.manifest, ["spec", "versions"]),
        message:
          `stores objects as ${storageVersionOf(change.after)} with no conversion webhook, so a write in another ` +
          `version will succeed and silently lose ${listed([...unstorable], 5)}`,
        remedy: "Give the CRD a conversion webhook, or keep these fields in the storage version's schema.",
      };
    }
  },
};
