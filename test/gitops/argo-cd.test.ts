import { afterAll, describe, expect, test } from "vitest";
import * as pawl from "../../src/engine/index.js";
import { annotated, claim, configMap, crd, deployment, namespace, object } from "../engine/operations/apply/objects.js";
import {
  application,
  checkChange,
  checkout,
  fieldsOf,
  git,
  inNamespace,
  outcomesOf,
  REMOTE,
  web,
} from "./support/checkout.js";
import { type Files, ledger, Shop, under, writeFiles } from "./support/shop.js";

const shop = await Shop.open();
afterAll(() => shop.close());

const BLOCKED = ["ledger changed: error immutable-field"];
const chart = (targetRevision: string, helm: object = {}) => ({
  repoURL: shop.url,
  chart: "ledger",
  targetRevision,
  helm,
});
const inGit = (path: string, more: object = {}) => ({ repoURL: REMOTE, targetRevision: "HEAD", path, ...more });
const declared = (spec: object, metadata?: object): Files => ({
  "argo/ledger.yaml": application("ledger", spec, metadata),
});
const FINALIZER = { finalizers: ["resources-finalizer.argocd.argoproj.io"] };

function set(generators: object[], source: object, name: string, more: object = {}): Files {
  const { metadata, spec } = application(name, { source });
  const body = { spec: { generators, template: { metadata, spec }, ...more } };
  return { "argo/set.yaml": inNamespace("argocd", object("argoproj.io/v1alpha1", "ApplicationSet", "all", body)) };
}

