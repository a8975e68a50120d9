import { hookOf } from "../k8s/hooks.js";
import { keyOf } from "../k8s/object.js";
import { isWorkload } from "../k8s/workload.js";
import type { NotChecked } from "../release/finding.js";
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
