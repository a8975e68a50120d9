import { execFile } from "node:child_process";
import { once } from "node:events";
import * as fs from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { fileURLToPath } from "node:url";
import { afterAll, describe, expect, inject } from "vitest";
import manifest from "../../package.json" with { type: "json" };
import { parseYamlDocuments } from "../../src/inputs/sources/yaml/documents.js";
import { configMap } from "../engine/operations/apply/objects.js";
import { test } from "../engine/operations/apply/scene.js";
import { helm } from "../helm/charts.js";
import { CLI } from "../support/pawl.js";
import { checkout, fluxSource, git, helmRelease, kustomization } from "./support/checkout.js";
import { Shop, writeFiles } from "./support/shop.js";

const ROOT = fileURLToPath(new URL("../..", import.meta.url));
const shop = await Shop.open();
afterAll(() => shop.close());

const readYaml = (name: string): any => parseYamlDocuments(fs.readFileSync(join(ROOT, name), "utf8"), name)[0]!.value;
const release = (version: string) => ({
  "apps/ledger.yaml": [helmRelease(version), fluxSource("HelmRepository", "shop", { url: shop.url })],
});

function run(cwd: string, [program, ...args]: string[], env: object = {}) {
  return new Promise<{ status: unknown; stdout: string; stderr: string }>((resolve) =>
    execFile(program!, args, { cwd, env: { ...shop.envWith(), ...env } }, (error, stdout, stderr) =>
      resolve({ status: error?.code ?? 0, stdout, stderr }),
    ),
  );
}

const check = (folder: string, ...flags: string[]) =>
  run(folder, [process.execPath, CLI, "check", "--base", "main", ".", ...flags]);

describe.concurrent("the formats", () => {
  const blocked = checkout(shop, release("1.0.0"), release("2.0.0"));

  test("text and Markdown have a table, the findings and, on request or folded, the diff", async () => {
    const [plain, markdown] = await Promise.all([check(blocked), check(blocked, "-o", "markdown")]);
    expect(plain.stdout).toMatch(
      /HelmRelease finance\/ledger +1.0.0 → 2.0.0 +blocked: a selector changes +apps\/ledger.yaml:1\n/,
    );
    expect(markdown.stdout).toMatch(
      /^## Blocked.*\| ❌ \| HelmRelease finance\/ledger \|.*`immutable-field`.*<details><summary>Diff.*```diff.*\+ +example.test\/ledger:2.0.0/s,
    );
    expect([plain.status, markdown.status]).toEqual([1, 1]);
  });

  test("SARIF and JUnit point at the declaration", async () => {
    const [sarif, junit] = await Promise.all([check(blocked, "-o", "sarif"), check(blocked, "-o", "junit")]);
    expect(JSON.parse(sarif.stdout).runs[0].results[0].locations[0].physicalLocation).toEqual({
      artifactLocation: { uri: "apps/ledger.yaml" },
      region: { startLine: 1 },
    });
    expect(junit.stdout).toMatch(
      /tests="1" failures="1".*<testcase [^>]*file="apps\/ledger.yaml" line="1"><failure message="blocked: a selector changes">/s,
    );
  });

  test("a comment stays within GitHub's limit, and a manifest's text stays text", async () => {
    const many = (mark: string) =>
      Array.from({ length: 300 }, (_, index) =>
        configMap(`map-${index}`, { text: `\`\`\`\n</details> @team ${mark.repeat(200)}` }),
      );
    const folder = checkout(
      shop,
      { "web.yaml": kustomization("web", { path: "web" }), "web/maps.yaml": many("a") },
      { "web/maps.yaml": many("b") },
    );
    const { stdout } = await check(folder, "-o", "markdown");
    expect(stdout.length).toBeLessThan(65_000);
    expect(stdout).toMatch(/\n````diff\n.*\n````\n\nLeft out for length: \d+ objects/s);
  });

  test("a flag that a declaration decides is refused", async () => {
    expect(await check(blocked, "--set", "a=b")).toMatchObject({
      status: 2,
      stderr: expect.stringContaining("--set does not go with --base"),
    });
  });
});

