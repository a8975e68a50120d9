import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { scratch } from "../../../io/kube/fixtures.js";
import { TestRegistry } from "../../../support/registry.js";
import { briefs, gapsOf } from "../kilns.js";
import { operator } from "../running.js";
import { checkInline } from "../support.js";

const RULE = "image-unavailable";
let registry: TestRegistry;

beforeAll(async () => {
  registry = await TestRegistry.start();
  for (const tag of ["1", "2"]) await registry.push(`kiln:${tag}`, { layers: [{ manager: tag }] });
  for (const os of ["linux", "windows"]) await registry.pushIndex(`kiln:${os}`, { [`${os}/amd64`]: { layers: [] } });
});
afterAll(() => registry.stop());

const at = (tag: string, more = {}, { host } = registry) => [operator({ image: `${host}/kiln:${tag}`, ...more })];
const pulling = () => ({ pullImages: true, env: { PAWL_CACHE_DIR: scratch()(), DOCKER_CONFIG: scratch()() } });

test.each([
  ["1", "2", []],
  ["1", "gone", ["error kiln spec.template.spec.containers[0].image"]],
  ["gone", "2", ["warning kiln"]],
  ["gone", "gone", []],
])("from %s to %s", async (from, to, expected) => {
  expect(briefs(RULE, await checkInline(at(from), at(to), pulling()))).toEqual(expected);
});

test("an image that stays is needed again when the pods are replaced", async () => {
  expect((await checkInline(at("gone"), at("gone", { args: ["-v"] }), pulling())).verdict).toBe("block");
});

test("an image that is never pulled need not be in a registry", async () => {
  expect(briefs(RULE, await checkInline(at("1"), at("local", { imagePullPolicy: "Never" }), pulling()))).toEqual([]);
});

test("a registry that wants credentials leaves it unchecked", async () => {
  const locked = await TestRegistry.start({ auth: "basic", login: { username: "ann", password: "secret" } });
  onTestFinished(() => locked.stop());
  const result = await checkInline(at("1"), at("2", {}, locked), pulling());
  expect(result.verdict).toBe("pass");
  expect(gapsOf(result)).toContain(`whether ${locked.host}/kiln:2 can be pulled`);
});

test("without the flag, no registry is asked", async () => {
  const before = registry.requests.length;
  expect(gapsOf(await checkInline(at("1"), at("gone")))).toContain(
    "whether the images can be pulled: pass --pull-images",
  );
  expect(registry.requests).toHaveLength(before);
});

const onNodes = (operator: string, ...values: string[]) => {
  const nodeSelectorTerms = [{ matchExpressions: [{ key: "kubernetes.io/os", operator, values }] }];
  return { affinity: { nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms } } } };
};

test.each([
  [{}, ["linux"]],
  [{ os: { name: "windows" } }, ["windows"]],
  [{ nodeSelector: { "kubernetes.io/os": "windows" } }, ["windows"]],
  [{ nodeSelector: { "kubernetes.io/os": "linux" }, runtimeClassName: "any" }, ["linux"]],
  [{ runtimeClassName: "any" }, ["linux", "windows"]],
  [onNodes("In", "windows"), ["windows"]],
  [onNodes("NotIn", "windows"), ["linux"]],
])("a pod with %j can use an image that is only for %j", async (pod, expected) => {
  const usable = [];
  for (const os of ["linux", "windows"]) {
    const next = [operator({ image: `${registry.host}/kiln:${os}` }, pod)];
    if (briefs(RULE, await checkInline(at("1"), next, pulling())).length === 0) usable.push(os);
  }
  expect(usable).toEqual(expected);
});
