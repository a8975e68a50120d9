import * as fs from "node:fs";
import { gunzipSync, gzipSync } from "node:zlib";
import { afterAll, describe, expect, inject } from "vitest";
import * as pawl from "../../src/engine/index.js";
import { parseYamlDocuments } from "../../src/inputs/sources/yaml/documents.js";
import { binding, configMap, deployment, object } from "../engine/operations/apply/objects.js";
import { isWrite, type Scene, test } from "../engine/operations/apply/scene.js";
import { helm } from "../helm/charts.js";
import { runPawl } from "../support/pawl.js";
import { application, checkChange, fluxSource, helmRelease, inNamespace, outcomesOf } from "./support/checkout.js";
import { applyNow } from "./support/cluster.js";
import { LOGIN, ledger, Shop } from "./support/shop.js";

const shop = await Shop.open();
afterAll(() => shop.close());

const install = (scene: Scene, name: string, version: string, ...flags: string[]) =>
  helm(scene, "install", name, shop.archive("main", `ledger-${version}`), ...flags);
const scan = (scene: Scene, urls: string[], options: pawl.ScanOptions = {}) =>
  pawl.scan(scene.cluster, { namespace: scene.home, env: shop.envWith(...urls), ...options });

/** `ledger helm 1.0.0 → 2.0.0 block, 1.4.0` */
function rowsOf({ installations }: pawl.ScanReport): string[] {
  return installations.map(({ name, installer, version, newest, safest }) =>
    [name, installer, version, newest && `→ ${newest.version} ${newest.verdict}, ${safest?.version}`]
      .filter(Boolean)
      .join(" "),
  );
}

