import { execFile } from "node:child_process";
import { truncateSync } from "node:fs";
import { gzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { PULL_LIMITS } from "../../../../src/io/oci/options.js";
import { registryOf } from "../../../io/oci/setting.js";
import { CLI } from "../../../support/pawl.js";
import { type TestImage, tarOf } from "../../../support/registry.js";
import { fileOf, fixture, folderOf } from "../fixtures.js";

/** Node's own limit leaves buffers out, so the kernel's is used. */
const CAPPED = `ulimit -d ${512 * 1024} && exec "$@"`;

function runCapped(args: string[], more: Record<string, string> = {}) {
  const env = { PATH: process.env.PATH, HOME: folderOf(), ...more };
  return new Promise((resolve) =>
    execFile("sh", ["-c", CAPPED, "sh", process.execPath, CLI, ...args], { env }, (error, _, stderr) =>
      resolve({ status: error?.code, stderr }),
    ),
  );
}

const refused = (words: string) => ({ status: 2, stderr: expect.stringContaining(words) });
const plan = (source: string) => ["plan", "kiln", source, "--offline"];
const times = <T>(count: number, make: (index: number) => T) =>
  Array.from({ length: count }, (_, index) => make(index));

/** A gibibyte that takes no room on the disk. */
function huge(): string {
  const file = fileOf("");
  truncateSync(file, 2 ** 30);
  return file;
}

const repeated = (count: number, bytes: Uint8Array) => Buffer.concat(Array(count).fill(gzipSync(bytes)));
const laughs = times(30, (at) => `a${at + 1}: &a${at + 1} [*a${at}, *a${at}]`).join("\n");
const namingToken = (tokenFile: string) => ({
  "current-context": "a",
  clusters: [{ name: "a", cluster: { server: "https://127.0.0.1:1" } }],
  contexts: [{ name: "a", context: { cluster: "a", user: "a" } }],
  users: [{ name: "a", user: { tokenFile } }],
});

test.each<[string, () => string[], string]>([
  ["an endless source", () => plan("/dev/zero"), "limit of 128 MiB"],
  ["a chart that unpacks to a gibibyte", () => plan(fileOf(repeated(1024, Buffer.alloc(2 ** 20)))), "limit of 128 MiB"],
  ["deep nesting", () => plan(fileOf("[".repeat(2 ** 20))), "limit of 200 levels"],
  ["aliases that multiply", () => plan(fileOf(`a0: &a0 x\n${laughs}`)), "limit of 1000000 values"],
  ["huge values", () => [...plan(fixture("chart")), "-f", huge()], "limit of 128 MiB"],
  ["a huge log", () => ["doctor", "--logs", huge()], "limit of 128 MiB"],
  ["a huge catalog", () => ["catalog", "list", huge()], "limit of 128 MiB"],
  ["an endless kubeconfig", () => ["status", "--kubeconfig", "/dev/zero"], "limit of 32 MiB"],
  ["a huge token", () => ["status", "--kubeconfig", fileOf(JSON.stringify(namingToken(huge())))], "limit of 32 MiB"],
])("refuses %s within 512 MiB", async (_, args, words) => {
  expect(await runCapped(args())).toEqual(refused(words));
});

const doubling = times(30, (at) =>
  ["a", "b"].map((name) => [`${at || "metadata"}/${name}`, { symlink: `/${at + 1}` }]),
);
const longName = async () => (await tarOf({ ["a".repeat(2 ** 19)]: "" })).subarray(0, -1024);

test.each<[string, () => Promise<TestImage["layers"]>, string]>([
  ["too many layers", async () => times(PULL_LIMITS.layers + 1, () => new Uint8Array(1)), "more than 256 layers"],
  ["too deep a path", async () => [{ ["a/".repeat(PULL_LIMITS.pathDepth + 1)]: null }], "256 folders deep"],
  ["links that multiply", async () => [Object.fromEntries(doubling.flat())], "lead to too many files"],
  ["a gibibyte of names", async () => [repeated(2048, await longName())], "its list of files is larger"],
])("refuses an image with %s within 512 MiB", async (_, layers, words) => {
  const { image } = await (await registryOf()).push("app:1", { layers: await layers() });
  expect(await runCapped(plan(`oci://${image}`))).toEqual(refused(words));
});

test("refuses a huge file of registry credentials within 512 MiB", async () => {
  const { image } = await (await registryOf({ auth: "basic", login: { username: "a", password: "b" } })).push("app:1", {
    layers: [],
  });
  expect(await runCapped(plan(`oci://${image}`), { REGISTRY_AUTH_FILE: huge() })).toEqual(refused("limit of 8 MiB"));
});
