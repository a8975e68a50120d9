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
    "whether 2 images can be pulled: pass --pull-images",
  );
  expect(registry.requests).toHaveLength(before);
});
