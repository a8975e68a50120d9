import { expect, test } from "vitest";
import { actionFor, releaseState } from "../../../src/core/release/release-state.js";

const historyOf = (text: string): any[] =>
  text.split(", ").flatMap((each) => (each ? { operation: each.split(" ")[0], state: each.split(" ")[1] } : []));

test.each([
  ["", false, "absent", "install"],
  ["install failed", false, "absent", "install"],
  ["install succeeded, uninstall interrupted", true, "absent", "install"],
  ["install interrupted", true, "unfinished", "resume"],
  ["install succeeded, upgrade failed", true, "unfinished", "resume"],
  ["install succeeded", true, "deployed", "correct-drift"],
  ["install succeeded, upgrade failed, rollback succeeded", true, "deployed", "correct-drift"],
  ["install succeeded", false, "outdated", "upgrade"],
  ["install succeeded, rollback failed", true, "outdated", "upgrade"],
  // An adoption's first revision is an upgrade, and what it took over still runs.
  ["upgrade failed", false, "outdated", "upgrade"],
])("after %j, with the same source: %s, a release is %s", (history, isSameSource, state, action) => {
  const found = releaseState(historyOf(history), isSameSource);
  expect([found, actionFor(found)]).toEqual([state, action]);
});
