import { execFileSync } from "node:child_process";
import { cpSync, mkdirSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { Readable } from "node:stream";
import { describe, expect, inject, it, onTestFinished } from "vitest";
import { asksToBeKept, hookOf, waveOf } from "../../../src/core/k8s/hooks.js";
import { ensureBinaries } from "../../../src/io/sandbox/binaries.js";
import { PINNED_SET } from "../../../src/io/sandbox/tools.js";
import { useNamespace } from "../../io/kube/fixtures.js";
import { TestRegistry } from "../../support/registry.js";
import {
  configMap,
  digestAt,
  fileOf,
  fixture,
  folderOf,
  manifestIn,
  namesIn,
  oneOf,
  refusalOf,
  render,
  renderClusterOf,
  textOf,
} from "./fixtures.js";

const CHART = fixture("chart");
const NAMES = [
  "shelves.chart.pawl.test",
  "kiln-password",
  "kiln-settings",
  "kiln-migrate",
  "top",
  "on-pre-delete",
  "on-post-delete",
];
const chartOf = (files: Record<string, string>) => folderOf({ "Chart.yaml": textOf("chart/Chart.yaml"), ...files });

function packaged(): string {
  const folder = folderOf();
  execFileSync("helm", ["package", CHART, "--destination", folder]);
  return join(folder, "kiln-0.3.0.tgz");
}

describe("offline", () => {
  it("renders templates, crds/ and hooks, and leaves out test hooks", async () => {
    const release = await render(CHART, {}, { kubeVersion: "1.31.2" });
    expect(release).toMatchObject({ kind: "helm", version: "0.3.0" });
    expect(namesIn(release)).toEqual(NAMES);
    expect(oneOf(release, "ConfigMap").data).toMatchObject({
      namespace: "studio",
      upgrade: "false",
      kubernetes: "v1.31.2",
    });
    expect(asksToBeKept(oneOf(release, "Secret"), "delete")).toBe(true);
    expect(hookOf(oneOf(release, "Job"))?.runs).toHaveLength(2);
    expect(waveOf(oneOf(release, "Job"))).toBe(-5);
    expect(release.notes.map(({ rule, object }) => `${rule} ${object.name}`)).toEqual(["hook-skipped on-test"]);
    expect(manifestIn(release, "Job").origin).toEqual({ file: `${CHART}/templates/settings.yaml`, line: 14 });
    expect(manifestIn(release, "CustomResourceDefinition")).toMatchObject({
      beforeHooks: true,
      origin: { file: `${CHART}/crds/shelves.yaml`, line: 2 },
    });
  });

  it("lets a later values file win over an earlier one, and --set over both", async () => {
    const valuesFiles = [fileOf("temperature: 1\nglaze: ash"), "-"];
    const stdin = Readable.from([Buffer.from("temperature: 2\nglaze: salt")]);
    const release = await render(CHART, { valuesFiles, stdin, setValues: ["temperature=3"] });
    expect(oneOf(release, "ConfigMap").data).toMatchObject({ temperature: "3", type: "int64", glaze: "salt" });
  });

  it("keeps a --set-string value a string, and away from any shell", async () => {
    const release = await render(CHART, { setStringValues: ["temperature=3", "glaze=$(echo a)\\, b"] });
    expect(oneOf(release, "ConfigMap").data).toMatchObject({ type: "string", glaze: "$(echo a), b" });
  });

  it("takes one copy of a CRD that a subchart repeats, and none from a disabled subchart", async () => {
    const crd = textOf("chart/crds/shelves.yaml");
    const folder = chartOf({
      "Chart.yaml": `${textOf("chart/Chart.yaml")}dependencies:\n- {name: used, version: 1.0.0}\n- {name: idle, version: 1.0.0, condition: idle.enabled}`,
      "values.yaml": "idle: {enabled: false}",
      "crds/a.yaml": crd,
      "charts/used/Chart.yaml": "{apiVersion: v2, name: used, version: 1.0.0}",
      "charts/used/crds/a.yaml": crd,
      "charts/used/templates/a.yaml": configMap("inner"),
      "charts/idle/Chart.yaml": "{apiVersion: v2, name: idle, version: 1.0.0}",
      "charts/idle/crds/a.yaml": crd.replaceAll("shelves", "racks"),
    });
    const { manifests } = await render(folder);
    expect(manifests.map(({ origin }) => origin.file)).toEqual([
      `${folder}/crds/a.yaml`,
      `${folder}/charts/used/templates/a.yaml`,
    ]);
  });

  it("keeps every document of a template, in whatever order Helm sorts them", async () => {
    const hook = (name: string) => `${configMap(name)}  annotations: {helm.sh/hook: post-install}\n`;
    const folder = chartOf({
      "templates/mixed.yaml": [hook("a"), configMap("b"), hook("c"), configMap("d")].join("---\n"),
      "templates/hooks.yaml": [hook("e"), hook("f")].join("---\n"),
      "templates/crds/templated.yaml": configMap("g"),
    });
    expect(namesIn(await render(folder)).sort()).toEqual(["a", "b", "c", "d", "e", "f", "g"]);
  });

  it("reads a packaged chart", async () => {
    expect(namesIn(await render(packaged()))).toEqual(NAMES);
  });

  it("reads a chart from a registry", async () => {
    const registry = await TestRegistry.start();
    onTestFinished(() => registry.stop());
    const { image } = await registry.push("charts/kiln:0.3.0", { layers: [readFileSync(packaged())] });
    const env = { PATH: process.env.PATH, HOME: folderOf(), PAWL_CACHE_DIR: folderOf() };
    const release = await render(`oci://${image}`, { env, setValues: ["glaze=ash"] });
    expect(namesIn(release)).toEqual(NAMES);
    expect(oneOf(release, "ConfigMap").data.glaze).toBe("ash");
  });

  it("has a digest that follows files and values, and not the path or random output", async () => {
    const copy = folderOf();
    cpSync(CHART, copy, { recursive: true });
    const digest = await digestAt(CHART);
    expect(await digestAt(copy)).toBe(digest);
    expect(await digestAt(copy, { setValues: ["glaze=ash"] })).not.toBe(digest);
    expect(await digestAt(copy, { valuesFiles: [fileOf("glaze: ash")] })).not.toBe(digest);
    cpSync(fixture("app.yaml"), join(copy, "templates/app.yaml"));
    expect(await digestAt(copy)).not.toBe(digest);
  });
});

describe("against a cluster", () => {
  const place = useNamespace("helm");
  const live = async (isUpgrade: boolean) => ({
    id: { name: "kiln", namespace: place.namespace },
    isUpgrade,
    cluster: await renderClusterOf(place.admin),
  });

  it("keeps a password through lookup, though Helm never installed it and a CRD is still to come", async () => {
    const first = await render(CHART, {}, await live(false));
    const secret = oneOf(first, "Secret");
    await place.admin.apply({ ...secret, metadata: { ...secret.metadata, namespace: place.namespace } });
    const second = await render(CHART, {}, await live(true));
    expect(oneOf(second, "Secret").data).toEqual(secret.data);
    expect(oneOf(second, "ConfigMap").data).toMatchObject({
      upgrade: "true",
      kubernetes: expect.stringContaining(await place.admin.version()),
    });
    expect(oneOf(await render(CHART), "Secret").data).not.toEqual(secret.data);
  });

  it("gives templates the cluster's APIs, for a namespace that does not exist yet", async () => {
    const folder = chartOf({
      "templates/a.yaml": configMap('has-{{ .Capabilities.APIVersions.Has "apps/v1/Deployment" }}'),
    });
    const id = { name: "kiln", namespace: `${place.namespace}-absent` };
    expect(namesIn(await render(folder, {}, { ...(await live(false)), id }))).toEqual(["has-true"]);
  });

  it("looks things up as the impersonated user", async () => {
    const context = await live(true);
    const cluster = { ...context.cluster, access: { kubeconfig: inject("kubeconfig"), as: "nobody" } };
    const { lookupDenial } = await render(CHART, {}, { ...context, cluster });
    expect(lookupDenial).toMatch(/^you cannot get resource "secrets"/);
  });

  it("is not steered by Helm's own variables", async () => {
    const env = { ...process.env, HELM_KUBECONTEXT: "absent", HELM_KUBEASUSER: "nobody" };
    expect(namesIn(await render(CHART, { env }, await live(false)))).toEqual(NAMES);
  });
});

describe("bad input", () => {
  it("names the template and the line that fail", async () => {
    const message = await refusalOf(render(CHART, { setValues: ["glaze=null"] }));
    expect(message).toContain(`${CHART}/templates/settings.yaml:8: `);
    expect(message).toContain("glaze is required");
  });

  it.each([
    [{ "templates/a.yaml": "\n{{ if }}" }, /templates\/a\.yaml:2: .*missing value for if/],
    [{ "templates/a.yaml": "a: b: c" }, /templates\/a\.yaml:1: .*mapping values are not allowed/],
    [{ "templates/a.yaml": "apiVersion: v1\nkind: Secret" }, /templates\/a\.yaml:2: this Secret has no metadata\.name/],
    [{ "templates/a.yaml": "{{/* nothing */}}" }, /holds no Kubernetes objects/],
    [{ "Chart.yaml": "name: a\n  version: 1" }, /Chart\.yaml:2: not valid YAML/],
    [
      { "Chart.yaml": `${textOf("chart/Chart.yaml")}dependencies: [{name: absent, version: 1.0.0}]` },
      /depends on the chart absent: it is not in charts\//,
    ],
  ])("explains %j", async (files, message) => {
    expect(await refusalOf(render(chartOf(files)))).toMatch(message);
  });

  it.each([
    ["a: 1\n b: 2", ":2: not valid YAML"],
    ["- a", ":1: a values file must hold a map, not a list"],
  ])("names the line in the values file %j", async (text, message) => {
    const file = fileOf(text);
    expect(await refusalOf(render(CHART, { valuesFiles: [file] }))).toContain(file + message);
  });

  it.each([
    [{ setValues: ["password=hunter2"] }],
    [{ setValues: ["password=a,hunter2"] }],
    [{ valuesFiles: ["-"], stdin: Readable.from([Buffer.from("password: hunter2")]) }],
  ])("quotes no value: %#", async (options) => {
    const folder = chartOf({ "templates/a.yaml": '{{ fail (print "bad " .Values.password) }}' });
    expect(await refusalOf(render(folder, options))).not.toContain("hunter2");
  });

  it("refuses an archive that is cut short", async () => {
    const file = fileOf(readFileSync(packaged()).subarray(0, 200), "kiln.tgz");
    expect(await refusalOf(render(file))).toContain("is not a complete .tgz archive");
  });

  it("uses the helm of pawl's cache if there is none on PATH", async () => {
    const [cache, { helm }] = [folderOf(), await ensureBinaries(["helm"])];
    mkdirSync(join(cache, PINNED_SET));
    symlinkSync(helm, join(cache, PINNED_SET, "helm"));
    const env = { PATH: folderOf(), HOME: folderOf(), PAWL_CACHE_DIR: cache };
    expect(namesIn(await render(CHART, { env }))).toEqual(NAMES);
  });

  it("says what to install if it cannot", async () => {
    const env = { PATH: folderOf(), PAWL_CACHE_DIR: fileOf("not a folder") };
    expect(await refusalOf(render(CHART, { env }))).toMatch(/no helm on PATH, and pawl cannot make pawl's cache/);
  });
});
