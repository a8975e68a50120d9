import { once } from "node:events";
import { copyFile, mkdir, mkdtemp, readdir, readFile, rm, writeFile } from "node:fs/promises";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { generateKey } from "openpgp";
import { afterAll, beforeAll, expect } from "vitest";
import * as pawl from "../../src/engine/index.js";
import { configMap } from "../engine/operations/apply/objects.js";
import { test } from "../engine/operations/apply/scene.js";
import { TestRegistry } from "../support/registry.js";
import { chart, run } from "./charts.js";

const VERSIONS = ["1.0.0", "1.2.0", "1.10.0+up2", "2.0.0", "3.0.0-rc.1"];
const LOGIN = { username: "ann", password: "correct-horse" };
const folder = await mkdtemp(join(tmpdir(), "pawl-repositories-"));
const served = join(folder, "served");
const homeOf = (name: string) => ({
  ...process.env,
  HOME: join(folder, name),
  XDG_CONFIG_HOME: "",
  XDG_CACHE_HOME: "",
  PAWL_CACHE_DIR: join(folder, "cache"),
});
const [env, stranger] = [homeOf("member"), homeOf("stranger")];
const registry = await TestRegistry.start({ auth: "basic", login: LOGIN });

/** Serves one repository twice: at `/open`, and at `/private` behind a login. */
const server = createServer(({ url = "", headers }, response) => {
  const [, section, name = ""] = url.split("/");
  if (section === "private" && headers.authorization !== `Basic ${btoa(`${LOGIN.username}:${LOGIN.password}`)}`)
    return void response.writeHead(401).end();
  const content =
    section === "absent" ? Promise.reject(new Error("absent")) : readFile(join(served, decodeURIComponent(name)));
  content.then(
    (bytes) => response.end(bytes),
    () => response.writeHead(404).end(),
  );
});
await once(server.listen(0, "127.0.0.1"), "listening");
const base = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;

async function write(name: string, content: string | Uint8Array): Promise<string> {
  const path = join(folder, name);
  await mkdir(dirname(path), { recursive: true });
  await writeFile(path, content);
  return path;
}

async function helm(...args: string[]): Promise<void> {
  expect(await run("helm", args, env)).toMatchObject({ ok: true });
}

async function writeKeys(name: string): Promise<void> {
  const { privateKey, publicKey } = await generateKey({
    type: "rsa",
    rsaBits: 2048,
    userIDs: [{ name }],
    format: "binary",
  });
  await Promise.all([write(`${name}.secret`, privateKey), write(`${name}.public`, publicKey)]);
}

beforeAll(async () => {
  await Promise.all([writeKeys("signer"), writeKeys("other")]);
  for (const version of VERSIONS) {
    const source = await chart({ write }, version, { templates: [configMap("settings", { version })] });
    const signing = version === "2.0.0" ? ["--sign", "--key=signer", `--keyring=${join(folder, "signer.secret")}`] : [];
    await helm("package", source, "--destination", served, ...signing);
    const layer = await readFile(join(served, `demo-${version}.tgz`));
    const { digest } = await registry.push(`charts/demo:${version.replace("+", "_")}`, {
      layers: [layer, Buffer.from("-----BEGIN PGP")],
    });
    const manifest = JSON.parse(registry.manifests.get(`charts/demo/${digest}`)!.body);
    manifest.layers[1].mediaType = "application/vnd.cncf.helm.chart.provenance.v1.prov";
    registry.pushDocument(`charts/demo:${version.replace("+", "_")}`, manifest);
  }
  await helm("repo", "index", served);
  await helm("repo", "add", "shop", `${base}/private`, "--username", LOGIN.username, "--password", LOGIN.password);
  await helm(
    "registry",
    "login",
    registry.host,
    "--plain-http",
    "--username",
    LOGIN.username,
    "--password",
    LOGIN.password,
  );
});

afterAll(async () => {
  server.close();
  await registry.stop();
  await rm(folder, { recursive: true });
});

const OCI = `oci://${registry.host}/charts/demo`;
const versionOf = async (location: string, options: pawl.SourceOptions) =>
  (await pawl.openSource(location, { env, ...options })).chart?.version;

