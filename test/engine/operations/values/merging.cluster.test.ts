import { expect } from "vitest";
import { parseJson } from "../../../../src/core/primitives/json-text.js";
import { openSource, releaseValues } from "../../../../src/engine/index.js";
import { valuesYaml } from "../../../../src/inputs/sources/helm/values.js";
import { runHelm, writeChart } from "../apply/charts.js";
import { configMap } from "../apply/objects.js";
import { test } from "../apply/scene.js";

const ECHO = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: NAME}\ndata:\n  all: {{ toJson .Values | quote }}\n";

test.for([
  ["files", ["a: {b: 1, c: [1, 2]}\nd: yes\ne: 010\nf: {g: 1}", "a: {c: [3], x: null}\nf: text\n---\nh: 'no'"], [], []],
  [
    "types",
    [],
    ["a=1,b=-2,c=007,d=1.5,e=TRUE,f=null,g=,h=0,i=+3,j=9223372036854775808,k=9007199254740993"],
    ["l=1,m=true"],
  ],
  ["lists", ["l: [{a: 1}, 2]"], ["l[0].b=2,l[3]=x,m={1,two,null},n[1][1]=y,o={}"], ["p={1,2}"]],
  ["escapes", [], ["a\\.b.c=x\\,y,url=http://h/?q=1,back=a\\\\b", "__proto__.x=1"], []],
  ["order", ["a: file\nb: {c: 1}"], ["a=set", "b.d=2", "z=1", "z=2"], ["a=string"]],
] as const)("values are merged and printed as Helm has them: %s", async ([, texts, set, setString], { scene }) => {
  const chart = await writeChart(scene, "1.0.0", ECHO.replace("NAME", "echo"));
  const valuesFiles = await Promise.all(texts.map((text, index) => scene.write(`${index}.yaml`, text)));
  const given = async (...flags: string[]) => {
    const output = await runHelm(scene, "install", "x", chart, "--dry-run=client", "-o", "json", ...flags);
    return (parseJson(output) as any).config;
  };
  const expected = await given(
    ...valuesFiles.map((file) => `--values=${file}`),
    ...set.map((flag) => `--set=${flag}`),
    ...setString.map((flag) => `--set-string=${flag}`),
  );
  const source = await openSource(chart, { valuesFiles, setValues: set, setStringValues: setString });
  const { supplied } = source.chart!.values;
  expect(supplied).toEqual(expected);
  const printed = await openSource(chart, { valuesFiles: [await scene.write("printed.yaml", valuesYaml(supplied))] });
  expect(printed.digest).toBe(source.digest);
});

test.for(["a", "a=1,b", "a[x]=1", "a[-1]=1", "a={1"])("--set %s is refused, as by Helm", async (flag, { scene }) => {
  const chart = await writeChart(scene, "1.0.0", "");
  await expect(runHelm(scene, "template", chart, `--set=${flag}`)).rejects.toThrow("failed parsing --set");
  await expect(openSource(chart, { setValues: [flag] })).rejects.toThrow("take KEY=VALUE pairs");
});

test.for([
  ["no flags", [], {}],
  ["a flag", ["--set=b.d=new"], { setValues: ["b.d=new"] }],
  ["--reuse-values", ["--reuse-values", "--set=b.d=new"], { reuseValues: true, setValues: ["b.d=new"] }],
  ["--reset-values", ["--reset-values"], { resetValues: true }],
] as const)("an upgrade with %s gives a chart what Helm gives it", async ([, flags, options], { scene }) => {
  const template = ECHO.replace("NAME", '"{{ .Release.Name }}"');
  const first = await writeChart(scene, "1.0.0", template, "a: default\ntag: one\n");
  const second = await writeChart(scene, "2.0.0", template, "a: default\ntag: two\nadded: true\n");
  await runHelm(scene, "install", "oracle", first, "--set=a=mine,b.c=mine");
  await runHelm(scene, "upgrade", "oracle", second, ...flags);
  await scene.install(first, { setValues: ["a=mine,b.c=mine"] });
  await scene.install(second, options);
  expect((await scene.live(configMap("demo"))).data).toEqual((await scene.live(configMap("oracle"))).data);
  const stored = JSON.parse(await runHelm(scene, "get", "values", "oracle", "-o", "json"));
  expect(await releaseValues(scene.admin, scene.id)).toEqual(stored ?? {});
  expect((await scene.install(second, options)).message).toContain("nothing was changed");
});
