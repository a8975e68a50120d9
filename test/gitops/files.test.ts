import * as fs from "node:fs";
import { join } from "node:path";
import { afterAll, describe, expect, test } from "vitest";
import * as pawl from "../../src/engine/index.js";
import { configMap, deployment } from "../engine/operations/apply/objects.js";
import { checkChange, checkout, fieldsOf, fluxSource, helmRelease, outcomesOf } from "./support/checkout.js";
import { ledger, Shop, under, writeFiles } from "./support/shop.js";

const shop = await Shop.open();
afterAll(() => shop.close());

import { ensureBinaries } from "../../src/io/sandbox/binaries.js";

await ensureBinaries(["helmfile", "bwrap"]);
const options = { env: process.env };

describe.concurrent("a helmfile", () => {
  const helmfile = (release: string, top = "") => `${top}repositories:
  - { name: shop, url: "${shop.url}" }
releases:
  - name: ledger
    namespace: finance
    chart: shop/ledger
${release.replace(/^/gm, "    ")}
`;

  test("is built for each environment, with its values", async () => {
    const top = "environments:\n  prod: { values: [{ keep: false }] }\n  test: { values: [{ keep: true }] }\n---\n";
    const files = (version: string) => ({
      "helmfile.yaml.gotmpl": helmfile(
        `version: ${version}\nvalues: [values.yaml.gotmpl]\nset: [{ name: replicas, value: ${version[0]} }]`,
        top,
      ),
      "values.yaml.gotmpl": "keepSelector: {{ .Values.keep }}",
    });
    const report = await checkChange(shop, files("1.0.0"), files("2.0.0"), options);
    expect(report.declarations.map(({ scope, verdict }) => `${scope} ${verdict}`)).toEqual([
      "environment prod block",
      "environment test pass",
    ]);
    expect(fieldsOf(report)).toContain("spec.replicas: 1 → 2");
    expect(report.findings[0]!.origin).toEqual({ file: "helmfile.yaml.gotmpl", line: 8 });
  });

  test("warns of a change to what is left out, and blocks once it no longer parses", async () => {
    const patched = (count: number) => ({
      "helmfile.yaml": helmfile("version: 1.0.0\nstrategicMergePatches: [patch.yaml]"),
      "patch.yaml": { spec: { replicas: count } },
    });
    const [edited, broken] = await Promise.all([
      checkChange(shop, patched(1), patched(2), options),
      checkChange(shop, patched(1), { "helmfile.yaml": "releases:\n  - name: [ledger\n" }, options),
    ]);
    expect([...outcomesOf(edited), broken.verdict]).toEqual([
      "ledger changed: warning declaration-unresolved",
      "block",
    ]);
  });

  test("is read without a pull from its registries", async () => {
    const files = (version: string) => ({
      "helmfile.yaml": `repositories:\n  - name: shop\n    url: ${shop.oci.slice(6)}\n    oci: true\nreleases:
  - { name: named, chart: shop/ledger, version: ${version} }
  - { name: direct, chart: "${shop.oci}/ledger", version: ${version}, values: [{ mode: "oci://${version}" }] }`,
    });
    const report = await checkChange(shop, files("1.0.0"), files("1.1.0"), options);
    expect(outcomesOf(report)).toEqual(["named changed: passes", "direct changed: passes"]);
    expect(fieldsOf(report).join()).toContain("--mode=oci://1.1.0");
  });

  test("reads a chart beside it, and the environments of its bases", async () => {
    const files = (version: string) => ({
      "helmfile.yaml": "bases:\n  - environments.yaml\n---\nreleases:\n  - { name: ledger, chart: ./ledger }\n",
      "environments.yaml": "environments:\n  prod: {}\n",
      ...under("ledger", ledger(version)),
    });
    const report = await checkChange(shop, files("1.0.0"), files("2.0.0"), options);
    expect(outcomesOf(report)).toEqual(["ledger changed: error immutable-field"]);
    expect(report.declarations[0]!.scope).toBe("environment prod");
  });

  test("uninstalls a release that is marked so, and forgets one that leaves it", async () => {
    const release = "version: 1.0.0\nvalues: [{ storage: true }]";
    const before = { "helmfile.yaml": helmfile(release) };
    expect(
      outcomesOf(
        await checkChange(shop, before, { "helmfile.yaml": helmfile(`${release}\ninstalled: false`) }, options),
      ),
    ).toEqual(["ledger removed: error data-at-stake"]);
    expect(outcomesOf(await checkChange(shop, before, { "helmfile.yaml": "releases: []" }, options))).toEqual([
      "ledger removed: passes",
    ]);
  });

  test("runs no hook and no command, and reads no variable and no file outside the repository", async () => {
    const [mark, outside] = [
      join(shop.folder, "ran"),
      join(writeFiles(shop.newFolder(), { "private.txt": "kept-outside" }), "private.txt"),
    ];
    const before = { "helmfile.yaml.gotmpl": helmfile("version: 1.0.0") };
    const check = (release: string) =>
      checkChange(
        shop,
        before,
        { "helmfile.yaml.gotmpl": helmfile(`version: 2.0.0\n${release}`) },
        { env: { ...process.env, CI_TOKEN: "kept-outside" } },
      );
    const hooked = await check(
      `hooks: [{ events: [prepare, presync], command: touch, args: ["${mark}"] }]\nvalues: [{ mode: '{{ env "CI_TOKEN" }}' }]`,
    );
    expect(outcomesOf(hooked)).toEqual(["ledger changed: error immutable-field"]);
    const refused = await Promise.all(
      [`{{ exec "touch" (list "${mark}") }}`, `{{ readFile "${outside}" }}`].map((value) =>
        check(`values: [{ mode: '${value}' }]`),
      ),
    );
    expect(refused.map(outcomesOf)).toEqual(
      refused.map(() => ["helmfile.yaml.gotmpl added: warning declaration-unresolved"]),
    );
    expect(fs.existsSync(mark)).toBe(false);
    expect(JSON.stringify([hooked, refused])).not.toContain("kept-outside");
  });
});

