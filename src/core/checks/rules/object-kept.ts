import { keyOf } from "../../k8s/object.js";
import { DATA_AT_STAKE } from "../../release/effects/findings.js";
import { pruneCandidatesOf } from "../../release/prune-candidates.js";
import { placeOf, type Rule } from "../rule.js";

export const objectKept: Rule = {
  name: "object-kept",
  summary: "An object that left the release, and that pawl does not delete",
  *check({ release, facts }, earlier) {
    const reported = new Set(
      earlier.filter(({ rule }) => rule === "crd-removed" || rule === DATA_AT_STAKE).map(({ object }) => keyOf(object)),
    );
    for (const candidate of pruneCandidatesOf(release, facts)) {
      if (candidate.fate !== "keep" && candidate.fate !== "forget") continue;
      if (reported.has(keyOf(candidate.live))) continue;
      yield {
        severity: "info",
        object: candidate.entry.ref,
        message: `left the release and is kept: ${candidate.why}`,
        remedy: "Delete it yourself once nothing needs it.",
      };
    }
    for (const deletion of release.payload?.deletions ?? []) {
      const key = keyOf(deletion.object);
      if (!facts.live.has(key) || facts.inventory.has(key)) continue;
      yield {
        severity: "info",
        ...placeOf(deletion),
        message: "is marked for deletion and is kept: this release did not make it",
        remedy: "Delete it yourself once nothing needs it.",
      };
    }
  },
};
