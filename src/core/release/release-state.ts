import type { RevisionSummary } from "./events.js";

/** How a release stands towards a source. */
export type ReleaseState =
  /** It was never installed, was uninstalled, or has only installs that did not succeed. */
  | "absent"
  /** Its latest revision is of this source, and succeeded. */
  | "deployed"
  /** Its latest revision is an install or an upgrade of this source that did not finish. */
  | "unfinished"
  | "outdated";

export type ReleaseAction = "install" | "upgrade" | "resume" | "correct-drift";

/** `isSameSource` tells whether the latest revision was made from the source, with the same values. */
export function releaseState(
  revisions: readonly Pick<RevisionSummary, "operation" | "state">[],
  isSameSource: boolean,
): ReleaseState {
  const latest = revisions.at(-1);
  if (!latest || latest.operation === "uninstall") return "absent";
  if (isSameSource && latest.state === "succeeded") return "deployed";
  if (isSameSource && latest.operation !== "rollback") return "unfinished";
  return revisions.some(({ state, operation }) => state === "succeeded" || operation === "upgrade")
    ? "outdated"
    : "absent";
}

export function actionFor(state: ReleaseState): ReleaseAction {
  return ({ absent: "install", deployed: "correct-drift", unfinished: "resume", outdated: "upgrade" } as const)[state];
}
