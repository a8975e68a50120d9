import { expect, test } from "vitest";
import { briefs, kilnCrd, plain, SETTINGS } from "../kilns.js";
import { checkInline } from "../support.js";

const RULE = "object-kept";

test("notes what leaves the release and is not deleted", async () => {
  const kept = { ...SETTINGS, metadata: { name: "kept", annotations: { "helm.sh/resource-policy": "keep" } } };
  const before = [SETTINGS, kept, plain("v1", "PersistentVolumeClaim", {}, "ash"), plain("v1", "Service"), kilnCrd()];
  expect(briefs(RULE, await checkInline(before, [SETTINGS])).sort()).toEqual(["info ash", "info kept"]);
});
