import { departuresOf } from "../../model/departures.js";
import { keyOf } from "../../model/object.js";
import type { Rule } from "../rule.js";

export const objectKept: Rule = {
  name: "object-kept",
  summary: "An object that left the release, and that pawl does not delete",
  *check({ release, facts }, earlier) {
    const reported = new Set(earlier.filter(({ rule }) => rule === "crd-removed").map(({ object }) => keyOf(object)));
    for (const departure of departuresOf(release, facts)) {
      if (departure.fate !== "keep" && departure.fate !== "forget") continue;
      if (reported.has(keyOf(departure.live))) continue;
      yield {
        severity: "info",
        object: departure.entry.ref,
        message: `left the release and is kept: ${departure.why}`,
        remedy: "Delete it yourself once nothing needs it.",
      };
    }
  },
};
