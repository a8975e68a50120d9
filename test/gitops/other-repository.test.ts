import { spawnSync } from "node:child_process";
import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { buffer } from "node:stream/consumers";
import { afterAll, expect, test } from "vitest";
import {
  checkChange,
  checkout,
  fluxSource,
  git,
  helmRelease,
  kustomization,
  outcomesOf,
  web,
} from "./support/checkout.js";
import { ledger, Shop, under, writeFiles } from "./support/shop.js";

const shop = await Shop.open();
const charts = checkout(shop, { "README.md": "charts" });
const commits: Record<string, string> = {};
for (const version of ["1.0.0", "1.1.0", "2.0.0"]) {
  writeFiles(charts, { ...under("ledger", ledger(version)), "deploy/web.yaml": web(version) });
  git(charts, "add", "--all");
  git(charts, "commit", "--quiet", `--message=${version}`);
  git(charts, "tag", `v${version}`);
  commits[version] = git(charts, "rev-parse", "HEAD");
}

/** Git's own server, behind the least that its CGI needs. */
async function serveGit(request: IncomingMessage, response: ServerResponse) {
  const { pathname, search } = new URL(request.url!, "http://127.0.0.1");
  const env = {
    PATH: process.env.PATH,
    GIT_PROJECT_ROOT: charts,
    GIT_HTTP_EXPORT_ALL: "1",
    GIT_PROTOCOL: request.headers["git-protocol"] as string,
    PATH_INFO: pathname.replace("/charts", "/"),
    QUERY_STRING: search.slice(1),
    REQUEST_METHOD: request.method,
    CONTENT_TYPE: request.headers["content-type"],
  };
  const { stdout } = spawnSync("git", ["http-backend"], { env, input: await buffer(request) });
  const end = stdout.indexOf("\r\n\r\n");
  const type = /^Content-Type: (.*)/m.exec(stdout.toString("latin1", 0, end))?.[1];
  response.writeHead(type ? 200 : 404, type ? { "content-type": type } : {}).end(stdout.subarray(end + 4));
}

const server = createServer((request, response) => void serveGit(request, response)).listen(0, "127.0.0.1");
await once(server, "listening");
const served = `http://127.0.0.1:${(server.address() as AddressInfo).port}/charts.git`;

afterAll(() => {
  server.close();
  return shop.close();
});

function declared(ref: object, url = served) {
  const chart = { spec: { chart: "./ledger", sourceRef: { kind: "GitRepository", name: "charts" } } };
  return { "a.yaml": [fluxSource("GitRepository", "charts", { url, ref }), helmRelease("", { chart })] };
}

test.for<[string, (version: string) => object]>([
  ["tag", (version) => ({ tag: `v${version}` })],
  ["range", (version) => ({ semver: `~${version}` })],
  ["commit", (version) => ({ commit: commits[version] })],
])("a chart is fetched from another repository by its %s", async ([, ref]) => {
  const [blocked, harmless] = await Promise.all(
    ["2.0.0", "1.1.0"].map((version) => checkChange(shop, declared(ref("1.0.0")), declared(ref(version)))),
  );
  expect(outcomesOf(blocked!)).toEqual(["ledger changed: error immutable-field"]);
  expect(outcomesOf(harmless!)).toEqual(["ledger changed: passes"]);
});

test.for([
  ["a tag that does not exist", served, "v9", /cannot fetch .*v9/],
  ["a repository on this machine", `file://${charts}`, "v1.1.0", /cannot fetch .*not allowed/],
] as const)("%s is no pass", async ([, url, tag, reason]) => {
  const report = await checkChange(shop, declared({ tag: "v1.0.0" }), declared({ tag }, url));
  expect(report.verdict).not.toBe("pass");
  expect(JSON.stringify(report)).toMatch(reason);
});

test.for([
  ["GitRepository", served],
  ["OCIRepository", `${shop.oci}/web`],
] as const)("a Kustomization is built from a tag of another %s", async ([kind, url]) => {
  for (const version of kind === "OCIRepository" ? Object.keys(commits) : []) {
    const layers = [{ "deploy/web.yaml": JSON.stringify(web(version)) }];
    await shop.registry.push(`charts/web:v${version}`, { layers });
  }
  const files = (version: string) => ({
    "a.yaml": [
      fluxSource(kind, "web", { url, ref: { tag: `v${version}` } }),
      kustomization("web", { path: "./deploy", sourceRef: { kind, name: "web", namespace: "finance" } }),
    ],
  });
  const [blocked, harmless] = await Promise.all(
    ["2.0.0", "1.1.0"].map((version) => checkChange(shop, files("1.0.0"), files(version))),
  );
  expect([...outcomesOf(blocked!), ...outcomesOf(harmless!)]).toEqual([
    "web changed: error immutable-field",
    "web changed: passes",
  ]);
});
