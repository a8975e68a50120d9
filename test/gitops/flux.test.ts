import { execFileSync } from "node:child_process";
import * as fs from "node:fs";
import { join } from "node:path";
import { afterAll, describe, expect, test } from "vitest";
import * as pawl from "../../src/engine/index.js";
import { claim, configMap, crd, deployment, object, secret } from "../engine/operations/apply/objects.js";
import { installFromConda } from "../support/installed.js";
import {
  checkChange,
  checkout,
  fieldsOf,
  fluxSource,
  helmRelease,
  kustomization,
  outcomesOf,
  REMOTE,
} from "./support/checkout.js";
import { type Files, LOGIN, ledger, Shop, under, writeFiles } from "./support/shop.js";

const shop = await Shop.open();
afterAll(() => shop.close());

const SOURCE = fluxSource("HelmRepository", "shop", { url: shop.url });
const BLOCKED = ["ledger changed: error immutable-field"];
const release = (version: string, spec?: object, ...others: object[]): Files => ({
  "apps/ledger.yaml": [SOURCE, helmRelease(version, spec), ...others],
});
const ARGS = "spec.template.spec.containers[main].args[]";

describe.concurrent("a HelmRelease", () => {
  const byRef = { chart: undefined, chartRef: { kind: "OCIRepository", name: "ledger" } };
  const inGit = { chart: { spec: { chart: "./charts/ledger", sourceRef: { kind: "GitRepository", name: "fleet" } } } };
  test.for<[string, (version: string) => Files]>([
    ["a HelmRepository", (version) => release(version)],
    ["a range", (version) => release(`~${version}`)],
    [
      "an OCI HelmRepository",
      (version) => ({
        "a.yaml": [fluxSource("HelmRepository", "shop", { type: "oci", url: shop.oci }), helmRelease(version)],
      }),
    ],
    [
      "an OCIRepository's tag",
      (tag) => release("", byRef, fluxSource("OCIRepository", "ledger", { url: `${shop.oci}/ledger`, ref: { tag } })),
    ],
    [
      "an OCIRepository's range",
      (version) =>
        release(
          "",
          byRef,
          fluxSource("OCIRepository", "ledger", { url: `${shop.oci}/ledger`, ref: { semver: `~${version}` } }),
        ),
    ],
    [
      "a HelmChart",
      (version) =>
        release(
          "",
          { chart: undefined, chartRef: { kind: "HelmChart", name: "c" } },
          fluxSource("HelmChart", "c", helmRelease(version).spec.chart.spec),
        ),
    ],
    [
      "a GitRepository",
      (version) => ({
        ...release("", inGit, fluxSource("GitRepository", "fleet", { url: REMOTE })),
        ...under("charts/ledger", ledger(version)),
      }),
    ],
  ])("is read from %s", async ([, files]) => {
    const [blocked, harmless] = await Promise.all(
      ["2.0.0", "1.1.0"].map((version) => checkChange(shop, files("1.0.0"), files(version))),
    );
    expect([outcomesOf(blocked!), outcomesOf(harmless!)]).toEqual([BLOCKED, ["ledger changed: passes"]]);
    expect(blocked).toMatchObject({
      verdict: "block",
      declarations: [{ installer: "flux", from: "1.0.0", to: "2.0.0" }],
    });
  });

  test("takes the values files of its chart", async () => {
    const chart = {
      spec: { ...inGit.chart.spec, valuesFiles: ["charts/ledger/values.yaml", "./charts/ledger/large.yaml"] },
    };
    const before = {
      ...release("", { chart }, fluxSource("GitRepository", "fleet", { url: REMOTE })),
      ...under("charts/ledger", ledger("1.0.0", {}, { "large.yaml": { replicas: 3 } })),
    };
    expect(fieldsOf(await checkChange(shop, before, { "charts/ledger/large.yaml": { replicas: 4 } }))).toEqual([
      "spec.replicas: 3 → 4",
    ]);
  });

  test("has each side's own values, and its findings stand at its line", async () => {
    const cured = await checkChange(shop, release("1.0.0"), release("2.0.0", { values: { keepSelector: true } }));
    expect(outcomesOf(cured)).toEqual(["ledger changed: passes"]);
    const lost = await checkChange(shop, release("1.0.0", { values: { storage: true } }), release("1.0.0"));
    expect(outcomesOf(lost)).toEqual(["ledger changed: error data-at-stake"]);
    expect(lost.findings[0]!.origin).toEqual({
      file: "apps/ledger.yaml",
      line: JSON.stringify(SOURCE, null, 1).split("\n").length + 2,
    });
  });

  test("takes valuesFrom in order, then values, then a targetPath", async () => {
    const holders = [
      configMap("first", { "values.yaml": "replicas: 2\nmode: first" }),
      configMap("second", { other: "replicas: 3" }),
      secret({ mode: "from-secret" }, "third"),
    ];
    const valuesFrom = [
      { kind: "ConfigMap", name: "first" },
      { kind: "ConfigMap", name: "second", valuesKey: "other" },
      { kind: "Secret", name: "third", valuesKey: "mode", targetPath: "mode" },
      { kind: "Secret", name: "absent", optional: true },
    ];
    const report = await checkChange(
      shop,
      release("1.0.0"),
      release("1.0.0", { valuesFrom, values: { mode: "inline" } }, ...holders),
    );
    expect(outcomesOf(report)).toEqual(["ledger changed: passes"]);
    expect(fieldsOf(report)).toEqual(
      expect.arrayContaining(["spec.replicas: 1 → 3", `${ARGS}: undefined → --mode=(hidden)`]),
    );
  });

  test("runs its post-renderers", async () => {
    const patch = JSON.stringify(
      ["/spec/selector/matchLabels/tier", "/spec/template/metadata/labels/tier"].map((path) => ({
        op: "remove",
        path,
      })),
    );
    const postRenderers = [{ kustomize: { patches: [{ target: { kind: "Deployment" }, patch }] } }];
    expect(outcomesOf(await checkChange(shop, release("1.0.0"), release("2.0.0", { postRenderers })))).toEqual([
      "ledger changed: passes",
    ]);
  });

  test("follows its CRD policy", async () => {
    const withCrd = (version: string, fields: any) =>
      ledger(version, {}, { "crds/widgets.yaml": crd("example.test", "Widget", fields) });
    const size = { type: "integer" };
    const url = shop.publish("crds", [
      withCrd("1.0.0", { size }),
      withCrd("1.1.0", { size, colour: { type: "string" } }),
    ]);
    const files = (version: string, spec?: object) => ({
      "a.yaml": [fluxSource("HelmRepository", "shop", { url }), helmRelease(version, spec)],
    });
    expect(outcomesOf(await checkChange(shop, files("1.0.0"), files("1.1.0")))).toEqual([
      "ledger changed: warning crd-not-upgraded",
    ]);
    expect(
      outcomesOf(await checkChange(shop, files("1.0.0"), files("1.1.0", { upgrade: { crds: "CreateReplace" } }))),
    ).toEqual(["ledger changed: passes"]);
  });

  test("is named as Flux names it, and reinstalled when that name changes", async () => {
    const values = { storage: true };
    const report = await checkChange(
      shop,
      release("1.0.0", { values }),
      release("1.0.0", { values, targetNamespace: "books" }),
    );
    expect(outcomesOf(report)).toEqual(["ledger removed: error data-at-stake", "ledger added: passes"]);
    expect(report.declarations[1]!.changes.map(({ object }) => `${object.namespace}/${object.name}`)).toContain(
      "books/books-ledger",
    );
  });

  test("that only moves, or changes its interval, is not rendered", async () => {
    const report = await checkChange(shop, release("1.0.0"), {
      "apps/ledger.yaml": null,
      "new/ledger.yaml": [SOURCE, helmRelease("1.0.0", { interval: "5m" })],
    });
    expect(report).toMatchObject({ verdict: "pass", declarations: [], unchanged: [{ name: "ledger" }] });
  });

  test("gets its repository's login, which the host of an archive does not", async () => {
    const other = await Shop.open();
    const index = fs.readFileSync(join(shop.folder, "served/main/index.yaml"), "utf8");
    fs.mkdirSync(join(shop.folder, "served/split"));
    fs.writeFileSync(
      join(shop.folder, "served/split/index.yaml"),
      index.replaceAll("- ledger-", `- ${other.url}/ledger-`),
    );
    const source = fluxSource("HelmRepository", "shop", {
      url: `${shop.base}/private/split`,
      secretRef: { name: "login" },
    });
    const files = (version: string) => ({ "a.yaml": [source, secret(LOGIN), helmRelease(version)] });
    const report = await checkChange(shop, files("1.0.0"), files("2.0.0")).finally(() => other.close());
    expect(outcomesOf(report)).toEqual(BLOCKED);
    expect(other.requests.map(({ authorization }) => authorization)).toEqual([undefined, undefined]);
    expect(JSON.stringify(report)).not.toContain(LOGIN.password);
  });
});

