import { expect, test } from "vitest";
import { keyOf, refOf, withMetadata } from "../../../../src/core/k8s/object.js";
import { withReleaseLabels } from "../../../../src/core/release/ownership/labels.js";
import { inventoryOf } from "../../../../src/engine/observe/labelled-objects.js";
import { hasStatus } from "../../../../src/io/kube/api-error.js";
import { openProxied } from "../../../io/kube/fixtures.js";
import { briefs, gapsOf, kilnCrd, messagesOf, plain, SETTINGS } from "../kilns.js";
import { assessInstall, binding, granted, namespaceUser, operator, READ, role, rule } from "../running.js";
import { newScene } from "../scene.js";
import { findingsOf } from "../support.js";

const RULE = "installer-forbidden";
const ordinary = [
  ...granted(rule("", "configmaps", READ), rule("coordination.k8s.io", "leases", READ)),
  SETTINGS,
  operator(),
];

test("a namespace's admin may install what stays in the namespace, and no CRD", async () => {
  const scene = await newScene();
  const admin = await namespaceUser(scene, "admin");
  expect((await assessInstall(scene, ordinary, {}, admin)).verdict).toBe("pass");
  const { findings } = await assessInstall(scene, [...ordinary, kilnCrd(undefined, {}, scene.group)], {}, admin);
  expect(findings.filter(({ severity }) => severity === "error")).toMatchObject([
    { rule: RULE, message: expect.stringContaining("customresourcedefinitions.apiextensions.k8s.io cluster-wide") },
  ]);
});

test("escalation is checked as the server validates it", async () => {
  const scene = await newScene();
  const admin = await namespaceUser(scene, "admin");
  const cases = [
    [role([rule("apps", "deployments", READ)]), false],
    [role([rule("", "secrets", ["get"], { resourceNames: ["one"] })]), false],
    [role([rule("apps", "deployments")]), true],
    [role([rule("", "nodes", ["get"])]), true],
    [role([rule("", "resourcequotas", ["update"])]), true],
    [binding("cluster-admin", "ClusterRole"), true],
  ] as const;
  for (const [object, escalates] of cases) {
    const placed = withMetadata(object, { namespace: scene.namespace });
    const isRefused = await admin.create(placed, { dryRun: true }).then(
      () => false,
      (error) => hasStatus(error, 403),
    );
    const isFound = messagesOf(RULE, await assessInstall(scene, [object], {}, admin)).includes("only what you hold");
    expect([isRefused, isFound]).toEqual([escalates, escalates]);
  }
});

test("`escalate` does not cover the binding, which no dry run can check before its role exists", async () => {
  const scene = await newScene();
  const rights = [rule("", "*"), rule("coordination.k8s.io", "leases")];
  const user = await scene.userWith([
    ...rights,
    rule("rbac.authorization.k8s.io", "*", ["get", "create", "patch", "escalate"]),
  ]);
  const result = await assessInstall(scene, granted(rule("batch", "jobs", ["create"])), {}, user);
  expect(findingsOf(RULE, result)).toMatchObject([
    { object: { kind: "RoleBinding" }, remedy: expect.stringContaining('verbs: ["bind"]') },
  ]);
});

test("the ledger, the lock and pruning need rights that no dry run shows", async () => {
  const scene = await newScene();
  const id = { name: "kiln", namespace: scene.namespace };
  const [left] = await scene.install([withReleaseLabels(plain("v1", "ConfigMap", {}, "left"), id)]);
  const inventory = new Map([[keyOf(left!), { ref: refOf(left!) }]]);
  const user = await scene.userWith([
    rule("", "namespaces", READ),
    rule("", "configmaps", [...READ, "create", "patch"]),
  ]);
  const result = await assessInstall(scene, [SETTINGS], { inventory }, user);
  expect(findingsOf(RULE, result).map(({ object }) => `${object.kind}/${object.name}`)).toEqual([
    "ConfigMap/left",
    "Secret/pawl.kiln",
    "Lease/pawl.kiln",
  ]);
  expect(briefs(RULE, await scene.check([SETTINGS], {}, user))).toEqual([]);
});

test("a reader's check is not blocked, but a reader's plan is", async () => {
  const scene = await newScene();
  const reader = await namespaceUser(scene, "view");
  const result = await scene.check(ordinary, {}, reader);
  expect(result.verdict).toBe("pass");
  expect(gapsOf(result)).toContain("you may make none of them");
  expect(briefs(RULE, await assessInstall(scene, ordinary, {}, reader))).toContain("error kiln");
});

test("no rule asks the server anything about an unchanged release", async () => {
  const { namespace, install } = await newScene();
  const release = [
    ...ordinary.slice(0, -1),
    operator({ args: ["--leader-elect"], readinessProbe: { tcpSocket: { port: 80 } } }),
  ];
  const installed = await install(
    release.map((object) => withReleaseLabels(object, { name: "kiln", namespace })),
    "pawl",
  );
  const { proxy, cluster } = await openProxied();
  expect(
    (await assessInstall({ cluster, namespace }, release, { inventory: inventoryOf(installed) })).findings,
  ).toEqual([]);
  const others = proxy.requests.filter(
    ({ path }) => !new RegExp(`^/(apis?|version)$|/(kiln|${namespace})$`).test(path),
  );
  expect(others.map(({ path }) => path)).toEqual([]);
});
