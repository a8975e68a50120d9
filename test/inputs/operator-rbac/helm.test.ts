import { gzipSync } from "node:zlib";
import { expect, it } from "vitest";
import type { KubeObject } from "../../../src/core/k8s/object.js";
import { tarOf } from "../../support/registry.js";
import { folderOf } from "../sources/fixtures.js";
import { callsOf, crdWith, type Files, needsIn, operatorFixture, verdictOn, watchOf } from "./operators.js";

const JOB = "apiVersion: batch/v1\nkind: Job\nmetadata:\n  name: a\n";
const chartFile = (name: string, rest = "") => `apiVersion: v2\nname: ${name}\nversion: 1.0.0\n${rest}`;
const under = (condition: string) => `{{- if ${condition} }}\n${JOB}{{- end }}`;
const hook = (events: string, more = "") => `${JOB}  annotations:\n    "helm.sh/hook": ${events}\n${more}`;

function chartNeeds(template: string, more: Files = {}, crds?: KubeObject[]) {
  const files = {
    "watches.yaml": watchOf("chart: chart"),
    "chart/Chart.yaml": chartFile("app"),
    "chart/values.yaml": "enabled: true\ndisabled: false\nmode: a\nreplicas: 1\nitems: []\nnested: {flag: true}",
    "chart/templates/_helpers.tpl": '{{- define "wanted" -}}{{- if .Values.enabled }}true{{ end -}}{{- end -}}',
    "chart/templates/a.yaml": template,
  };
  return needsIn(folderOf({ ...files, ...more }), crds);
}

const verdictOf = async (...args: Parameters<typeof chartNeeds>) =>
  verdictOn(await chartNeeds(...args), "create", "Job");

it("reads the sample operator", async () => {
  const needs = await needsIn(operatorFixture("helm"));
  expect(needs).toMatchObject({ operatorType: "helm", watched: [{ kind: "Pantry" }], undecided: [] });
  expect(callsOf(needs)).toEqual([
    "create cronjobs.batch",
    "create deployments.apps",
    "get cronjobs.batch",
    "get deployments.apps",
  ]);
  expect(["Secret", "Pod"].map((kind) => verdictOn(needs, "create", kind))).toEqual(["sure", "none"]);
  expect(needs.needs.find(({ type }) => type.kind === "HorizontalPodAutoscaler")).toMatchObject({
    guard: { kind: "setting", text: "when .Values.autoscaling.enabled" },
    origin: { file: expect.stringMatching(/templates\/deployment\.yaml$/), line: 18 },
  });
});

it.each([
  [under("and .Values.enabled (not .Values.disabled)"), "sure"],
  [under('eq (.Values.unset | default "a") .Values.mode'), "sure"],
  [under('include "wanted" .'), "sure"],
  [under("or .Capabilities.Unknown .Values.enabled"), "sure"],
  [under("gt (int .Values.replicas) 1"), "setting"],
  [under(".Values.unset"), "setting"],
  [under('not (.Capabilities.APIVersions.Has "a/v1")'), "setting"],
  [under('semverCompare ">=1.21" .Capabilities.KubeVersion.Version'), "setting"],
  [under('ne (coalesce .Release.Name "a") "b"'), "setting"],
  [under('not (lookup "v1" "Secret" "a" "b")'), "state"],
  [under(".Release.IsUpgrade"), "state"],
  [`{{ with .Values.nested }}${under(".flag")}{{ end }}`, "sure"],
  [`{{ range .Values.items }}\n---\n${JOB}{{ end }}`, "setting"],
  [`{{ range $a := list 1 2 }}\n---\n${under("$.Values.enabled")}{{ end }}`, "sure"],
  [`{{ $a := true }}{{ if .Values.enabled }}{{ $a = false }}{{ end }}${under("$a")}`, "setting"],
  [`{{ $_ := set .Values "enabled" false }}${under(".Values.enabled")}`, "setting"],
  [`{{ $_ := set (index .Values "nested") "flag" false }}${under(".Values.nested.flag")}`, "setting"],
  [`{{ $_ := (set .Values "enabled" false) }}${under(".Values.enabled")}`, "setting"],
  [`{{ if .Values.enabled }}{{ else if .Values.mode }}\n${JOB}{{ end }}`, "setting"],
  [`{{/*\n${JOB}*/}}`, "none"],
  [hook("pre-install,pre-upgrade"), "sure"],
  [hook("pre-delete"), "lifecycle"],
  [hook("test-success"), "none"],
  [`${JOB}  annotations: {helm.sh/hook: test}`, "none"],
])("reads %j as %s", async (template, verdict) => {
  expect(await verdictOf(template)).toBe(verdict);
});

it("puts the CRD's defaults, and the watch's overrides, over the chart's values", async () => {
  const template = under(".Values.nested.flag");
  expect(await verdictOf(template, {}, crdWith({ properties: { nested: { default: { flag: false } } } }))).toBe(
    "setting",
  );
  for (const value of ["'false'", "$FLAG"]) {
    const watches = watchOf(`chart: /opt/helm/chart, overrideValues: {nested.flag: ${value}}`);
    expect(await verdictOf(template, { "watches.yaml": watches })).toBe("setting");
  }
});

it.each([
  ["{name: sub}", "sure"],
  ["{name: sub, condition: disabled}", "setting"],
  ["{name: sub, condition: 'unset,sub.flag'}", "sure"],
  ["{name: sub, alias: nested, condition: nested.flag}", "sure"],
])("follows a packed subchart with %s", async (dependency, verdict) => {
  const sub = {
    "sub/Chart.yaml": chartFile("sub"),
    "sub/values.yaml": "flag: true",
    "sub/templates/a.yaml": under(".Values.flag"),
  };
  const files = {
    "chart/Chart.yaml": chartFile("app", `dependencies: [${dependency}]`),
    "chart/charts/sub-1.0.0.tgz": gzipSync(await tarOf(sub)),
  };
  expect(await verdictOf("", files)).toBe(verdict);
});

it.each([
  ["templates/old.yaml.bak", "*.bak", "none"],
  ["templates/extra/a.yaml", "# spare\r\nextra/\r\n", "none"],
  ["templates/b.yaml", "/templates/[a-c].y?ml", "none"],
  ["templates/b.yaml", "*.bak\n/b.yaml\nb.yaml/", "sure"],
  ["templates/.b.yaml.swp", "", "none"],
])("reads %s under the .helmignore %j as %s", async (path, patterns, verdict) => {
  expect(await verdictOf("", { [`chart/${path}`]: JOB, "chart/.helmignore": patterns })).toBe(verdict);
});

it.each<[string, string, Files?]>([
  ["{{ tpl .Values.mode . }}", "the kind of its object"],
  ["{{ if .Values.enabled }}", "never closed"],
  ['{{ define "a" }}{{ include "a" . }}{{ end }}{{ include "a" . }}', "refers to itself"],
  [JOB, "is not among the operator's files", { "watches.yaml": watchOf("chart: absent") }],
  [JOB, "not valid YAML", { "chart/values.yaml": "a: [" }],
])("leaves %j undecided: %s", async (template, why, files) => {
  const needs = await chartNeeds(template, files);
  expect([needs.undecided, callsOf(needs)]).toMatchObject([[{ why: expect.stringContaining(why) }], []]);
});
