import { chmodSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { parseImage } from "../../../src/core/k8s/image.js";
import { credentialsFor } from "../../../src/io/oci/credentials.js";
import { openImage } from "../../../src/io/oci/image.js";
import { folderOf } from "../../inputs/sources/fixtures.js";
import type { TestRegistry } from "../../support/registry.js";
import { isolated, registryOf, textsOf } from "./setting.js";

const login = { username: "ann", password: "s3:cret", identityToken: "refresh-me" };
const AUTH = { auth: btoa("ann:s3:cret") };
const IMAGE = { layers: [{ a: "1" }] };
const FILES = { "/a": "1" };

const dockerHome = (config: unknown, env = {}) => isolated(env, { ".docker/config.json": JSON.stringify(config) });

function helperPath(script: string): string {
  const folder = folderOf({ "docker-credential-test": `#!/bin/sh\n${script}\n` });
  chmodSync(join(folder, "docker-credential-test"), 0o755);
  return folder;
}

it("fetches one anonymous token, for pulling alone, and another when it expires", async () => {
  const registry = await registryOf({ auth: "token" });
  const image = await openImage((await registry.push("team/app:1", IMAGE)).image, isolated());
  const asked = () =>
    registry.requests.filter(({ path }) => path.startsWith("/token")).map(({ path }) => decodeURIComponent(path));
  expect(asked()).toEqual(["/token?service=test&scope=repository:team/app:pull"]);
  registry.tokens.clear();
  expect(await image.list(["/"])).toEqual(["/a"]);
  expect(asked()).toHaveLength(2);
});

it.each([
  ["basic", AUTH],
  ["token", AUTH],
  ["token", { username: "ann", password: "s3:cret" }],
  ["token", { identitytoken: "refresh-me" }],
] as const)("logs in by %s with %j", async (auth, entry) => {
  const registry = await registryOf({ auth, login });
  const { image } = await registry.push("app:1", IMAGE);
  expect(await textsOf(image, dockerHome({ auths: { [registry.host]: entry } }))).toEqual(FILES);
  expect(registry.requests[0]?.authorization).toBeUndefined();
});

it.each(["basic", "token"] as const)("tells missing from wrong %s credentials, and shows neither", async (auth) => {
  const registry = await registryOf({ auth, login });
  const { image } = await registry.push("app:1", IMAGE);
  await expect(textsOf(image)).rejects.toThrow("wants credentials and none were found");
  const wrong = dockerHome({ auths: { [registry.host]: { auth: btoa("ann:mistyped") } } });
  const error: unknown = await textsOf(image, wrong).catch((thrown: unknown) => thrown);
  expect(error).toMatchObject({ failure: "denied", message: expect.stringContaining("refuses the credentials") });
  expect(String(error)).not.toMatch(new RegExp(`mistyped|${btoa("ann:mistyped")}`));
});

it.each([
  ["nginx", "https://index.docker.io/v1/", true],
  ["docker.io/team/app", "docker.io", true],
  ["reg.example/team/app", "https://reg.example/v2/", true],
  ["reg.example/team/app", "reg.example/team", true],
  ["reg.example/teams/app", "reg.example/team", false],
  ["reg.example.org/app", "reg.example", false],
  ["reg.example:5000/app", "reg.example", false],
])("for %s, uses an entry under %s: %s", async (image, key, used) => {
  const found = await credentialsFor(parseImage(image), dockerHome({ auths: { [key]: AUTH } }));
  expect(found).toEqual(used ? { username: "ann", password: "s3:cret" } : undefined);
});

it("finds the file that Docker or Podman wrote, with a byte order mark too", async () => {
  const text = `\ufeff${JSON.stringify({ auths: { "reg.example": AUTH } })}`;
  const folder = folderOf({ "config.json": text, "containers/auth.json": text });
  const settings = [
    { DOCKER_CONFIG: folder },
    { REGISTRY_AUTH_FILE: join(folder, "config.json") },
    { XDG_RUNTIME_DIR: folder },
    { XDG_CONFIG_HOME: folder },
  ];
  for (const env of settings) {
    expect(await credentialsFor(parseImage("reg.example/app"), isolated(env))).toMatchObject({ username: "ann" });
  }
});

it("asks a credential helper, and hides what a failing one prints", async () => {
  const registry = await registryOf({ auth: "basic", login });
  const { image } = await registry.push("app:1", IMAGE);
  const config = { credHelpers: { [registry.host]: "test" } };
  const answer = `read host; [ "$host" = ${registry.host} ] && echo '{"Username":"ann","Secret":"s3:cret"}'`;
  expect(await textsOf(image, dockerHome(config, { PATH: helperPath(answer) }))).toEqual(FILES);
  const lingering = { PATH: `${helperPath(`sleep 3 & ${answer}`)}:${process.env.PATH}` };
  expect(await textsOf(image, dockerHome(config, lingering))).toEqual(FILES);
  const refusal = await textsOf(image, dockerHome(config, { PATH: helperPath("echo s3:cret; exit 1") })).catch(String);
  expect(refusal).toContain("docker-credential-test failed");
  expect(refusal).not.toContain("s3:cret");
});

it("reads a public image in spite of a broken credential store", async () => {
  const { image } = await (await registryOf({ auth: "token" })).push("app:1", IMAGE);
  expect(await textsOf(image, isolated({}, { ".docker/config.json": "{" }))).toEqual(FILES);
  expect(await textsOf(image, dockerHome({ credsStore: "absent" }, { PATH: folderOf() }))).toEqual(FILES);
});

it("sends no credentials to the store that a registry redirects to", async () => {
  const [registry, store] = [await registryOf({ auth: "basic", login }), await registryOf()];
  const { image } = await registry.push("app:1", IMAGE);
  await store.push("app:1", IMAGE);
  registry.intercept = ({ url = "" }, response) =>
    url.includes("/blobs/") && Boolean(response.writeHead(307, { location: `http://${store.host}${url}` }).end());
  expect(await textsOf(image, dockerHome({ auths: { [registry.host]: AUTH } }))).toEqual(FILES);
  expect(store.requests.map(({ authorization }) => authorization)).toEqual([undefined, undefined]);
});

/** A registry with a login, which sends every request on to a repository of another name. */
async function redirectedTo(target: TestRegistry) {
  const front = await registryOf({ auth: "basic", login });
  await target.push("real/app:1", IMAGE);
  front.intercept = ({ url = "", headers }, response) =>
    headers.authorization !== undefined &&
    Boolean(response.writeHead(307, { location: `http://${target.host}${url.replace("/app/", "/real/app/")}` }).end());
  return textsOf(`${front.host}/app:1`, dockerHome({ auths: { [front.host]: AUTH, [target.host]: AUTH } }));
}

it("gets one anonymous token from the host that a registry redirects to", async () => {
  const target = await registryOf({ auth: "token" });
  expect(await redirectedTo(target)).toEqual(FILES);
  expect(target.requests.filter(({ path }) => path.startsWith("/token"))).toEqual([
    { method: "GET", path: "/token?service=test&scope=repository%3Areal%2Fapp%3Apull" },
  ]);
  expect(target.requests.filter(({ authorization }) => authorization?.startsWith("Basic"))).toEqual([]);
});

it.each(["basic", "token"] as const)("gives that host no credentials when it wants them by %s", async (auth) => {
  const target = await registryOf({ auth, login });
  await expect(redirectedTo(target)).rejects.toThrow("no credentials follow a redirect");
  expect(target.requests.filter(({ authorization }) => authorization)).toEqual([]);
});
