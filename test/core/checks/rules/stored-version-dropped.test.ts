import { expect, test } from "vitest";
import { briefs, gapsOf, kilnCrd, SPEC, version } from "../kilns.js";
import { checkInline, findingsOf } from "../support.js";

const RULE = "stored-version-dropped";
const both = kilnCrd([version("v1", SPEC, { storage: false }), version("v2")]);
const onlyNew = kilnCrd([version("v2")]);

test("blocks when the storage version leaves, and offers the repair", async () => {
  expect(findingsOf(RULE, await checkInline([kilnCrd()], [onlyNew]))).toMatchObject([
    {
      severity: "error",
      remedy: expect.stringMatching(/--repair.*--convert/),
      repairCost: expect.stringContaining("v2"),
    },
  ]);
});

test("passes a stored version that stays, even unserved", async () => {
  const after = kilnCrd([version("v1", SPEC, { storage: false, served: false }), version("v2")]);
  expect(briefs(RULE, await checkInline([kilnCrd()], [after]))).toEqual([]);
});

test("takes the history from a dumped CRD, and never from a manifest's status", async () => {
  const withHistory = { ...both, status: { storedVersions: ["v1", "v2"] } };
  const unsure = await checkInline([withHistory], [onlyNew]);
  expect(briefs(RULE, unsure)).toEqual([]);
  expect(gapsOf(unsure)).toContain("whether an earlier release stored objects in v1");
  const sure = await checkInline([both], [onlyNew], { objects: [withHistory] });
  expect(briefs(RULE, sure)).toEqual(["error kilns.kilns.test spec.versions"]);
});
