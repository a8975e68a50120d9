import { departuresOf } from "../../model/departures.js";
import type { Rule } from "../rule.js";

export const objectKept: Rule = {
  name: "object-kept",
  summary: "An object that left the release, and that pawl does not delete",
  *check({ release, facts }) {
    for (const departure of departuresOf(release, facts)) {
      if (departure.fate !== "keep" && departure.fate !== "forget") continue;
      yield {
        severity: "info",
        object: departure.entry.ref,
        message: `left the release and is kept: ${departure.why}`,
        remedy: "Delete it yourself once nothing needs it.",
      };
    }
  },
};
