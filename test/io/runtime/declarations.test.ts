import { expect, test } from "vitest";
import * as library from "../../../src/io/runtime/index.js";
import { optionsFrom } from "../../../src/io/runtime/run.js";

const { allow, controller, kinds, ownedBy, permissionsOf, rbacObjects, withCondition } = library;

const PERMISSIONS = {
  watched: [allow(["get"], "", "watched")],
  home: [allow(["get"], "", "home")],
  cluster: [allow(["get"], "", "cluster")],
};

test.each<[library.Placement["watch"], string[]]>([
  [undefined, ["Role own/op: watched home", "ClusterRole /op-own: cluster"]],
  ["all", ["Role own/op: home", "ClusterRole /op-own: watched cluster"]],
  [
    ["a", "own", "a"],
    ["Role own/op: watched home", "Role a/op-own: watched", "ClusterRole /op-own: cluster"],
  ],
])("roles for serving %j", (watch, expected) => {
  const roles = rbacObjects("op", PERMISSIONS, { namespace: "own", watch }).filter(({ rules }) => rules);
  const summary = ({ kind, metadata, rules }: any) =>
    `${kind} ${metadata.namespace ?? ""}/${metadata.name}: ${rules.map((rule: any) => rule.resources).join(" ")}`;
  expect(roles.map(summary)).toEqual(expected);
});

test("the election adds rules for its own Lease only, and none when it is off", () => {
  const operator = { name: "op", permissions: {}, tasks: [] };
  expect(permissionsOf({ ...operator, election: { leaseName: "lock" } }).home).toMatchObject([
    { verbs: ["create"] },
    { verbs: ["get", "update"], resourceNames: ["lock"] },
  ]);
  expect(permissionsOf({ ...operator, election: false })).toEqual({});
});

test("a condition keeps its place, and its time until its status changes", () => {
  const ready = { type: "Ready", status: "False", reason: "A" } as const;
  const first = withCondition(withCondition([], ready, new Date(0)), { ...ready, type: "Other" }, new Date(0));
  const reworded = withCondition(first, { ...ready, reason: "B", message: "x".repeat(40_000) }, new Date(5000));
  expect(reworded).toMatchObject([{ reason: "B", lastTransitionTime: "1970-01-01T00:00:00Z" }, { type: "Other" }]);
  expect(reworded[0]!.message).toHaveLength(32_768);
  const changed = withCondition(reworded, { ...ready, status: "True" }, new Date(9500));
  expect(changed[0]).toMatchObject({ message: "", lastTransitionTime: "1970-01-01T00:00:09Z" });
});

test.each([
  [undefined, undefined],
  ["", "all"],
  ["a, b,", ["a", "b"]],
])("WATCH_NAMESPACE=%j serves %j", (WATCH_NAMESPACE, watch) => {
  expect(optionsFrom({ WATCH_NAMESPACE }).watch).toEqual(watch);
});

test("bad declarations are refused at once", () => {
  const object = { ...kinds.CONFIG_MAP, metadata: { name: "a" } };
  expect(() => optionsFrom({ HEALTH_PORT: "70000" })).toThrow('HEALTH_PORT is "70000", which is not a port number');
  expect(() => ownedBy(object, object)).toThrow("ConfigMap a has no uid");
  expect(() => controller({ resource: kinds.POD, reconcile: async () => {}, concurrency: 0 })).toThrow("concurrency");
});