describe.concurrent("Helm's releases", () => {
  test("are each checked with their own values, and nothing is written", async ({ scene }) => {
    await Promise.all([
      install(scene, "blocked", "1.0.0"),
      install(scene, "current", "2.0.0"),
      install(scene, "ready", "1.1.0", "--set=keepSelector=true"),
    ]);
    const report = await scan(scene, [shop.url]);
    expect(rowsOf(report)).toEqual([
      "blocked helm 1.0.0 → 2.0.0 block, 1.4.0",
      "current helm 2.0.0",
      "ready helm 1.1.0 → 2.0.0 pass, 2.0.0",
    ]);
    expect(report.verdict).toBe("block");
    expect(scene.proxy.requests.filter(isWrite)).toEqual([]);

    const { status, stdout } = await runPawl(
      ["scan", "-n", scene.home, "--kubeconfig", inject("kubeconfig")],
      shop.envWith(shop.url),
    );
    expect(status).toBe(1);
    expect(stdout).toMatch(
      /^NAME +NAMESPACE +INSTALLER +VERSION +NEWEST +VERDICT +SAFEST\nblocked .* 1.0.0 +2.0.0 +blocked: a selector changes +1.4.0$/m,
    );
  });

  test("are matched to a repository by their metadata, or said not to be", async ({ scene }) => {
    await install(scene, "ledger", "1.4.0");
    const namesake = shop.publish(
      "namesake",
      ["1.4.0", "9.0.0"].map((version) => ledger(version, { home: "https://other.example.test" })),
    );
    const fork = shop.publish(
      "fork",
      ["1.4.0", "1.5.0"].map((version) => ledger(version)),
    );
    const reasonOf = async (...urls: string[]) => {
      const { verdict, installations } = await scan(scene, urls);
      return `${verdict}: ${installations[0]!.newest?.version ?? installations[0]!.notChecked[0]?.why}`;
    };
    expect(await reasonOf(namesake, shop.url)).toBe("block: 2.0.0");
    expect(await reasonOf(namesake)).toMatch(/^pass: none of the repositories .* has its chart ledger/);
    expect(await reasonOf(fork, shop.url)).toMatch(/^warn: its repository is ambiguous: .*fork and .*main/);
    expect(await reasonOf(`${shop.base}/private/main`)).toMatch(/^warn: .*private\/main could not be read/);
    expect(await reasonOf(`${shop.base}/absent`, fork)).toBe("warn: 1.5.0");
  });

  test("are seen by their workloads where Secrets may not be read", async ({ scene }) => {
    await install(scene, "ledger", "1.0.0");
    const user = `${scene.home}-viewer`;
    await applyNow(scene, binding("view", [{ kind: "User", name: user }], { kind: "ClusterRole", name: "view" }));
    const cluster = await pawl.connect({ kubeconfig: inject("kubeconfig"), as: user });
    const look = () => pawl.scan(cluster, { namespace: scene.home, env: shop.envWith(shop.url) });
    await expect.poll(async () => (await look()).installations.length).toBe(1);
    const report = await look().finally(() => cluster.close());
    expect(report.installations).toMatchObject([
      { name: "ledger", installer: "helm", version: "1.0.0", newest: { version: "2.0.0" } },
    ]);
    expect(report.installations[0]!.newest!.findings.map(({ rule }) => rule)).toContain("values-unknown");
    expect(report.installations[0]!.newest!.findings.map(({ rule }) => rule)).not.toContain("installer-forbidden");
    expect(report.notChecked).toContainEqual({
      what: expect.stringContaining("Secret"),
      why: expect.stringContaining("you may not list them"),
    });
  });

  test("say what another Kubernetes version breaks, and which upgrade cures it", async ({ scene }) => {
    const budget = (apiVersion: string) =>
      object(apiVersion, "PodDisruptionBudget", "budget", { spec: { maxUnavailable: 1, selector: {} } });
    const charts = { "1.0.0": "v1beta1", "1.1.0": "v1beta1", "1.2.0": "v1", "1.3.0": "v1" };
    const url = shop.publish(
      "budgets",
      Object.entries(charts).map(([version, api]) =>
        ledger(version, {}, { "templates/budget.yaml": budget(`policy/${api}`) }),
      ),
    );
    // No server that the tests have still serves the API, so the record is written as an older cluster would hold it.
    await helm(scene, "install", "ledger", shop.archive("budgets", "ledger-1.2.0"));
    const record = await scene.live(object("v1", "Secret", "sh.helm.release.v1.ledger.v1"));
    const release = gunzipSync(Buffer.from(atob(record.data.release), "base64"))
      .toString()
      .replaceAll("1.2.0", "1.0.0")
      .replaceAll("policy/v1", "policy/v1beta1");
    await scene.edit(record, { data: { release: btoa(gzipSync(release).toString("base64")) } }, "test");
    const [broken, older] = await Promise.all(
      ["1.25", "1.24"].map((kubeVersion) => scan(scene, [url], { kubeVersion })),
    );
    expect(broken!.installations).toMatchObject([
      { cure: "1.2.0", findings: [{ rule: "api-removed", remedy: expect.stringContaining("1.2.0") }] },
    ]);
    expect(older!.installations[0]!.findings).toEqual([]);
  });
});