test("the GitHub Action keeps one comment up to date, in a shallow clone", async () => {
  const comments = Array.from({ length: 120 }, (_, id) => ({
    id,
    body: "<!-- pawl check apps --> a copy",
    user: { type: "User" },
  }));
  let mayWrite = true;
  const server = createServer((request, response) => {
    void text(request).then((body) => {
      const { method, url = "", headers } = request;
      const [, page] = /^\/repos\/team\/fleet\/issues\/7\/comments\?per_page=100&page=(\d)$/.exec(url) ?? [];
      if (headers.authorization !== "Bearer workflow" || (method === "GET" ? !page : !mayWrite))
        return response.writeHead(403).end("{}");
      if (method === "POST") comments.push({ id: comments.length, ...JSON.parse(body), user: { type: "Bot" } });
      if (method === "PATCH") Object.assign(comments[Number(url.split("/").at(-1))]!, JSON.parse(body));
      return response.end(JSON.stringify(comments.slice((Number(page) - 1) * 100, Number(page) * 100)));
    });
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const origin = checkout(shop, release("1.0.0"), release("2.0.0"));
  const [base, clone, runner] = [
    git(origin, "rev-parse", "HEAD"),
    shop.newFolder(),
    writeFiles(shop.newFolder(), { "event.json": { pull_request: { number: 7 } } }),
  ];
  git(origin, "branch", "base");
  git(origin, "commit", "--quiet", "--all", "--message=upgrade");
  git(clone, "clone", "--quiet", "--depth=1", `file://${origin}`, ".");

  const step = readYaml("action.yml").runs.steps.at(-1);
  const act = (inputs: Record<string, string> = {}) => {
    const given: Record<string, string> = { path: "apps", base, token: "workflow", ...inputs };
    const env = Object.entries<string>(step.env).map(([name, value]) => [
      name,
      given[/inputs\.([\w-]+)/.exec(value)![1]!] ?? "",
    ]);
    return run(clone, ["bash", "-c", step.run], {
      ...Object.fromEntries(env),
      GITHUB_ACTION_PATH: ROOT,
      GITHUB_API_URL: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
      GITHUB_REPOSITORY: "team/fleet",
      GITHUB_EVENT_PATH: join(runner, "event.json"),
      GITHUB_STEP_SUMMARY: join(runner, "summary.md"),
    });
  };
  const own = () => comments.slice(120).map(({ body }) => body.split("\n")[1]);
  try {
    expect([(await act()).status, own()]).toEqual([1, [expect.stringMatching(/^## Blocked/)]]);
    expect([(await act({ "kube-version": "wrong" })).status, own()]).toEqual([
      2,
      [expect.stringMatching(/^## Not checked/)],
    ]);
    writeFiles(clone, release("1.1.0"));
    expect([(await act()).status, own()]).toEqual([0, [expect.stringMatching(/^## Passed/)]]);
    mayWrite = false;
    expect(await act()).toMatchObject({ status: 0, stdout: expect.stringContaining("::warning::") });
    expect(fs.readFileSync(join(runner, "summary.md"), "utf8")).toContain("1.0.0 → 1.1.0");
  } finally {
    server.close();
  }
});

test("the GitLab job writes both reports, and fails on a blocked upgrade", async () => {
  const { script, variables, artifacts } = readYaml("integrations/gitlab-ci.yml").pawl;
  const [folder, bin] = [checkout(shop, release("1.0.0"), release("2.0.0")), shop.newFolder()];
  fs.symlinkSync(CLI, join(bin, "pawl"));
  const env = {
    ...variables,
    PATH: `${bin}:${process.env.PATH}`,
    CI_MERGE_REQUEST_DIFF_BASE_SHA: git(folder, "rev-parse", "HEAD"),
  };
  expect(await run(folder, ["sh", "-ec", script.join("\n")], env)).toMatchObject({
    status: 1,
    stdout: expect.stringContaining("Blocked"),
  });
  expect(fs.readFileSync(join(folder, artifacts.reports.junit), "utf8")).toContain("<failure");
  expect(JSON.parse(fs.readFileSync(join(folder, artifacts.reports.codequality), "utf8"))).toEqual([
    {
      check_name: "immutable-field",
      severity: "critical",
      description: expect.stringContaining("deployment/ledger"),
      fingerprint: expect.any(String),
      location: { path: "apps/ledger.yaml", lines: { begin: 1 } },
    },
  ]);
});

test("Helm installs the plugin, and passes it its own flags", async ({ scene }) => {
  await helm(scene, "install", "ledger", shop.archive("main", "ledger-1.0.0"));
  const env = { HELM_DATA_HOME: shop.newFolder(), KUBECONFIG: "/dev/null" };
  expect(readYaml("plugin.yaml").version).toBe(manifest.version);
  expect(await run(shop.folder, ["helm", "plugin", "install", ROOT], env)).toMatchObject({ status: 0 });
  const args = [
    "helm",
    "pawl",
    "check",
    shop.archive("main", "ledger-2.0.0"),
    "--release=ledger",
    "-n",
    scene.home,
    "--kubeconfig",
    inject("kubeconfig"),
  ];
  expect(await run(shop.folder, args, env)).toMatchObject({
    status: 1,
    stdout: expect.stringContaining("immutable-field"),
  });
  expect((await run(shop.folder, [...args, "--kube-context=absent"], env)).stderr).toContain("absent");
});
