import { expect, test } from "vitest";
import { briefs, csv, GROUP, kiln, kilnCrd, SPEC, version } from "../kilns.js";
import { checkInline } from "../support.js";

const RULE = "existing-object-unserved";
const before = kilnCrd([version("v1"), version("v1beta1", SPEC, { storage: false })]);
const old = kiln({}, "big", `${GROUP}/v1beta1`);

function writtenBy(...versions: string[]) {
  const managedFields = versions.map((name) => ({
    manager: name,
    apiVersion: `${GROUP}/${name}`,
    fieldsV1: { "f:spec": {} },
  }));
  return { ...kiln({}), metadata: { name: "big", uid: "u1", managedFields } };
}

test.each([
  ["a manifest in the old version", old, ["error big apiVersion"]],
  ["a manifest in the new version", kiln({}), []],
  ["a dumped object that is written in the old version", writtenBy("v1beta1"), ["error big apiVersion"]],
  ["one that is written in both", writtenBy("v1beta1", "v1"), ["warning big apiVersion"]],
  ["one that was only dumped in the old version", { ...writtenBy("v1"), apiVersion: old.apiVersion }, []],
])("%s", async (_, existing, expected) => {
  expect(briefs(RULE, await checkInline([before], [kilnCrd()], { objects: [existing] }))).toEqual(expected);
});

test("warns of an example whose version stays in the CRD unserved", async () => {
  const after = kilnCrd([version("v1"), version("v1beta1", SPEC, { storage: false, served: false })]);
  expect(briefs(RULE, await checkInline([csv([old]), before], [csv(), after]))).toEqual(["warning big apiVersion"]);
});