test.for<[string, string, pawl.SourceOptions, string]>([
  ["a configured repository", "shop/demo", {}, "2.0.0"],
  ["a range", "shop/demo", { chartVersion: "^1.0" }, "1.10.0+up2"],
  ["--devel", "shop/demo", { devel: true }, "3.0.0-rc.1"],
  ["--repo", "demo", { repo: `${base}/open`, chartVersion: "1.2.0", env: stranger }, "1.2.0"],
  ["--repo with Helm's login for that URL", "demo", { repo: `${base}/private/` }, "2.0.0"],
  ["a signed chart", "shop/demo", { verify: true, keyring: join(folder, "signer.public") }, "2.0.0"],
  [
    "a signed archive",
    join(served, "demo-2.0.0.tgz"),
    { verify: true, keyring: join(folder, "signer.public") },
    "2.0.0",
  ],
  ["a registry with no tag", OCI, {}, "2.0.0"],
  ["a registry with a range", OCI, { chartVersion: ">=1.1, <2" }, "1.10.0+up2"],
  ["a registry with a tag", `${OCI}:1.10.0+up2`, {}, "1.10.0+up2"],
])("a chart is found by %s", async ([, location, options, version]) => {
  expect(await versionOf(location, options)).toBe(version);
});

test.for<[string, string, pawl.SourceOptions, RegExp]>([
  [
    "a missing version",
    "shop/demo",
    { chartVersion: "1.3.0" },
    /no version 1.3.0 of demo in .*The nearest are .*1.2.0.*helm repo update shop/,
  ],
  ["a prerelease", OCI, { chartVersion: ">2.0.0" }, /The nearest are 3.0.0-rc.1.*--devel/],
  ["a missing tag", `${OCI}:1.3.0`, {}, /has no tag 1.3.0.*The nearest are .*1.2.0/],
  ["a missing chart", "shop/dmeo", {}, /no chart dmeo in .*It has demo/],
  [
    "a missing repository",
    "shpo/demo",
    {},
    /no such file or folder, and Helm has no repository named shpo; it has shop/,
  ],
  ["no repository at all", "shop/demo", { env: stranger }, /Helm has no repository named shop\. Add it/],
  ["a URL with no index", "demo", { repo: `${base}/absent` }, /cannot read the repository .*404/],
  [
    "a refused login",
    "demo",
    { repo: `${base.replace("//", "//ann:wrong-horse@")}/private`, env: stranger },
    /^(?!.*wrong-horse).*The login was refused/,
  ],
  ["a refused registry", OCI, { env: stranger }, /login|credentials/],
  [
    "another key",
    "shop/demo",
    { verify: true, keyring: join(folder, "other.public") },
    /signature of demo-2.0.0.tgz cannot be verified/,
  ],
  [
    "no signature",
    "shop/demo",
    { verify: true, keyring: join(folder, "signer.public"), chartVersion: "1.0.0" },
    /cannot be verified/,
  ],
])("%s is an error that says what there is", async ([, location, options, message]) => {
  await expect(versionOf(location, options)).rejects.toMatchObject({
    exitStatus: 2,
    message: expect.stringMatching(message),
  });
});

test("listVersions reads a Helm repository", async () => {
  const versions = await pawl.listVersions({ repository: `${base}/open`, name: "demo" }, { env: stranger });
  expect(versions.map(({ version }) => version)).toEqual(VERSIONS.toReversed());
});

test("a revision remembers its repository, through a rollback too", async ({ scene }) => {
  await scene.install("shop/demo", { env });
  await scene.install(join(served, "demo-1.0.0.tgz"));
  await pawl.rollback(scene.cluster, scene.id);
  const history = await pawl.history(scene.admin, scene.id);
  expect(history.map(({ repository }) => repository)).toEqual([`${base}/private`, undefined, `${base}/private`]);
});

test("missing dependencies are fetched in the versions of the lock file, and the chart's folder is not changed", async ({
  scene,
}) => {
  await chart(scene, "0.1.0", { metadata: { name: "local" }, templates: [configMap("local")] });
  const dependencies = [
    { name: "demo", version: "^1.0.0", repository: "@shop" },
    { name: "local", version: "0.1.0", repository: "file://../0.1.0" },
  ];
  const lock = JSON.stringify({ dependencies: [{ ...dependencies[0], version: "1.2.0" }] });
  const parent = await chart(scene, "5.0.0", {
    metadata: { name: "parent", dependencies },
    files: { "Chart.lock": lock },
  });
  await scene.install(parent, { env });
  expect([(await scene.live(configMap())).data, await scene.live(configMap("local"))]).toEqual([
    { version: "1.2.0" },
    expect.anything(),
  ]);
  expect(await readdir(parent)).not.toContain("charts");

  await mkdir(join(parent, "charts"));
  await copyFile(join(served, "demo-1.0.0.tgz"), join(parent, "charts", "demo-1.0.0.tgz"));
  await scene.install(parent, { env: stranger });
  expect((await scene.live(configMap())).data).toEqual({ version: "1.0.0" });
});
