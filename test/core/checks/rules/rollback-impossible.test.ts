import { expect, test } from "vitest";
import { INTEGER, object } from "../../schema/schemas.js";
import { briefs, crdWith, kiln, kilnCrd, plain, SPEC, version } from "../kilns.js";
import { checkInline } from "../support.js";

const RULE = "rollback-impossible";
const claim = (storage: string) =>
  plain("v1", "PersistentVolumeClaim", { spec: { resources: { requests: { storage } } } });
const served = (name: string) => version(name, SPEC, { storage: false });
const budget = (apiVersion: string) => plain(apiVersion, "PodDisruptionBudget");

test.each([
  [
    "storage moves to a new version",
    kilnCrd(),
    kilnCrd([served("v1"), version("v2")]),
    ["warning kilns.kilns.test spec.versions"],
  ],
  [
    "storage moves to a known version",
    kilnCrd([version("v1"), served("v2")]),
    kilnCrd([served("v1"), version("v2")]),
    [],
  ],
  ["a version is only added", kilnCrd(), kilnCrd([version("v1"), served("v2")]), []],
  ["a claim grows", claim("1Gi"), claim("2Gi"), ["warning kiln spec.resources.requests.storage"]],
  ["the old API is gone", budget("policy/v1beta1"), budget("policy/v1"), ["warning kiln apiVersion"]],
])("%s", async (_, before, after, expected) => {
  expect(briefs(RULE, await checkInline([before], [after]))).toEqual(expected);
});

test("warns when a new default would fail the old schema", async () => {
  const [before, after] = [{ maximum: 5 }, { default: 9 }].map((more) =>
    crdWith(object({ heat: { ...INTEGER, ...more } })),
  );
  expect(briefs(RULE, await checkInline([before], [after], { objects: [kiln({})] }))).toEqual([
    "warning big spec.heat",
  ]);
});