describe.concurrent("a Kustomization", () => {
  const withSelector = (tier: string) => {
    const web = deployment();
    web.spec.selector.matchLabels.tier = web.spec.template.metadata.labels.tier = tier;
    return web;
  };

  test("gives each cluster's release its own patches and variables", async () => {
    const cluster = (version: string, spec: object = {}) =>
      kustomization("apps", { path: "./apps", postBuild: { substitute: { VERSION: version } }, ...spec });
    const patches = [
      { target: { kind: "HelmRelease" }, patch: '[{"op":"add","path":"/spec/values","value":{"keepSelector":true}}]' },
    ];
    const clusters = (version: string) => ({
      "clusters/prod/apps.yaml": cluster(version),
      "clusters/test/apps.yaml": cluster(version, { patches }),
    });
    const report = await checkChange(
      shop,
      { ...release("${VERSION:=0.0.0}"), ...clusters("1.0.0") },
      clusters("2.0.0"),
      { path: "apps" },
    );
    expect(report.declarations.map(({ scope, verdict }) => `${scope} ${verdict}`)).toEqual([
      "clusters/prod block",
      "clusters/test pass",
    ]);
  });

  test("reads the artifact of its own cluster's generator", async () => {
    const cluster = (name: string) => ({
      [`clusters/${name}/apps.yaml`]: kustomization("apps", {
        path: "./",
        sourceRef: { kind: "ExternalArtifact", name: "apps" },
      }),
      [`clusters/${name}/artifacts.yaml`]: object("source.extensions.fluxcd.io/v1beta1", "ArtifactGenerator", "all", {
        spec: { artifacts: [{ name: "apps", copy: [{ from: `@fleet/apps/${name}/**`, to: "@artifact/" }] }] },
      }),
      [`apps/${name}/ledger.yaml`]: [SOURCE, helmRelease("1.0.0")],
    });
    const report = await checkChange(
      shop,
      { ...cluster("prod"), ...cluster("test") },
      { "apps/prod/ledger.yaml": [SOURCE, helmRelease("2.0.0")] },
    );
    expect(report.declarations).toMatchObject([
      { scope: "clusters/prod", verdict: "block", origin: { file: "apps/prod/ledger.yaml" } },
    ]);
    expect(report.unchanged).toHaveLength(3);
  });

  test("is itself an installation of its plain objects, and prunes only if it says so", async () => {
    const files = (prune: boolean) => ({
      "cluster/web.yaml": kustomization("web", { path: "./web", prune }),
      "web/web.yaml": withSelector("a"),
      "web/data.yaml": claim(),
    });
    expect(outcomesOf(await checkChange(shop, files(true), { "web/web.yaml": withSelector("b") }))).toEqual([
      "web changed: error immutable-field",
    ]);
    expect(outcomesOf(await checkChange(shop, files(true), { "web/data.yaml": null }))).toEqual([
      "web changed: error data-at-stake",
    ]);
    expect(outcomesOf(await checkChange(shop, files(false), { "web/data.yaml": null }))).toEqual([
      "web changed: passes",
    ]);
  });

  test.for<[string, object, string]>([
    ["prunes", { prune: true }, "error data-at-stake"],
    ["does not prune", { prune: false }, "passes"],
  ])("that %s decides on a HelmRelease that leaves it", async ([, spec, outcome]) => {
    const before = {
      "cluster/apps.yaml": kustomization("apps", { path: "./apps", ...spec }),
      ...release("1.0.0", { values: { storage: true } }),
    };
    expect(outcomesOf(await checkChange(shop, before, { "apps/ledger.yaml": SOURCE }))).toEqual([
      `ledger removed: ${outcome}`,
    ]);
  });

  test("that no longer builds is an error, and what it led to is not taken for removed", async () => {
    const before = {
      "cluster/apps.yaml": kustomization("apps", { path: "./apps" }),
      "apps/kustomization.yaml": { resources: ["ledger.yaml"] },
      ...release("1.0.0", { values: { storage: true } }),
    };
    const report = await checkChange(
      shop,
      before,
      { "apps/kustomization.yaml": { resources: ["ledger.yaml", "absent.yaml"] } },
      { path: "apps" },
    );
    expect(outcomesOf(report)).toEqual(["apps changed: error declaration-invalid"]);
    expect(report.findings[0]!.message).toContain("absent.yaml");
    expect(JSON.stringify(report)).not.toMatch(/pawl-\w{6}/);
  });

  test("builds what the flux program builds", async () => {
    const flux = join(await installFromConda("flux", "2.8"), "bin/flux");
    const spec = {
      path: "./web",
      targetNamespace: "shop",
      namePrefix: "eu-",
      components: ["../extra"],
      commonMetadata: { labels: { team: "web" }, annotations: { owner: "ops" } },
      images: [
        {
          name: deployment().spec.template.spec.containers[0].image.split(":")[0],
          newName: "mirror.test/web",
          newTag: "9",
        },
      ],
      patches: [{ target: { kind: "Deployment" }, patch: '[{"op":"add","path":"/spec/replicas","value":4}]' }],
      postBuild: { substitute: { region: "eu-west", Empty: "" } },
    };
    const texts = [
      "${region}",
      "${absent:=fallback}",
      "x${Empty:-none}",
      "${region:0:2}",
      "${region/west/east}",
      "${region^^}",
      "$${region}",
      "$region",
      "x${#region}",
      "${region%-*}",
      "${region##*-}",
      "${region#*e}",
      "${region%%e*}x",
      "${region^}",
      "${region//e/o}",
      "${region/#eu/us}",
      "${region/%west/east}",
    ];
    const skipped = {
      ...configMap("raw", { text: "${region}" }),
      metadata: { name: "raw", annotations: { "kustomize.toolkit.fluxcd.io/substitute": "disabled" } },
    };
    const folder = checkout(shop, {
      "cluster/web.yaml": kustomization("web", spec),
      "web/web.yaml": deployment(),
      "web/deep/settings.yaml": [
        configMap("settings", Object.fromEntries(texts.map((text, index) => [`key${index}`, text]))),
        skipped,
      ],
      "web/base/kustomization.yaml": { resources: ["own.yaml"] },
      "web/base/own.yaml": configMap("own"),
      "web/base/unused.yaml": configMap("unused"),
      "extra/kustomization.yaml": {
        apiVersion: "kustomize.config.k8s.io/v1alpha1",
        kind: "Component",
        resources: ["more.yaml"],
      },
      "extra/more.yaml": configMap("more"),
    });
    const args = [
      "build",
      "kustomization",
      "web",
      "--path=./web",
      "--kustomization-file=cluster/web.yaml",
      "--dry-run",
    ];
    const built = execFileSync(flux, args, {
      cwd: folder,
      encoding: "utf8",
      env: { KUBECONFIG: "/dev/null", HOME: shop.folder },
    });
    // Flux's own build becomes the new side, so any difference is a change.
    fs.rmSync(join(folder, "web"), { recursive: true });
    writeFiles(folder, {
      "cluster/web.yaml": kustomization("web", { path: "./web" }),
      "web/all.yaml": built.replace(/^ +kustomize.toolkit.fluxcd.io\/name.*\n/gm, ""),
    });
    const { declarations } = await pawl.checkDeclarations("main", folder);
    expect(built).toContain("eu-east");
    expect(declarations.find(({ name }) => name === "web")!.changes).toEqual([]);
  });
});

