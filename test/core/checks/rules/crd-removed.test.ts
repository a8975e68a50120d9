import { expect, test } from "vitest";
import { briefs, csv, kiln, kilnCrd, messagesOf, plain, SETTINGS } from "../kilns.js";
import { checkInline } from "../support.js";

const RULE = "crd-removed";

test("warns with the count of objects and what they own", async () => {
  const owner = { ...kiln({}), metadata: { name: "big", uid: "u1" } };
  const ownerReferences = [{ apiVersion: owner.apiVersion, kind: "Kiln", name: "big", uid: "u1" }];
  const claim = { ...plain("v1", "PersistentVolumeClaim"), metadata: { name: "ash", ownerReferences } };
  const result = await checkInline([kilnCrd(), SETTINGS], [SETTINGS], { objects: [owner, kiln({}, "small"), claim] });
  expect(briefs(RULE, result)).toEqual(["warning kilns.kilns.test"]);
  expect(messagesOf(RULE, result)).toMatch(/2 objects.*own 1 PersistentVolumeClaim/);
});

test("counts no example as an object", async () => {
  expect(messagesOf(RULE, await checkInline([csv([kiln({})]), kilnCrd()], [csv()]))).toContain("not known offline");
});

test("is silent for a CRD that stays", async () => {
  expect(briefs(RULE, await checkInline([kilnCrd(), SETTINGS], [kilnCrd()]))).toEqual([]);
});
