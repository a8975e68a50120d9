import { createHash } from "node:crypto";
import { once } from "node:events";
import * as fs from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { packTar } from "modern-tar";
import { afterAll, beforeAll, beforeEach, expect, test } from "vitest";
import { InputError } from "../../../src/core/primitives/errors.js";
import { cacheDirectory } from "../../../src/io/oci/cache-directory.js";
import {
  type BinaryName,
  ensureBinaries,
  ensureControlPlane,
  ensureControlPlaneOf,
} from "../../../src/io/sandbox/binaries.js";
import { officialRelease, PINNED_SET } from "../../../src/io/sandbox/tools.js";

const root = fs.mkdtempSync(join(tmpdir(), "pawl-binaries-"));
const served = new Map<string, string | Uint8Array>();
const server = createServer((request, response) => {
  const body = served.get(request.url!);
  response.writeHead(body === undefined ? 404 : 200).end(body);
});
let home: string;
let lines: string[];

const sha256 = (bytes: string | Uint8Array) => createHash("sha256").update(bytes).digest("hex");
const pathOf = (url: string) => new URL(url).pathname;
const official = (name: BinaryName) => officialRelease(name, "linux", "x64")!;
const installs = () => fs.readdirSync(join(home, "cache")).filter((entry) => entry !== PINNED_SET);

function ensure<Name extends BinaryName>(names: Name[], env = {}) {
  const local = (url: string) => `http://127.0.0.1:${(server.address() as AddressInfo).port}${pathOf(url)}`;
  return ensureBinaries(names, {
    env: { PATH: join(home, "path"), PAWL_CACHE_DIR: join(home, "cache"), ...env },
    log: (line) => lines.push(line),
    releaseOf: (name) => ({
      ...official(name),
      url: local(official(name).url),
      checksumUrl: local(official(name).checksumUrl),
    }),
  });
}

function publish(name: BinaryName, bytes: string | Uint8Array, checksums = sha256(bytes)) {
  served.set(pathOf(official(name).url), bytes);
  served.set(pathOf(official(name).checksumUrl), checksums);
}

async function archive(files: Record<string, string>) {
  const entries = Object.entries(files).map(([name, body]) => ({ header: { name, size: body.length }, body }));
  return gzipSync(await packTar(entries));
}

function program(folder: string, name: string, script = "", interpreter = process.execPath) {
  fs.mkdirSync(join(home, folder), { recursive: true });
  fs.writeFileSync(join(home, folder, name), `#!${interpreter}\n${script}`, { mode: 0o755 });
  return join(home, folder, name);
}

beforeAll(() => once(server.listen(0, "127.0.0.1"), "listening"));
beforeEach(() => {
  home = fs.mkdtempSync(join(root, "home-"));
  lines = [];
  served.clear();
});
afterAll(() => {
  server.close();
  fs.rmSync(root, { recursive: true });
});

test("PAWL_K8S_BIN comes before PATH, program by program", async () => {
  const [etcd, helm] = [program("chosen", "etcd"), program("path", "helm"), program("path", "etcd")];
  expect(await ensure(["etcd", "helm"], { PAWL_K8S_BIN: join(home, "chosen") })).toEqual({ etcd, helm });
  expect(lines).toEqual([]);
});

test("a PAWL_K8S_BIN that is no folder is bad input", async () => {
  await expect(ensure(["etcd"], { PAWL_K8S_BIN: program("chosen", "etcd") })).rejects.toThrow(InputError);
});

test.for([
  [{ PAWL_CACHE_DIR: "/a", XDG_CACHE_HOME: "/b" }, "/a"],
  [{ XDG_CACHE_HOME: "/b" }, "/b/pawl"],
  [{ XDG_CACHE_HOME: "relative", HOME: "/c" }, "/c/.cache/pawl"],
] as const)("the cache for %o is %s", ([env, directory]) => {
  expect(cacheDirectory(env)).toBe(directory);
});

test("a release is downloaded once, and unpacked if it is an archive", async () => {
  const { url, member } = official("etcd");
  const tar = await archive({ README: "x".repeat(200_000), [member!]: "the store", etcdctl: "y".repeat(200_000) });
  publish("etcd", tar, `${sha256("other")}  other.zip\r\n${sha256(tar)}  ${url.split("/").at(-1)}\r\n`);
  publish("kubectl", "the client");
  const found = await ensure(["etcd", "kubectl"]);
  expect(fs.readFileSync(found.etcd, "utf8")).toBe("the store");
  expect(fs.readFileSync(found.kubectl, "utf8")).toBe("the client");
  expect(lines[0]).toMatch(/^Installing etcd and kubectl from the official releases/);
  served.clear();
  expect(await ensure(["etcd", "kubectl"])).toEqual(found);
});

