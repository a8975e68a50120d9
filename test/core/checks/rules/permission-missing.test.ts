import { load } from "js-yaml";
import { describe, expect, onTestFinished, test } from "vitest";
import type { JsonObject } from "../../../../src/core/primitives/json.js";
import { scratch } from "../../../io/kube/fixtures.js";
import { filesOf, TestRegistry } from "../../../support/registry.js";
import { briefs, csv, GROUP, gapsOf, kilnCrd, messagesOf } from "../kilns.js";
import {
  ACCOUNT,
  binding,
  granted,
  grantedEverywhere,
  image,
  NEWER,
  OWN_KINDS,
  operator,
  READ,
  rule,
} from "../running.js";
import { checkInline, findingsOf, sourceOf } from "../support.js";

const RULE = "permission-missing";
const JOBS = rule("batch", "jobs", ["get", "create"]);
const old = [kilnCrd(), ...granted(OWN_KINDS), operator()];
const watching = (value: string): JsonObject => ({ ...NEWER, env: [{ name: "WATCH_NAMESPACE", value }] });

describe("an image's files", () => {
  const directory = "test/fixtures/operators/ansible";
  const imageFiles = [{ image: "registry.test/kiln", directory }];
  const base = [rule("awx.ansible.com", "*"), rule("", "*"), rule("apps", "deployments")];
  const check = (to: JsonObject[]) => checkInline([operator()], to, { imageFiles });

  test("a sure need is an error at its task, and one that the defaults avoid a note", async () => {
    const [jobs, ingresses, ...others] = findingsOf(RULE, await check([...granted(...base), operator(NEWER)]));
    expect(jobs).toMatchObject({
      severity: "error",
      origin: { file: `${directory}/roles/app/tasks/migrate.yml`, line: 2 },
    });
    expect(jobs?.message).toContain("jobs in batch");
    expect(ingresses).toMatchObject({ severity: "info", message: expect.stringContaining("ingresses") });
    expect(others).toEqual([]);
  });

  test("the remedies' rules are enough", async () => {
    const findings = findingsOf(RULE, await check([...granted(...base), operator(NEWER)]));
    const rules = findings.flatMap(({ remedy }) => load(remedy.slice(remedy.indexOf("\n"))) as JsonObject[]);
    expect(rules.map(({ resources }) => resources)).toEqual([["jobs"], ["ingresses"]]);
    expect(findingsOf(RULE, await check([...granted(...base, ...rules), operator(NEWER)]))).toEqual([]);
  });

  test.each([
    ["its own namespace", "default", undefined],
    ["another namespace", "default,shop", "namespace shop"],
    ["every namespace", "", "awxes in awx.ansible.com (cluster-wide)"],
  ])("a Role, for an operator that watches %s", async (_, value, expected) => {
    const messages = messagesOf(RULE, await check([...granted(rule("*", "*")), operator(watching(value))]));
    expect(messages).toEqual(expected ? expect.stringContaining(expected) : "");
  });

  test.each([
    [{ image: "registry.test/oven", directory }, "the release does not run this image"],
    [{ image: "registry.test/kiln:9", directory }, "It runs registry.test/kiln:1.1.0"],
    [{ image: "registry.test/kiln", directory: "test/absent" }, "is not a folder"],
    [{ image: "registry.test/kiln", directory: scratch }, "watches.yaml"],
  ])("a mistake in the flag is bad input: %#", async (files, message) => {
    const folder = typeof files.directory === "string" ? files.directory : files.directory()();
    const checking = checkInline(old, [operator(NEWER)], { imageFiles: [{ ...files, directory: folder }] });
    await expect(checking).rejects.toMatchObject({ exitStatus: 2, message: expect.stringContaining(message) });
  });

  test("they are read from a registry only with leave", async () => {
    const registry = await TestRegistry.start();
    onTestFinished(() => registry.stop());
    const pushed = await registry.push("kiln:2", { layers: [filesOf(directory, "opt/ansible/")] });
    const to = [kilnCrd(), ...granted(OWN_KINDS, ...base), operator({ image: pushed.image })];
    const env = { PAWL_CACHE_DIR: scratch()() };
    expect(gapsOf(await checkInline([kilnCrd()], to, { env }))).toContain(`the code in ${pushed.image} needs`);
    expect(registry.requests).toEqual([]);
    expect(messagesOf(RULE, await checkInline([kilnCrd()], to, { env, pullImages: true }))).toContain("jobs in batch");
  });
});

