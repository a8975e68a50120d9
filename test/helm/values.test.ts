import { expect } from "vitest";
import * as pawl from "../../src/engine/index.js";
import { configMap, crd, deployment, secret } from "../engine/operations/apply/objects.js";
import { test } from "../engine/operations/apply/scene.js";
import { alarmsIn, type ChartFiles, chart, check, checkOffline, helm } from "./charts.js";

const settings = (data: Record<string, string>) => configMap("settings", data);
const OLD = { templates: [settings({ replicas: "{{ .Values.replicas }}" })], values: { replicas: 1 } };
const MOVED = {
  templates: [settings({ replicas: "{{ .Values.controller.replicas }}" })],
  values: { controller: { replicas: 1 } },
};
const running = (tag: string, appVersion: string): ChartFiles => ({
  templates: [deployment("web", { tag: "{{ .Values.image.tag | default .Chart.AppVersion }}" })],
  values: { image: { tag } },
  metadata: { appVersion },
});
const gated = (key: string, values: object): ChartFiles => ({
  templates: [settings({ port: `{{ if .Values.metrics }}{{ .Values.${key} }}{{ end }}` })],
  values: { metrics: false, ...values },
});

test.for<[string, ChartFiles, ChartFiles, object, string[]]>([
  ["a key that has moved", OLD, MOVED, { replicas: 3 }, ["warning value-ignored"]],
  [
    "a key that has moved, beside a random value",
    OLD,
    { ...MOVED, templates: [...MOVED.templates, secret({ key: "{{ randAlpha 9 }}" })] },
    { replicas: 3 },
    ["warning value-ignored"],
  ],
  [
    "a key that values.yaml still lists and no template reads",
    OLD,
    { ...MOVED, values: { ...MOVED.values, replicas: 1 } },
    { replicas: 3 },
    ["warning value-ignored"],
  ],
  ["a key that is set under both names", OLD, MOVED, { replicas: 3, controller: { replicas: 3 } }, []],
  ["a key that has moved with its default", OLD, MOVED, { replicas: 1 }, []],
  ["a key that is still read, and no longer listed", OLD, { ...OLD, values: {} }, { replicas: 3 }, []],
  ["a key that no version reads", OLD, OLD, { colour: "red" }, []],
  [
    "a key of a feature that is off",
    gated("port", { port: 1 }),
    gated("metricsPort", { metricsPort: 1 }),
    { port: 9 },
    [],
  ],
  [
    "the old chart's default tag",
    running("1.0.0", ""),
    running("1.1.0", ""),
    { image: { tag: "1.0.0" } },
    ["warning image-pinned"],
  ],
  [
    "the old chart's appVersion",
    running("", "1.0.0"),
    running("", "1.1.0"),
    { image: { tag: "1.0.0" } },
    ["warning image-pinned"],
  ],
  ["a tag of one's own", running("1.0.0", ""), running("1.1.0", ""), { image: { tag: "1.0.0-patched" } }, []],
  ["a tag that both charts have", running("1.0.0", ""), running("1.0.0", ""), { image: { tag: "1.0.0" } }, []],
])("%s", async ([, from, to, values, alarms], { emptyScene: scene }) => {
  const report = await checkOffline(await chart(scene, "1.0.0", from), await chart(scene, "2.0.0", to), {
    values: { ...values },
  });
  expect(alarmsIn(report)).toEqual(alarms);
});

test.for(["helm", "pawl"])(
  "a value that %s stored and the new chart ignores is named with its successor",
  async (installer, { scene }) => {
    const [old, next] = [await chart(scene, "1.0.0", OLD), await chart(scene, "2.0.0", MOVED)];
    if (installer === "helm") await helm(scene, "install", "demo", old, "--set", "replicas=3");
    else await scene.install(old, { setValues: ["replicas=3"] });
    const expected = {
      rule: "value-ignored",
      message: expect.stringContaining("you set replicas"),
      remedy: expect.stringContaining("controller.replicas"),
    };
    expect((await check(scene, next)).findings[0]).toMatchObject(expected);
    expect((await scene.apply(next, { adopt: true })).findings).toContainEqual(expect.objectContaining(expected));
  },
);

test("offline, the old chart may have values of its own, which the new one inherits unless it is given others", async ({
  emptyScene: scene,
}) => {
  const args = [
    "check",
    await chart(scene, "1.0.0", OLD),
    await chart(scene, "2.0.0", MOVED),
    "--from-set",
    "replicas=3",
  ];
  expect((await scene.run(...args)).stdout).toContain("[value-ignored]");
  expect((await scene.run(...args, "--set", "controller.replicas=3")).stdout).not.toContain("[value-ignored]");
});