test.for<[string, () => Promise<void> | void, RegExp]>([
  ["a wrong checksum", () => publish("helm", "tampered", sha256("genuine")), /not the published/],
  ["no checksum", () => publish("helm", "program", "<html>"), /holds no checksum/],
  ["an absent file", () => {}, /answered 404/],
  ["an archive without the program", async () => publish("helm", await archive({ other: "x" })), /does not hold/],
  ["a broken archive", () => publish("helm", "not gzip"), /cannot install helm/],
])("%s installs nothing", async ([, arrange, message]) => {
  publish("kubectl", "the client");
  await arrange();
  await expect(ensure(["helm", "kubectl"])).rejects.toThrow(message);
  expect(installs()).toEqual([]);
  expect(fs.readdirSync(join(home, "cache", PINNED_SET))).toEqual([]);
});

test("installs at once all succeed, and one copy is kept", async () => {
  publish("kubectl", "the client");
  const results = await Promise.all([1, 2, 3].map(() => ensure(["kubectl"])));
  expect(results.map(({ kubectl }) => fs.readFileSync(kubectl, "utf8"))).toEqual(Array(3).fill("the client"));
  expect(installs()).toHaveLength(1);
});

test("a cache that has lost an install is repaired", async () => {
  publish("kubectl", "the client");
  await ensure(["kubectl"]);
  fs.rmSync(join(home, "cache", installs()[0]!), { recursive: true });
  expect(fs.readFileSync((await ensure(["kubectl"])).kubectl, "utf8")).toBe("the client");
});

test("conda is asked for pinned packages from conda-forge alone", async () => {
  const script = `
    const { mkdirSync, writeFileSync } = process.getBuiltinModule("fs");
    const bin = process.argv[process.argv.indexOf("--prefix") + 1] + "/bin";
    mkdirSync(bin, { recursive: true });
    writeFileSync(bin + "/kubectl", process.argv.join(" "), { mode: 0o755 });`;
  program("path", "conda", script);
  const { kubectl } = await ensure(["kubectl"]);
  expect(fs.readFileSync(kubectl, "utf8")).toMatch(/--override-channels -c conda-forge kubernetes-client=1\.34$/);
});

test("when conda fails the release is tried, and if that fails too both reasons are given", async () => {
  program("path", "micromamba", 'console.error("nothing provides it"); process.exit(1);');
  await expect(ensure(["kubectl"])).rejects.toThrow(/nothing provides it[^]*answered 404[^]*PAWL_K8S_BIN/);
  publish("kubectl", "the client");
  expect(fs.readFileSync((await ensure(["kubectl"])).kubectl, "utf8")).toBe("the client");
});

test("a version that is asked for is found or fails, and only a rehearsal makes do with another", async () => {
  const servers = (folder: string, version: string) =>
    ["kube-apiserver", "kube-controller-manager"].map((name) =>
      program(folder, name, `echo Kubernetes v${version}`, "/bin/sh"),
    );
  const [[old], [usual]] = [servers("old", "1.29.4"), servers("path", "1.34.3"), program("path", "etcd")];
  const env = { PATH: join(home, "path"), PAWL_CACHE_DIR: join(home, "cache") };
  const options = { env, log() {}, releaseOf: () => undefined };
  const chosen = { ...options, env: { ...env, PAWL_K8S_BIN: join(home, "old") } };

  expect((await ensureControlPlaneOf("1.29", chosen))["kube-apiserver"]).toBe(old);
  expect((await ensureControlPlaneOf("1.34", chosen))["kube-apiserver"]).toBe(usual);
  await expect(ensureControlPlaneOf("1.29.5", chosen)).rejects.toThrow(/cannot install/);
  await expect(ensureControlPlaneOf("1.23", chosen)).rejects.toThrow(/1\.24 or later/);
  expect((await ensureControlPlane("1.29", options))["kube-apiserver"]).toBe(usual);
  expect(officialRelease("kube-apiserver", "linux", "x64", "1.29.0")?.url).toContain("/v1.29.0/");
});

test("macOS has official clients but no servers", () => {
  expect(officialRelease("kubectl", "darwin", "arm64")?.url).toMatch(/darwin\/arm64\/kubectl$/);
  expect(officialRelease("kube-apiserver", "darwin", "arm64")).toBeUndefined();
});