describe.concurrent("other installers", () => {
  test("pawl, kapp and kubectl are listed", async ({ scene }) => {
    const source = await pawl.openSource("ledger", { repo: shop.url, chartVersion: "1.1.0", env: shop.envWith() });
    await pawl.apply(scene.admin, scene.id, source, { settleMs: 0 });
    const labelled = (subject: any, labels: object) => ({ ...subject, metadata: { ...subject.metadata, labels } });
    await applyNow(
      scene,
      labelled(configMap("tools", { spec: '{"labelKey":"kapp.k14s.io/app","labelValue":"17"}' }), {
        "kapp.k14s.io/is-app": "",
      }),
    );
    await applyNow(
      scene,
      labelled(deployment("tools"), { "kapp.k14s.io/app": "17", "app.kubernetes.io/version": "0.3.0" }),
    );
    await scene.admin.create(scene.placed(deployment("web")), { fieldManager: "kubectl-create" });
    expect(rowsOf(await scan(scene, []))).toEqual([
      "demo pawl 1.1.0 → 2.0.0 block, 1.4.0",
      "tools kapp 0.3.0",
      "web kubectl",
    ]);
  });

  test("a HelmRelease is one row, with its own repository and login", async ({ scene }) => {
    await Promise.all(["open", "closed"].map((name) => install(scene, name, "1.0.0")));
    const sourceRef = { kind: "HelmRepository", name: "absent" };
    const objects = [
      fluxSource("HelmRepository", "shop", { url: `${shop.base}/private/main`, secretRef: { name: "login" } }),
      fluxSource("HelmRepository", "absent", { url: `${shop.base}/private/main` }),
      object("v1", "Secret", "login", { stringData: LOGIN }),
      helmRelease("1.0.0", {}, "open"),
      helmRelease("1.0.0", { chart: { spec: { chart: "ledger", sourceRef } } }, "closed"),
    ];
    for (const each of objects) await applyNow(scene, inNamespace(scene.home, each));
    const report = await scan(scene, []);
    expect(rowsOf(report)).toEqual(["closed flux 1.0.0", "open flux 1.0.0 → 2.0.0 block, 1.4.0"]);
    expect(report.installations[0]!.findings).toMatchObject([
      { rule: "versions-unknown", message: expect.stringContaining("401") },
    ]);
  });

  test("an Application is checked with its own values, from the version that it has reached", async ({ scene }) => {
    const status = { sync: { status: "OutOfSync", revision: "2.0.0" }, history: [{ revision: "1.0.0" }] };
    for (const [name, keepSelector] of [
      ["blocked", false],
      ["ready", true],
    ] as const) {
      const text = await helm(scene, "template", name, shop.archive("main", "ledger-1.0.0"));
      const [{ object: made }] = (await pawl.readObjects(await scene.write(`${name}.yaml`, text))) as any;
      made.metadata.annotations = { "argocd.argoproj.io/tracking-id": `${name}:apps/Deployment:${scene.home}/${name}` };
      await scene.admin.create(scene.placed(made), { fieldManager: "argocd-controller" });
      const source = {
        repoURL: shop.url,
        chart: "ledger",
        targetRevision: "1.0.0",
        helm: { valuesObject: { keepSelector } },
      };
      await applyNow(
        scene,
        inNamespace(scene.home, {
          ...application(name, { source, destination: { name: "in-cluster", namespace: scene.home } }),
          status,
        }),
      );
    }
    expect(rowsOf(await scan(scene, []))).toEqual([
      "blocked argocd 1.0.0 → 2.0.0 block, 1.4.0",
      "ready argocd 1.0.0 → 2.0.0 pass, 2.0.0",
    ]);
  });

  test("an Application gets the login of its own repository, and says what is only in git", async ({ scene }) => {
    const urls = Object.fromEntries(
      ["team", "team-b"].map((name) => [
        name,
        shop.publish(name, [ledger("1.0.0"), ledger("1.1.0")]).replace(shop.base, `${shop.base}/private`),
      ]),
    );
    const labels = { "argocd.argoproj.io/secret-type": "repo-creds" };
    await applyNow(scene, {
      ...object("v1", "Secret", "login", { stringData: { ...LOGIN, url: urls.team } }),
      metadata: { name: "login", labels },
    });
    for (const [name, repoURL, valueFiles] of [
      ["git-values", urls.team, ["$values/ledger.yaml"]],
      ["neighbour", urls["team-b"], []],
      ["own", urls.team, ["./values.yaml"]],
    ] as const) {
      const source = { repoURL, chart: "ledger", targetRevision: "1.0.0", helm: { valueFiles } };
      const destination = { name: "in-cluster", namespace: scene.home };
      await applyNow(scene, inNamespace(scene.home, application(name, { source, destination })));
    }
    const [gitValues, neighbour, own] = (await scan(scene, [])).installations;
    expect(own).toMatchObject({ newest: { version: "1.1.0", verdict: "pass" } });
    expect(neighbour!.findings).toMatchObject([{ rule: "versions-unknown", message: expect.stringContaining("401") }]);
    expect(shop.requests.filter(({ path, authorization }) => path.includes("team-b") && authorization)).toEqual([]);
    expect(gitValues!.newest).toBeUndefined();
    expect(gitValues!.findings).toMatchObject([
      { severity: "warning", message: expect.stringContaining("$values/ledger.yaml is not in the cluster") },
    ]);
  });

  test("a HelmRelease is checked after its post-renderers, and one from git has no newest version", async ({
    scene,
  }) => {
    await Promise.all(["patched", "git"].map((name) => install(scene, name, "1.0.0")));
    const patch = JSON.stringify([{ op: "remove", path: "/spec/selector/matchLabels/tier" }]);
    const postRenderers = [{ kustomize: { patches: [{ target: { kind: "Deployment" }, patch }] } }];
    const sourceRef = { kind: "GitRepository", name: "charts" };
    const objects = [
      fluxSource("HelmRepository", "shop", { url: shop.url }),
      fluxSource("GitRepository", "charts", { url: `${shop.base}/charts.git` }),
      helmRelease("1.0.0", { postRenderers }, "patched"),
      helmRelease("", { chart: { spec: { chart: "./ledger", sourceRef } } }, "git"),
    ];
    for (const each of objects) await applyNow(scene, inNamespace(scene.home, each));
    const report = await scan(scene, []);
    expect(rowsOf(report)).toEqual(["git flux 1.0.0", "patched flux 1.0.0 → 2.0.0 pass, 2.0.0"]);
    expect(report.installations[0]!.notChecked[0]!.why).toContain("GitRepository charts");
  });

  test("a Subscription and a ClusterExtension are offered their catalog's versions", async ({ scene }) => {
    const csv = (name: string, version: string, tier: string) => {
      const labels = { app: name, tier };
      const spec = {
        selector: { matchLabels: labels },
        template: { ...deployment().spec.template, metadata: { labels } },
      };
      const install = { strategy: "deployment", spec: { deployments: [{ name, spec }] } };
      const installModes = [{ type: "AllNamespaces", supported: true }];
      return object("operators.coreos.com/v1alpha1", "ClusterServiceVersion", `${name}.v${version}`, {
        spec: { version, install, installModes },
      });
    };
    const tiers = { "1.0.0": "a", "1.1.0": "a", "2.0.0": "b" };
    const catalog = ["first", "second"].flatMap((name) => [
      { schema: "olm.package", name, defaultChannel: "stable" },
      {
        schema: "olm.channel",
        package: name,
        name: "stable",
        entries: Object.keys(tiers).map((version, index, all) => ({
          name: `${name}.v${version}`,
          replaces: all[index - 1] && `${name}.v${all[index - 1]}`,
        })),
      },
      ...Object.entries(tiers).map(([version, tier]) => ({
        schema: "olm.bundle",
        package: name,
        name: `${name}.v${version}`,
        properties: [
          { type: "olm.package", value: { packageName: name, version } },
          { type: "olm.bundle.object", value: { data: btoa(JSON.stringify(csv(name, version, tier))) } },
        ],
      })),
    ]);
    const config = { Labels: { "operators.operatorframework.io.index.configs.v1": "/configs" } };
    await shop.registry.push("catalog:1", {
      config,
      layers: [{ "configs/catalog.json": catalog.map((each) => JSON.stringify(each)).join("\n") }],
    });
    const image = `${shop.registry.host}/catalog:1`;
    const running = (name: string, labels: object) => ({
      ...deployment(name),
      metadata: { name, labels },
      spec: csv(name, "1.0.0", "a").spec.install.spec.deployments[0].spec,
    });
    const objects = [
      object("operators.coreos.com/v1alpha1", "CatalogSource", "shop", { spec: { image } }),
      object("operators.coreos.com/v1alpha1", "Subscription", "first", {
        spec: { name: "first", source: "shop" },
        status: { installedCSV: "first.v1.0.0" },
      }),
      csv("first", "1.0.0", "a"),
      running("first", { "olm.owner": "first.v1.0.0", "olm.owner.namespace": scene.home }),
      object("olm.operatorframework.io/v1", "ClusterCatalog", scene.home, {
        spec: { source: { image: { ref: image } } },
      }),
      object("olm.operatorframework.io/v1", "ClusterExtension", "second", {
        spec: { namespace: scene.home, source: { catalog: { packageName: "second" } } },
        status: { install: { bundle: { version: "1.0.0" } } },
      }),
      running("second", { "olm.operatorframework.io/owner-name": "second" }),
    ];
    for (const each of objects) await applyNow(scene, each);
    const { installations } = await scan(scene, []);
    const each = {
      installer: "olm",
      version: "1.0.0",
      newest: { version: "2.0.0", verdict: "block" },
      safest: { version: "1.1.0" },
    };
    expect(installations).toMatchObject([
      { ...each, name: "first" },
      { ...each, name: "second" },
    ]);
  });
});