describe.concurrent("an Application", () => {
  test.for<[string, (version: string) => Files]>([
    ["a chart of a repository", (version) => declared({ source: chart(version) })],
    [
      "a chart of a registry",
      (version) => declared({ source: { ...chart(version), repoURL: shop.oci.replace("oci://", "") } }),
    ],
    [
      "a chart in git",
      (version) => ({ ...declared({ source: inGit("ledger") }), ...under("ledger", ledger(version)) }),
    ],
    [
      "a kustomize folder",
      (version) => ({
        ...declared({ source: inGit("web") }),
        "web/kustomization.yaml": { resources: ["../base"] },
        "base/kustomization.yaml": { resources: ["web.yaml"] },
        "base/web.yaml": web(version),
      }),
    ],
    [
      "a directory",
      (version) => ({
        ...declared({ source: inGit("web", { directory: { recurse: true, exclude: "skip/*" } }) }),
        "web/deep/web.yaml": web(version),
        "web/skip/bad.yaml": `kind: [${version}`,
      }),
    ],
    [
      "several sources",
      (version) => ({ ...declared({ sources: [inGit("extra"), chart(version)] }), "extra/settings.yaml": configMap() }),
    ],
    [
      "a parent's directory",
      (version) => ({
        ...declared({ source: chart(version) }),
        "root.yaml": application("root", { source: inGit("argo") }),
      }),
    ],
    [
      "a parent's chart",
      (version) => ({
        "root.yaml": application("root", { source: inGit("apps", { helm: { valuesObject: { version } } }) }),
        "apps/Chart.yaml": { apiVersion: "v2", name: "apps", version: "1.0.0" },
        "apps/templates/ledger.yaml": application("ledger", { source: chart("{{ .Values.version }}") }),
      }),
    ],
    [
      "a list generator",
      (version) =>
        set(
          [
            {
              list: {
                elements: [
                  { app: "ledger", version },
                  { app: "still", version: "1.0.0" },
                ],
              },
            },
          ],
          chart("{{version}}"),
          "{{app}}",
        ),
    ],
    [
      "a git generator's directories",
      (version) => ({
        ...set(
          [{ git: { repoURL: REMOTE, directories: [{ path: "apps/*" }, { path: "apps/old", exclude: true }] } }],
          inGit("{{.path.path}}"),
          "{{.path.basename}}",
          { goTemplate: true },
        ),
        "apps/ledger/web.yaml": web(version),
        "apps/old/web.yaml": web(version),
      }),
    ],
    [
      "a git generator's files",
      (version) => ({
        ...set(
          [{ git: { repoURL: REMOTE, files: [{ path: "apps/**/config.json" }] } }],
          chart("{{chart.version}}"),
          "{{path.basename}}",
        ),
        "apps/ledger/config.json": { chart: { version } },
      }),
    ],
    [
      "a matrix generator",
      (version) => ({
        ...set(
          [
            {
              matrix: {
                generators: [
                  { list: { elements: [{ site: "eu" }] } },
                  { git: { repoURL: REMOTE, files: [{ path: "{{site}}/*/config.json" }] } },
                ],
              },
            },
          ],
          chart("{{version}}"),
          "{{path.basename}}",
        ),
        "eu/ledger/config.json": { version },
        "us/other/config.json": { version },
      }),
    ],
    [
      "a chart with a dependency beside it",
      (version) => ({
        ...declared({ source: inGit("top") }),
        "top/Chart.yaml": {
          apiVersion: "v2",
          name: "top",
          version: "1.0.0",
          dependencies: [{ name: "ledger", version: "*", repository: "file://../ledger" }],
        },
        ...under("ledger", ledger(version)),
      }),
    ],
  ])("is read from %s", async ([, files]) => {
    const [blocked, harmless] = await Promise.all(
      ["2.0.0", "1.1.0"].map((version) => checkChange(shop, files("1.0.0"), files(version))),
    );
    expect([outcomesOf(blocked!), outcomesOf(harmless!)]).toEqual([BLOCKED, ["ledger changed: passes"]]);
    expect(blocked!.declarations[0]!.installer).toBe("argocd");
  });

  test("takes $values, then inline values, then parameters", async () => {
    const helm = {
      valueFiles: ["$values/values/ledger.yaml"],
      values: "mode: inline",
      parameters: [{ name: "mode", value: "a,b" }],
    };
    const before = {
      ...declared({ sources: [chart("1.0.0", helm), { repoURL: REMOTE, ref: "values" }] }),
      "values/ledger.yaml": { replicas: 2, mode: "file" },
    };
    expect(fieldsOf(await checkChange(shop, before, { "values/ledger.yaml": { replicas: 5, mode: "other" } }))).toEqual(
      ["spec.replicas: 2 → 5"],
    );
    const plain = await checkChange(
      shop,
      before,
      declared({ source: chart("1.0.0", { valuesObject: { replicas: 2 } }) }),
    );
    expect(fieldsOf(plain).join()).toMatch(/--mode=a,b → undefined.*undefined → --mode=plain/);
  });

  test("takes a parameter from a file", async () => {
    const helm = { fileParameters: [{ name: "mode", path: "mode.txt" }] };
    const before = {
      ...declared({ source: inGit("ledger", { helm }) }),
      ...under("ledger", ledger("1.0.0", {}, { "mode.txt": "old" })),
    };
    expect(fieldsOf(await checkChange(shop, before, { "ledger/mode.txt": "new" })).join()).toMatch(
      /--mode=old.*--mode=new/,
    );
  });

  test("applies its own kustomize settings", async () => {
    const files = (kustomize: object) => ({
      ...declared({ source: inGit("web", { kustomize }) }),
      "web/kustomization.yaml": { resources: ["web.yaml"] },
      "web/web.yaml": deployment(),
    });
    expect(outcomesOf(await checkChange(shop, files({}), files({ commonLabels: { team: "web" } })))).toEqual(BLOCKED);
  });

  test("reads a tag of its own repository", async () => {
    const folder = checkout(shop, {
      "web/web.yaml": web("1.0.0"),
      ...declared({ source: inGit("web", { targetRevision: "v1.0" }) }),
    });
    git(folder, "tag", "v1.0");
    writeFiles(folder, { "web/web.yaml": web("2.0.0") });
    git(folder, "commit", "--quiet", "--all", "--message=next");
    git(folder, "tag", "v2.0");
    expect(outcomesOf(await pawl.checkDeclarations("main~1", folder))).toEqual([]);
    writeFiles(folder, declared({ source: inGit("web", { targetRevision: "v2.0" }) }));
    expect(outcomesOf(await pawl.checkDeclarations("main", folder))).toEqual(BLOCKED);
  });

  test.for<[string, object, object, string]>([
    ["with the finalizer", FINALIZER, claim(), "error data-at-stake"],
    ["without it", {}, claim(), "passes"],
    [
      "with a PVC that is marked to stay",
      FINALIZER,
      annotated(claim(), { "argocd.argoproj.io/sync-options": "Delete=false" }),
      "passes",
    ],
    ["with a CRD, which Argo CD leaves", FINALIZER, crd("example.test"), "passes"],
    ["with a Namespace", FINALIZER, namespace("books"), "error data-at-stake"],
  ])("that is removed %s", async ([, metadata, held, outcome]) => {
    const before = { ...declared({ source: inGit("web") }, metadata), "web/all.yaml": [deployment(), held] };
    expect(outcomesOf(await checkChange(shop, before, { "argo/ledger.yaml": null }))).toEqual([
      `ledger removed: ${outcome}`,
    ]);
  });

  test.for<[string, (version: string) => Files, RegExp]>([
    [
      "a plugin",
      (version) => ({
        ...declared({ source: inGit("web", { plugin: { name: "tanka" } }) }),
        "web/web.yaml": web(version),
      }),
      /plugin tanka/,
    ],
    [
      "a generator that needs a cluster",
      (version) => set([{ clusters: {} }], chart(version), "{{name}}"),
      /clusters generator needs a cluster/,
    ],
    [
      "a path out of the repository",
      (version) =>
        declared({
          sources: [chart(version, { valueFiles: ["$values/../outside.yaml"] }), { repoURL: REMOTE, ref: "values" }],
        }),
      /leads out of the repository/,
    ],
  ])("with %s is a warning", async ([, files, reason]) => {
    const { findings } = await checkChange(shop, files("1.0.0"), files("2.0.0"));
    expect(findings).toMatchObject([
      { severity: "warning", rule: "declaration-unresolved", message: expect.stringMatching(reason) },
    ]);
  });
});
