import { keyOf } from "../../model/object.js";
import { belongsTo, releaseOf } from "../../model/ownership.js";
import { placeOf, type Rule } from "../rule.js";

export const ownedElsewhere: Rule = {
  name: "owned-elsewhere",
  summary: "An object or a field that belongs to another release or installer",
  *check({ release, facts, options }) {
    const severity = options.installs && !options.adopt ? "error" : "info";
    for (const manifest of release.manifests) {
      const key = keyOf(manifest.object);
      const live = facts.live.get(key);
      if (!live) continue;
      if (!belongsTo(live, facts.id) && !facts.shared.has(key)) {
        const owner = releaseOf(live);
        yield {
          severity,
          ...placeOf(manifest),
          message: owner
            ? `belongs to the release ${owner.name} in ${owner.namespace}`
            : "exists, and pawl did not install it",
          remedy: "Pass --adopt to take it over.",
        };
        continue;
      }
      for (const { path, manager, resolution } of facts.dryRuns.get(manifest)?.conflicts ?? []) {
        if (resolution !== "block") continue;
        yield {
          severity,
          ...placeOf(manifest, path),
          message: `the installer "${manager}" manages this field, at another value`,
          remedy: "Stop that installer from managing it, and pass --adopt.",
        };
      }
    }
  },
};