describe("a reference", () => {
  const check = async (reference: JsonObject[], to = [kilnCrd(), ...granted(OWN_KINDS), operator(NEWER)]) =>
    checkInline(old, to, { reference: await sourceOf([kilnCrd(), ...reference]) });

  test.each([
    ["a built-in resource", JOBS, ["error kiln"]],
    ["an add-on's", rule("traefik.io", "routes"), ["warning kiln"]],
    ["a wildcard", rule("apps", "*"), ["warning kiln"]],
    ["a wildcard for the operator's own kinds", rule(GROUP, "*"), []],
  ])("that grants %s", async (_, more, expected) => {
    expect(briefs(RULE, await check([...granted(OWN_KINDS, more), operator(NEWER)]))).toEqual(expected);
  });

  test("of another version only warns", async () => {
    expect(briefs(RULE, await check([...granted(JOBS), operator(image("1.7.0"))]))).toEqual(["warning kiln"]);
  });

  test("is matched across a new name, namespace and registry", async () => {
    const upstream = [
      ...granted(OWN_KINDS, JOBS),
      { ...operator({ image: "upstream.test/a/kiln:1.1.0" }), metadata: { name: "manager" } },
    ];
    const moved = upstream.map((object) => ({ ...object, metadata: { ...object.metadata, namespace: "system" } }));
    expect(messagesOf(RULE, await check(moved))).toMatch(
      /^[^\n]*get, create jobs in batch \(namespace default\)[^\n]*$/,
    );
  });

  test.each([
    [NEWER, ["error kiln"]],
    [watching("default"), []],
  ])("that grants cluster-wide is met by a Role only for a confined operator: %#", async (container, expected) => {
    const result = await check([...grantedEverywhere(JOBS), operator(NEWER)], [...granted(JOBS), operator(container)]);
    expect(briefs(RULE, result)).toEqual(expected);
  });

  test("without the workload is not checked", async () => {
    expect(gapsOf(await check([]))).toContain("deployment/kiln against the reference");
  });
});

describe("leader election", () => {
  const electing = operator({ ...NEWER, args: ["--leader-elect"] });

  test.each([
    ["no lock", [], ["error kiln"]],
    ["Leases", [rule("coordination.k8s.io", "leases")], []],
    ["ConfigMaps", [rule("", "configmaps")], []],
    ["one Lease by name", [rule("coordination.k8s.io", "leases", ["get", "update"], { resourceNames: ["lock"] })], []],
    ["Leases to read", [rule("coordination.k8s.io", "leases", READ)], ["error kiln"]],
  ])("with %s", async (_, rules, expected) => {
    expect(briefs(RULE, await checkInline(old, [kilnCrd(), ...granted(OWN_KINDS, ...rules), electing]))).toEqual(
      expected,
    );
  });

  test("that is switched off needs nothing", async () => {
    const to = [kilnCrd(), ...granted(OWN_KINDS), operator({ args: ["--leader-elect=false"] })];
    expect(briefs(RULE, await checkInline(old, to))).toEqual([]);
  });

  test.each([
    [[binding("edit", "ClusterRole")], "clusterrole/edit, whose rules are not known"],
    [[], "the release binds no role to it"],
  ])("with roles from elsewhere is not checked offline: %#", async (bindings, why) => {
    const result = await checkInline([operator()], [ACCOUNT, ...bindings, electing]);
    expect(briefs(RULE, result)).toEqual([]);
    expect(gapsOf(result)).toContain(why);
  });
});

describe("a CRD that no account may read", () => {
  test.each([
    ["the same image", {}, "error kiln"],
    ["a new image", NEWER, "warning kiln"],
  ])("any more, with %s", async (_, container, expected) => {
    expect(briefs(RULE, await checkInline(old, [kilnCrd(), ...granted(JOBS), operator(container)]))).toEqual([
      expected,
    ]);
  });

  test("is an error if it is all that a bundle owns", async () => {
    const owned = [{ name: `kilns.${GROUP}`, kind: "Kiln", version: "v1" }];
    const spec = {
      deployments: [{ name: "kiln", spec: operator().spec }],
      permissions: [{ serviceAccountName: "kiln", rules: [JOBS] }],
    };
    const bundle = csv([], { customresourcedefinitions: { owned }, install: { strategy: "deployment", spec } });
    expect(briefs(RULE, await checkInline([csv()], [bundle, kilnCrd()]))).toEqual(["error kiln"]);
  });

  test("is no finding if that was so before", async () => {
    const release = (container: JsonObject) => [kilnCrd(), ...granted(JOBS), operator(container)];
    expect(briefs(RULE, await checkInline(release({}), release(NEWER)))).toEqual([]);
  });
});