describe.concurrent("without a tool's own files", () => {
  test("an umbrella chart's dependencies are fetched", async () => {
    const files = (version: string) => ({
      "books/Chart.yaml": `apiVersion: v2\nname: books\nversion: 1.0.0\ndependencies:\n  - { name: ledger, version: ${version}, repository: "${shop.url}" }\n`,
      "books/values.yaml": { ledger: { replicas: 2 } },
    });
    const report = await checkChange(shop, files("1.0.0"), files("2.0.0"));
    expect(outcomesOf(report)).toEqual(["books changed: error immutable-field"]);
    expect(report.declarations[0]).toMatchObject({
      from: "1.0.0",
      to: "2.0.0",
      origin: { file: "books/Chart.yaml", line: 4 },
    });
  });

  test("each overlay of a kustomize folder is one installation, and its base is none", async () => {
    const overlay = (more: object = {}) => ({ resources: ["../../base"], ...more });
    const before = {
      "base/kustomization.yaml": { resources: ["web.yaml"] },
      "base/web.yaml": deployment(),
      "envs/a/kustomization.yaml": overlay(),
      "envs/b/kustomization.yaml": overlay(),
    };
    const report = await checkChange(shop, before, {
      "envs/a/kustomization.yaml": overlay({ labels: [{ pairs: { team: "a" }, includeSelectors: true }] }),
    });
    expect(outcomesOf(report)).toEqual(["envs/a changed: error immutable-field"]);
    expect(report.unchanged.map(({ name }) => name)).toEqual(["envs/b"]);
  });

  test("a link out of the repository is not followed", async () => {
    const outside = writeFiles(shop.newFolder(), { "settings.yaml": configMap("settings", { text: "kept-outside" }) });
    const folder = checkout(
      shop,
      { "web/kustomization.yaml": { resources: ["web.yaml"] }, "web/web.yaml": deployment() },
      { "web/kustomization.yaml": { resources: ["web.yaml", "link.yaml"] } },
    );
    fs.symlinkSync(join(outside, "settings.yaml"), join(folder, "web/link.yaml"));
    const report = await pawl.checkDeclarations("main", folder);
    expect(report.verdict).toBe("block");
    expect(report.declarations[0]!.changes).toEqual([]);
  });
});

describe.concurrent("the checkout", () => {
  const source = (name: string) => fluxSource("HelmRepository", "shop", { url: `${shop.base}/${name}` });

  test("is not changed, and of 200 declarations only the changed one is fetched", async () => {
    shop.publish(
      "many",
      ["1.0.0", "1.1.0", "1.4.0"].map((version) => ledger(version)),
    );
    const all = Object.fromEntries(
      Array.from({ length: 200 }, (_, index) => [`apps/${index}.yaml`, helmRelease("1.4.0", {}, `app-${index}`)]),
    );
    const before = { ...all, "source.yaml": source("many"), "apps/7.yaml": helmRelease("1.0.0", {}, "app-7") };
    const folder = checkout(shop, before, { "apps/7.yaml": helmRelease("1.1.0", {}, "app-7"), "untracked.txt": "x" });
    const state = () =>
      fs
        .readdirSync(folder, { recursive: true, encoding: "utf8" })
        .map((path) => [path, fs.statSync(join(folder, path)).mtimeMs]);
    const [untouched, env] = [state(), shop.envWith()];
    const report = await pawl.checkDeclarations("main", folder, { env });
    expect(state()).toEqual(untouched);
    expect([outcomesOf(report), report.unchanged.length]).toEqual([["app-7 changed: passes"], 199]);
    await pawl.checkDeclarations("main", folder, { env });
    const requests = shop.requests
      .filter(({ path }) => path.startsWith("/many/"))
      .map(({ path, status }) => `${path.slice(6)} ${status}`);
    const archives = ["ledger-1.0.0.tgz 200", "ledger-1.1.0.tgz 200"];
    expect(requests.sort()).toEqual(["index.yaml 200", "index.yaml 304", ...archives, ...archives].sort());
  });

  test("gives a clear error for a wrong revision or path", async () => {
    const folder = checkout(shop, { "README.md": "text" });
    await expect(pawl.checkDeclarations("--absent", folder)).rejects.toThrow(/git knows no commit "--absent"/);
    await expect(pawl.checkDeclarations("main", join(folder, "aps"))).rejects.toThrow(/there is no .*aps, at main/);
    await expect(pawl.checkDeclarations("main", shop.newFolder())).rejects.toThrow(/needs a git checkout/);
    expect((await pawl.checkDeclarations("main", folder)).notChecked[0]!.why).toMatch(/declares no HelmRelease/);
  });
});