test("a cluster that cannot be reached costs only its own rows", async ({ scene }) => {
  await install(scene, "ledger", "2.0.0");
  const [config] = parseYamlDocuments(fs.readFileSync(inject("kubeconfig"), "utf8"), "kubeconfig").map(
    ({ value }) => value as any,
  );
  const { context } = config.contexts[0];
  const closed = await Shop.open();
  await closed.close();
  config.clusters.push({ name: "gone", cluster: { server: closed.base } });
  config.contexts = [
    { name: "a", context },
    { name: "b", context },
    { name: "gone", context: { ...context, cluster: "gone" } },
  ];
  const kubeconfig = await scene.write("contexts.json", JSON.stringify(config));
  const run = (...flags: string[]) =>
    runPawl(["scan", "-n", scene.home, "--kubeconfig", kubeconfig, ...flags], shop.envWith(shop.url));
  const [all, two, lost, unknown] = await Promise.all([
    run("--all-contexts", "-o", "json"),
    run("--context=b", "--context=gone", "--fail-on=warning", "-o", "markdown"),
    run("--context=gone"),
    run("--context=a", "--context=typo"),
  ]);
  expect(JSON.parse(all.stdout)).toMatchObject({
    verdict: "warn",
    installations: [{ context: "a" }, { context: "b" }],
    notChecked: [{ what: "the context gone" }],
  });
  expect(two.stdout).toMatch(/\| ledger \| .* \| up to date \|/);
  expect([all, two, lost, unknown].map(({ status }) => status)).toEqual([0, 1, 3, 2]);
});

test("check --base --live holds a change against the cluster", async ({ scene }) => {
  // The cluster has moved on, which the repository does not show.
  await install(scene, "ledger", "2.0.0");
  const files = (version: string) => ({
    "a.yaml": [fluxSource("HelmRepository", "shop", { url: shop.url }), helmRelease(version)].map((each) =>
      inNamespace(scene.home, each),
    ),
  });
  expect(outcomesOf(await checkChange(shop, files("1.0.0"), files("1.1.0"), { cluster: scene.cluster }))).toEqual([
    "ledger changed: error immutable-field",
  ]);
  expect(outcomesOf(await checkChange(shop, files("1.0.0"), files("2.0.0"), { cluster: scene.cluster }))).toEqual([
    "ledger changed: passes",
  ]);
  expect(outcomesOf(await checkChange(shop, files("1.0.0"), { "a.yaml": null }, { cluster: scene.cluster }))).toEqual([
    "ledger removed: passes",
  ]);
  expect(scene.proxy.requests.filter(isWrite)).toEqual([]);
});
