import { expect, test } from "vitest";
import { briefs, plain, SETTINGS } from "../kilns.js";
import { checkInline } from "../support.js";

const RULE = "chart-not-read";

const helmRelease = (spec: object) => plain("helm.toolkit.fluxcd.io/v2", "HelmRelease", { spec });
const source = (kind: string, spec: object) => plain("source.toolkit.fluxcd.io/v1", kind, { spec });
const argo = (kind: string, spec: object) => plain("argoproj.io/v1alpha1", kind, { spec });
const fromGit = helmRelease({ chart: { spec: { chart: "kiln", sourceRef: { kind: "GitRepository", name: "kiln" } } } });
const settings = (mode: string) => ({ ...SETTINGS, data: { mode } });

type Row = [string, (version: string) => any[]];
const found = async (release: Row[1]) => briefs(RULE, await checkInline(release("1.0.0"), release("2.0.0")));

test.each<Row>([
  ["spec.chart.spec.version", (version) => [helmRelease({ chart: { spec: { chart: "kiln", version } } })]],
  ["spec.values", (tag) => [helmRelease({ values: { tag } })]],
  ["spec.ref", (tag) => [helmRelease({ chartRef: { name: "kiln" } }), source("OCIRepository", { ref: { tag } })]],
  ["spec.ref", (tag) => [fromGit, source("GitRepository", { ref: { tag } })]],
  ["spec.version", (version) => [source("HelmChart", { version })]],
  ["data", (mode) => [helmRelease({ valuesFrom: [{ kind: "ConfigMap", name: "kiln" }] }), settings(mode)]],
  ["spec.source", (targetRevision) => [argo("Application", { source: { targetRevision } })]],
  ["spec.sources", (targetRevision) => [argo("Application", { sources: [{ ref: "v" }, { targetRevision }] })]],
  ["spec.generators", (version) => [argo("ApplicationSet", { generators: [{ list: { elements: [{ version }] } }] })]],
  ["spec.template.spec.source", (chart) => [argo("ApplicationSet", { template: { spec: { source: { chart } } } })]],
])("warns of a change in %s", async (path, release) => {
  expect(await found(release)).toEqual([`warning kiln ${path}`]);
});

test("warns once of a new HelmRelease and its new source", async () => {
  const next = [SETTINGS, fromGit, source("GitRepository", { ref: { tag: "1" } })];
  expect(briefs(RULE, await checkInline([SETTINGS], next))).toEqual(["warning kiln"]);
});

test.each<Row>([
  ["an interval", (interval) => [helmRelease({ interval, chart: { spec: { chart: "kiln", interval } } })]],
  ["a sync policy", (limit) => [argo("Application", { source: { chart: "kiln" }, syncPolicy: { limit } })]],
  ["a ConfigMap that no HelmRelease reads", (mode) => [fromGit, settings(mode)]],
  ["another group's Application", (source) => [plain("app.k8s.io/v1beta1", "Application", { spec: { source } })]],
])("is quiet about %s", async (_, release) => {
  expect(await found(release)).toEqual([]);
});