test("--set-json and --set-file give the values that they give Helm", async ({ scene }) => {
  const folder = await chart(scene, "1.0.0", {
    templates: ["apiVersion: v1\nkind: ConfigMap\nmetadata: {name: all}\ndata: {all: {{ toJson .Values | quote }}}"],
  });
  const file = await scene.write("motd.txt", "two\nlines, = \n");
  const flags = [
    "--set",
    "a.n=10000000",
    "--set-json",
    'a={"n":1,"l":[1,"x,y"]},b[1]=null',
    "--set-json",
    '{"c":{"d":true}}',
    "--set-file",
    `a.text=${file}`,
  ];
  expect(await scene.run("apply", "demo", folder, ...flags)).toMatchObject({ status: 0 });
  expect(await helm(scene, "template", "demo", folder, ...flags)).toContain(
    JSON.stringify((await scene.live(configMap("all"))).data.all),
  );
  expect(await scene.run("plan", "demo", folder, "--set-json", "a={hunter2")).toMatchObject({
    status: 2,
    stderr: expect.not.stringContaining("hunter2"),
  });
});

test("the notes are shown with credentials hidden, and a deprecated chart is a warning", async ({ scene }) => {
  const folder = await chart(scene, "1.0.0", {
    templates: [secret({ password: "{{ .Values.password }}" })],
    files: { "templates/NOTES.txt": "Revision {{ .Release.Revision }}: log in with {{ .Values.password }}." },
    metadata: { deprecated: true },
  });
  const values = { password: "correct-horse" };
  const run = await scene.install(folder, { values });
  expect([run.notes, alarmsIn(run)]).toEqual(["Revision 1: log in with (hidden).", ["warning chart-deprecated"]]);
  expect((await check(scene, folder, { values: { password: "battery-staple" } })).notes).toBe(
    "Revision 2: log in with (hidden).",
  );
});

test("a chart sees the APIs of --api-versions and of --objects", async ({ emptyScene: scene }) => {
  const guard = '{{ if not (.Capabilities.APIVersions.Has "metrics.test/v1/Widget") }}{{ fail "no metrics" }}{{ end }}';
  const [old, next] = [
    await chart(scene, "1.0.0", OLD),
    await chart(scene, "2.0.0", { ...OLD, templates: [...OLD.templates, guard] }),
  ];
  const objects = await pawl.readObjects(await scene.file([crd("metrics.test")]));
  const verdicts = [{}, { objects }, { apiVersions: ["metrics.test/v1/Widget"] }].map(
    async (options) => (await checkOffline(old, next, options)).verdict,
  );
  expect(await Promise.all(verdicts)).toEqual(["block", "pass", "pass"]);
});

test("without the right to lookup, a chart is rendered without it, and the report says so", async ({ scene }) => {
  const folder = await chart(scene, "1.0.0", {
    templates: [settings({ found: "{{ len (lookup `v1` `Secret` `kube-system` `any`) }}" })],
  });
  const { status, stdout } = await scene.run("check", folder, "--as", "nobody");
  expect([status, stdout]).toEqual([
    0,
    expect.stringMatching(/lookup calls would find: you cannot get resource "secrets"/),
  ]);
  expect((await scene.run("check", folder)).stdout).not.toContain("lookup");
});

test("an upgrade that may not lookup is refused, and notes that call lookup are not shown", async ({ scene }) => {
  const files = {
    "templates/NOTES.txt":
      "Log in with {{ (lookup `v1` `Secret` .Release.Namespace `login`).data.password | b64dec }}.",
  };
  await scene.admin.create(scene.placed(secret({ password: "correct-horse" })));
  const { notes } = await scene.install(await chart(scene, "1.0.0", { ...OLD, files }));
  expect(notes).toMatch(/^They are not shown/);
  const guarded = await chart(scene, "2.0.0", {
    templates: [settings({ found: "{{ len (lookup `v1` `Secret` `kube-system` `any`) }}" })],
  });
  const message =
    'secrets "any" is forbidden: User "ann" cannot get resource "secrets" in API group "" in the namespace "kube-system"';
  const body = { apiVersion: "v1", kind: "Status", status: "Failure", code: 403, reason: "Forbidden", message };
  scene.proxy.intercept = ({ path }) => (path.endsWith("/kube-system/secrets/any") ? { status: 403, body } : "pass");
  expect(alarmsIn(await scene.apply(guarded))).toEqual(["error lookup-forbidden"]);
  await scene.install(guarded, { waivers: [{ rule: "lookup-forbidden" }] });
});
