import type { NotChecked } from "../model/finding.js";
import { hookOf } from "../model/hooks.js";
import { keyOf } from "../model/object.js";
import { isWorkload } from "../model/workload.js";
import type { Upgrade } from "./rule.js";

/** The failures that live in an operator's code, where new code would run. */
export function undecidable({ release, facts }: Upgrade): NotChecked[] {
  const runsNewCode = release.manifests.some(
    ({ object }) => isWorkload(object) && !hookOf(object) && !facts.upToDate.has(keyOf(object)),
  );
  if (!runsNewCode) return [];
  const what =
    "whether the new code restarts or breaks what it manages, migrates its data safely, honours old finalizers, " +
    "fits its memory limit, or needs an intermediate version";
  return [{ what, why: "no manifest shows that; read the release notes" }];
}
