import { expect, test } from "vitest";
import { keyOf } from "../../../../src/core/k8s/object.js";
import { rotatedKeys, withKeysKept } from "../../../../src/core/release/values/rotation.js";
import { object, webhook } from "../apply/objects.js";

const origin = { file: "a.yaml", line: 1 };
const holding = (value: string, kind = "Secret") => ({
  object: object("v1", kind, "login", { data: { key: value } }),
  origin,
});

test.for([
  ["the next revision takes over the cluster's value", ["a"], "b", "b", true],
  ["the next revision states a third value", ["a"], "b", "c", true],
  ["the next revision takes an edit back", ["a"], "b", "a", false],
  ["only the source changes", ["a"], "a", "b", false],
  ["a failed revision did not get to write its own", ["a", "b"], "a", "c", false],
  ["it was left empty for others to fill", [""], "b", "", false],
] as const)("whether a key was rotated, if %s", ([, applied, liveValue, next, isRotated]) => {
  const live = holding(liveValue).object;
  const renderings = applied.map((value) => [holding(value)]);
  expect(rotatedKeys(renderings, [holding(next)], new Map([[keyOf(live), live]]))).toHaveLength(Number(isRotated));
});

test("a CA that stays in its Secret stays in the webhooks that trusted the old one", () => {
  const manifest = holding("old");
  const hooks = ["old", "other"].map((caBundle) => ({ object: webhook(caBundle, "shop", { caBundle }), origin }));
  const release = { kind: "helm" as const, version: "1", manifests: [manifest, ...hooks], notes: [] };
  const { manifests } = withKeysKept(release, [{ manifest, key: "key", value: "old", kept: "new" }], "info", "");
  expect(manifests.slice(1).map(({ object }: any) => object.webhooks[0].clientConfig.caBundle)).toEqual([
    "new",
    "other",
  ]);
});
