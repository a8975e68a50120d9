import { expect, test } from "vitest";
import { object, STRING } from "../../schema/schemas.js";
import { briefs, crdWith, csv, gapsOf, kilnCrd } from "../kilns.js";
import { granted, image, OWN_KINDS, operator, rule } from "../running.js";
import { checkInline, sourceOf } from "../support.js";

const RULE = "image-version-skew";
const SKEW = ["warning kiln spec.template.spec.containers[0].image"];
const at = (tag: string, crd = kilnCrd(), rules = [OWN_KINDS]) => [crd, ...granted(...rules), operator(image(tag))];

test.each([
  ["2.10.0", "2.19.1", SKEW],
  ["v0.4.2", "v0.7.0-ubi", SKEW],
  ["1.9", "2.4", SKEW],
  ["2.19.1", "2.10.0", SKEW],
  ["2.10.0", "2.12.9", []],
  ["2.10.0", "2.10.40", []],
  ["0.19.0", "1.0.0", []],
])("%s to %s", async (from, to, expected) => {
  expect(briefs(RULE, await checkInline(at(from), at(to)))).toEqual(expected);
});

test.each([
  ["a CRD", at("2.19.1", crdWith(object({ more: STRING })))],
  ["a permission", at("2.19.1", kilnCrd(), [OWN_KINDS, rule("batch", "jobs", ["get"])])],
])("is no skew if %s changes too", async (_, to) => {
  expect(briefs(RULE, await checkInline(at("2.10.0"), to))).toEqual([]);
});

test("a release without CRDs holds no operator", async () => {
  expect(briefs(RULE, await checkInline([operator(image("1.0"))], [operator(image("1.9"))]))).toEqual([]);
});

test("a sidecar may jump", async () => {
  const release = (tag: string) => {
    const containers = [
      { name: "manager", ...image("1.0") },
      { name: "proxy", image: `registry.test/kube-rbac-proxy:${tag}` },
    ];
    return [kilnCrd(), operator({}, { containers })];
  };
  expect(briefs(RULE, await checkInline(release("v0.8.0"), release("v0.15.0")))).toEqual([]);
});

test("a bundle or a reference of the image's version vouches for it", async () => {
  const bundle = (version: string, tag: string) => [kilnCrd(), csv([], { version }, operator(image(tag)))];
  expect(briefs(RULE, await checkInline(bundle("1.0.0", "1.0.0"), bundle("1.5.0", "1.5.0")))).toEqual([]);
  expect(briefs(RULE, await checkInline(bundle("1.0.0", "1.0.0"), bundle("1.0.0", "1.5.0")))).toEqual(SKEW);
  expect(briefs(RULE, await checkInline(at("1.0"), at("1.5"), { reference: await sourceOf(at("1.5")) }))).toEqual([]);
});

test("a tag without a version is not checked", async () => {
  expect(gapsOf(await checkInline(at("2.10.0"), at("devel")))).toContain(
    "registry.test/kiln:devel has no version in its tag",
  );
});