describe.concurrent("what cannot be resolved", () => {
  const other = (version: string) => ({ "other.yaml": helmRelease(version, {}, "other") });
  const sops = { ...secret({ "values.yaml": "ENC[AES256_GCM,data:x]" }, "values"), sops: { mac: "x" } };
  const fromSecret = { valuesFrom: [{ kind: "Secret", name: "values" }] };
  const at = (kind: string, spec: object) => (version: string) => ({
    ...release(
      version,
      { chart: { spec: { chart: "ledger", version, sourceRef: { kind, name: "hidden" } } } },
      fluxSource(kind, "hidden", spec),
    ),
  });
  test.for<[string, (version: string) => Files, RegExp]>([
    ["an encrypted value", (version) => release(version, fromSecret, sops), /Secret values are encrypted/],
    ["a value that only the cluster has", (version) => release(version, fromSecret), /not in the repository/],
    ["a private repository", at("HelmRepository", { url: `${shop.base}/private/main` }), /401/],
    ["a bucket", (version) => at("Bucket", { bucketName: version })(version), /Bucket/],
  ])("%s is a warning with its reason, and the others are still checked", async ([, files, reason]) => {
    const report = await checkChange(
      shop,
      { ...files("1.0.0"), ...other("1.0.0") },
      { ...files("1.1.0"), ...other("2.0.0") },
    );
    expect(outcomesOf(report)).toEqual([
      "other changed: error immutable-field",
      "ledger changed: warning declaration-unresolved",
    ]);
    expect(report.findings[1]!.message).toMatch(reason);
  });

  test("is quiet while it does not change", async () => {
    const report = await checkChange(
      shop,
      { ...release("1.0.0", fromSecret, sops), ...other("1.0.0") },
      other("1.1.0"),
    );
    expect(report).toMatchObject({
      verdict: "pass",
      unchanged: [{ name: "ledger", unresolved: [expect.stringContaining("encrypted")] }],
    });
  });

  test.for<[string, Files, RegExp]>([
    ["a version that does not exist", release("1.9.9"), /no version 1.9.9.*nearest/],
    ["a file that no longer parses", { "apps/ledger.yaml": "kind: [HelmRelease\n" }, /apps\/ledger.yaml:\d/],
  ])("%s is an error", async ([, after, reason]) => {
    const report = await checkChange(shop, release("1.0.0", { values: { storage: true } }), after);
    expect(outcomesOf(report)).toEqual(["ledger changed: error declaration-invalid"]);
    expect(report.findings[0]!.message).toMatch(reason);
  });
});
