import { afterAll, describe, expect, test } from "vitest";
import { annotated, claim, configMap, deployment, job, secret } from "../engine/operations/apply/objects.js";
import {
  application,
  checkChange,
  fluxSource,
  helmRelease,
  inNamespace,
  kustomization,
  outcomesOf,
  REMOTE,
} from "./support/checkout.js";
import { type Files, ledger, Shop, under } from "./support/shop.js";

const shop = await Shop.open();
afterAll(() => shop.close());

const SOURCE = fluxSource("HelmRepository", "shop", { url: shop.url });
const release = (version: string, spec?: object) => [SOURCE, helmRelease(version, spec)];
const STORED = release("1.0.0", { values: { storage: true } });
const cluster = (path: string, spec: object = {}): Files => ({
  "clusters/prod/apps.yaml": kustomization("apps", { path, ...spec }),
});
const listing = (...resources: string[]) => ({ resources: ["settings.yaml", ...resources] });
const APPS = { ...cluster("./apps"), "apps/settings.yaml": configMap() };

function web(tier: string) {
  const made = deployment();
  made.spec.selector.matchLabels.tier = made.spec.template.metadata.labels.tier = tier;
  return made;
}

const raise = (version: string) => ({
  resources: ["../base"],
  patches: [
    {
      target: { kind: "HelmRelease" },
      patch: `[{"op":"replace","path":"/spec/chart/spec/version","value":"${version}"}]`,
    },
  ],
});
const OVERLAY = {
  ...cluster("./apps/prod"),
  "apps/base/kustomization.yaml": { resources: ["ledger.yaml"] },
  "apps/base/ledger.yaml": release("1.0.0"),
  "apps/prod/kustomization.yaml": raise("1.0.0"),
};
const inGit = (targetRevision: string) => ({
  "argo.yaml": application("web", { source: { repoURL: REMOTE, path: "web", targetRevision } }),
  "web/web.yaml": web("a"),
});
const VALUED = {
  "argo.yaml": application("web", {
    source: { repoURL: REMOTE, path: "chart", helm: { valueFiles: ["/values.yaml"] } },
  }),
  "values.yaml": "mode: fast",
  ...under("chart", ledger("1.0.0")),
};
const encrypted = (mode: string) => ({
  "clusters/prod/vars.yaml": inNamespace("flux-system", {
    ...secret({ MODE: mode, OTHER: "ENC[x]" }, "vars"),
    sops: { mac: mode },
  }),
});
const SUBSTITUTED = {
  ...cluster("./apps", { postBuild: { substituteFrom: [{ kind: "Secret", name: "vars" }] } }),
  "apps/ledger.yaml": release("1.0.0", { values: { mode: "${MODE}" } }),
};
const selector = ["/spec/selector/matchLabels/a", "/spec/template/metadata/labels/a"].map((path) => ({
  op: "add",
  path,
  value: "b",
}));
const generated = (text: string) => ({
  "apps/kustomization.yaml": { configMapGenerator: [{ name: "values", literals: [text] }] },
});
const two = (name: string) => ({
  [`clusters/prod/${name}.yaml`]: kustomization(name, { path: `./${name}` }),
  [`${name}/settings.yaml`]: configMap(name),
});

describe.concurrent("a change", () => {
  test.for<[string, Files, Files, string[], string?]>([
    [
      "that leaves a release's file out of its kustomization",
      { ...APPS, "apps/ledger.yaml": STORED, "apps/kustomization.yaml": listing("ledger.yaml") },
      { "apps/kustomization.yaml": listing() },
      ["ledger removed: error data-at-stake", "apps changed: passes"],
    ],
    [
      "that leaves a release's folder out",
      {
        ...APPS,
        "apps/ledger/ledger.yaml": STORED,
        "apps/ledger/kustomization.yaml": { resources: ["ledger.yaml"] },
        "apps/kustomization.yaml": listing("ledger"),
      },
      { "apps/kustomization.yaml": listing() },
      ["ledger removed: error data-at-stake", "apps changed: passes"],
    ],
    [
      "that renames a cluster's folder",
      { ...APPS, "apps/ledger.yaml": STORED },
      { clusters: null, "eu/apps.yaml": kustomization("apps", { path: "./apps" }) },
      [],
    ],
    [
      "that takes a file in again",
      { ...APPS, "apps/ledger.yaml": STORED, "apps/kustomization.yaml": listing() },
      { "apps/kustomization.yaml": listing("ledger.yaml") },
      ["apps changed: passes", "ledger added: passes"],
    ],
    [
      "that removes a Kustomization which orphans its release",
      { ...cluster("./apps", { deletionPolicy: "Orphan" }), "apps/ledger.yaml": STORED },
      { clusters: null, apps: null, "README.md": "" },
      ["apps removed: passes", "ledger removed: passes"],
    ],
    [
      "to an overlay, checked there",
      OVERLAY,
      { "apps/prod/kustomization.yaml": raise("2.0.0") },
      ["ledger changed: error immutable-field"],
      "apps/prod",
    ],
    [
      "to an Application's folder, checked there",
      inGit("HEAD"),
      { "web/web.yaml": web("b") },
      ["web changed: error immutable-field"],
      "web",
    ],
    ["elsewhere", { ...inGit("HEAD"), "other/ledger.yaml": STORED }, { "web/web.yaml": web("b") }, [], "other"],
    [
      "that breaks a file of a plain folder",
      { ...APPS, "apps/web.yaml": web("a") },
      { "apps/web.yaml": "apiVersion: apps/v1\nkind: [Deployment\n" },
      ["apps changed: error declaration-invalid"],
    ],
    [
      "that adds a declaration which does not parse",
      { "a.yaml": STORED },
      { "b.yaml": "apiVersion: helm.toolkit.fluxcd.io/v2\nkind: HelmRelease\nspec: [\n" },
      ["b.yaml added: error declaration-invalid"],
    ],
    ...Object.entries({
      "drops a release's name": { metadata: { namespace: "finance" } },
      "drops a release's kind": { kind: undefined },
      "drops a release's apiVersion": { apiVersion: undefined },
      "misspells a release's kind": { kind: "HelmRelaese" },
      "misspells a release's group": { apiVersion: "helm.fluxcd.io/v2", spec: {} },
    }).map(([title, fields]): [string, Files, Files, string[]] => [
      `that ${title}`,
      { "a.yaml": STORED },
      { "a.yaml": [SOURCE, { ...STORED[1], ...fields }] },
      ["ledger changed: error declaration-invalid"],
    ]),
    [
      "that removes a release beside a namesake, and settings that are no object",
      { "a.yaml": release("1.0.0") },
      { "a.yaml": [SOURCE, configMap("ledger"), { apiVersion: "kind.x-k8s.io/v1alpha4", kind: "Cluster" }] },
      ["ledger removed: passes"],
    ],
    [
      "that drops the name of an object in a plain folder",
      { ...APPS, "apps/web.yaml": web("a") },
      { "apps/web.yaml": { ...web("a"), metadata: {} } },
      ["apps changed: error declaration-invalid"],
    ],
    [
      "that drops the kind of an object in a plain folder",
      { ...APPS, "apps/web.yaml": web("a") },
      { "apps/web.yaml": { ...web("a"), kind: undefined } },
      ["apps changed: error declaration-invalid"],
    ],
    [
      "that adds a declaration without a name",
      { "a.yaml": STORED },
      { "b.yaml": application("", {}) },
      ["b.yaml added: error declaration-invalid"],
    ],
    [
      "that adds one for kubectl create",
      { "a.yaml": STORED },
      { "b.yaml": application("", {}, { generateName: "a-" }) },
      [],
    ],
    ["that breaks a values file", VALUED, { "values.yaml": "mode: [" }, ["web changed: error declaration-invalid"]],
    [
      "that makes a values file a list",
      VALUED,
      { "values.yaml": "- mode" },
      ["web changed: error declaration-invalid"],
    ],
    ["that empties a values file", VALUED, { "values.yaml": "---\n# Nothing yet\n" }, ["web changed: passes"]],
    [
      "of a values file that a filter has encrypted",
      { ...VALUED, "values.yaml": "U2FsdGVkX1a" },
      { "values.yaml": "U2FsdGVkX1b" },
      ["web changed: warning declaration-unresolved"],
    ],
    [
      "that removes a release from a file that had a fault before",
      { "a.yaml": [...release("1.0.0"), configMap("")] },
      { "a.yaml": [SOURCE, configMap("")] },
      ["a.yaml changed: warning declaration-unresolved", "ledger removed: passes"],
    ],
    [
      "that adds a release whose values are all in an unknown variable",
      { ...SUBSTITUTED, ...encrypted("ENC[a]"), "apps/ledger.yaml": [SOURCE] },
      {
        "apps/ledger.yaml": [
          ...release("1.0.0", { valuesFrom: [{ kind: "ConfigMap", name: "all" }] }),
          inNamespace("finance", configMap("all", { "values.yaml": "${MODE}" })),
        ],
      },
      ["apps changed: warning declaration-unresolved", "ledger added: warning declaration-unresolved"],
    ],
    [
      "that misspells a source",
      { "a.yaml": STORED },
      { "a.yaml": [fluxSource("HelmRepository", "shoop", { url: shop.url }), STORED[1]] },
      ["ledger changed: error declaration-invalid"],
    ],
    [
      "that adds a release whose source only the cluster has",
      { "README.md": "" },
      { "a.yaml": helmRelease("1.0.0") },
      ["ledger added: warning declaration-unresolved"],
    ],
    ["of a branch", inGit("main"), inGit("release-1.x"), ["web changed: warning declaration-unresolved"]],
    ["of a name for the default branch", inGit("main"), inGit("HEAD"), ["web changed: passes"]],
    [
      "of an encrypted variable",
      { ...SUBSTITUTED, ...encrypted("ENC[a]") },
      encrypted("ENC[b]"),
      ["ledger changed: warning declaration-unresolved"],
    ],
    [
      "by an older form of post-renderer",
      { "a.yaml": release("1.0.0") },
      {
        "a.yaml": release("1.0.0", {
          postRenderers: [{ kustomize: { patchesJson6902: [{ target: { kind: "Deployment" }, patch: selector }] } }],
        }),
      },
      ["ledger changed: error immutable-field"],
    ],
    [
      "to an object that moves to another Kustomization",
      { ...two("old"), ...two("new"), "old/web.yaml": web("a") },
      { "old/web.yaml": null, "new/web.yaml": web("b") },
      ["new changed: error immutable-field", "old changed: passes"],
    ],
    [
      "of a Job that Flux is to recreate",
      { ...cluster("./apps", { force: true }), "apps/job.yaml": job() },
      { "apps/job.yaml": job("seed", { tag: "2" }) },
      ["apps changed: passes"],
    ],
    [
      "of a PVC that Flux is to recreate",
      { ...cluster("./apps"), "apps/data.yaml": claim() },
      {
        "apps/data.yaml": annotated(
          { ...claim(), spec: { ...claim().spec, accessModes: ["ReadWriteMany"] } },
          { "kustomize.toolkit.fluxcd.io/force": "enabled" },
        ),
      },
      ["apps changed: error immutable-field"],
    ],
    [
      "of a generated ConfigMap",
      { ...cluster("./apps"), ...generated("a=1") },
      generated("a=2"),
      ["apps changed: passes"],
    ],
  ])("%s", async ([, before, after, outcomes, path]) => {
    expect(outcomesOf(await checkChange(shop, before, after, { path }))).toEqual(outcomes);
  });

  test("is not judged with another cluster's values", async () => {
    const valuesFrom = [{ kind: "ConfigMap", name: "extra", optional: true }];
    const clusters = ["prod", "test"].map((name) => ({
      [`clusters/${name}/apps.yaml`]: kustomization("apps", { path: `./envs/${name}` }),
      [`envs/${name}/kustomization.yaml`]: { resources: ["../../base", ...(name === "test" ? ["extra.yaml"] : [])] },
    }));
    const before = Object.assign({}, ...clusters, {
      "envs/test/extra.yaml": inNamespace("finance", configMap("extra", { "values.yaml": "keepSelector: true" })),
      "base/kustomization.yaml": { resources: ["ledger.yaml"] },
      "base/ledger.yaml": release("1.0.0", { valuesFrom }),
    });
    const { declarations } = await checkChange(shop, before, { "base/ledger.yaml": release("2.0.0", { valuesFrom }) });
    expect(declarations.map(({ scope, verdict }) => `${scope} ${verdict}`)).toEqual([
      "clusters/prod block",
      "clusters/test pass",
    ]);
  });

  test("does not show a value that came from a Secret", async () => {
    const files = (mode: string) => ({
      "a.yaml": [
        ...release("1.0.0", { valuesFrom: [{ kind: "Secret", name: "login" }] }),
        secret({ "values.yaml": `replicas: 2\nmode: ${mode}` }),
      ],
    });
    const report = JSON.stringify(await checkChange(shop, files("hunter2old"), files("hunter2new")));
    expect(report).toContain("--mode=(hidden)");
    expect(report).not.toContain("hunter2");
  });
});
