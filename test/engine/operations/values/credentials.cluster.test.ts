import { expect } from "vitest";
import { type Finding, rollback } from "../../../../src/engine/index.js";
import { runHelm, writeChart } from "../apply/charts.js";
import { configMap, secret } from "../apply/objects.js";
import { isWrite, type Scene, test } from "../apply/scene.js";

const TEMPLATE = `{{- $old := lookup "v1" "Secret" .Release.Namespace "login" }}
apiVersion: v1
kind: Secret
metadata: {name: login}
data:
  kept: {{ dig "data" "kept" (randAlpha 9 | b64enc) $old }}
  stated: {{ .Values.stated | b64enc }}
  {{- if .Values.random }}
  random: {{ randAlpha 9 | b64enc }}
  {{- end }}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: settings}
data:
  first: "{{ .Release.IsInstall }}"
  time: {{ now | quote }}
`;

async function login(scene: Scene): Promise<Record<string, string>> {
  const { data } = await scene.live(secret({}));
  return Object.fromEntries(Object.entries<string>(data).map(([key, value]) => [key, atob(value)]));
}

const rotate = (scene: Scene, stringData: object) => scene.edit(secret({}), { stringData }, "kubectl-patch");
const keptIn = (findings: Finding[]) =>
  findings.filter(({ rule }) => rule === "credential-kept").map(({ message }) => message.split(":")[0]);

async function goBack(scene: Scene, revision: number) {
  const findings: Finding[] = [];
  const onEvent = (event: any) => event.type === "finding" && findings.push(event);
  expect((await rollback(scene.cluster, scene.id, { revision, settleMs: 0, onEvent })).outcome).toBe("succeeded");
  return keptIn(findings);
}

test("the same chart and values write nothing, and drift is corrected from the stored rendering", async ({ scene }) => {
  const chart = await writeChart(scene, "1.0.0", TEMPLATE, "stated: one");
  await scene.install(chart, { setValues: ["random=true"] });
  const [before, { data }] = [await login(scene), await scene.live(configMap())];
  const valuesFiles = [await scene.write("values.yaml", "random: true")];
  expect((await scene.install(chart, { valuesFiles })).requests.filter(isWrite)).toEqual([]);

  await scene.remove(secret({}));
  await scene.edit(configMap(), { data: { first: "edited" } }, "kubectl-edit");
  expect(keptIn((await scene.install(chart)).findings)).toEqual([]);
  expect([await login(scene), (await scene.live(configMap())).data]).toEqual([before, data]);

  await rotate(scene, { kept: "new", random: "new", stated: "edited" });
  expect(keptIn((await scene.install(chart)).findings)).toEqual(["keeps its current kept and random"]);
  expect(await login(scene)).toEqual({ kept: "new", random: "new", stated: "one" });
  expect((await scene.install(chart)).requests.filter(isWrite)).toEqual([]);
});

test("a rollback keeps what an upgrade has since looked up, and takes back what that stated", async ({ scene }) => {
  const chart = await writeChart(scene, "1.0.0", TEMPLATE, "stated: one");
  await scene.install(chart);
  await rotate(scene, { kept: "new" });
  await scene.install(chart, { setValues: ["stated=two"] });
  await scene.install(chart, { setValues: ["stated=three"] });
  expect(await goBack(scene, 2)).toEqual([]);
  await scene.remove(secret({}));
  expect(await goBack(scene, 1)).toEqual(["keeps its current kept"]);
  expect(await login(scene)).toEqual({ kept: "new", stated: "one" });
});

test("a rollback of manifests keeps a rotated key, and undoes an edit of a ConfigMap", async ({ scene }) => {
  await scene.install([secret({ token: "first", mode: "old" }), configMap()]);
  await scene.install([secret({ token: "first", mode: "new" }), configMap()]);
  await rotate(scene, { token: "rotated" });
  await scene.edit(configMap(), { data: { level: "edited" } }, "kubectl-edit");
  expect(await goBack(scene, 1)).toEqual(["keeps its current token"]);
  expect(await login(scene)).toEqual({ token: "rotated", mode: "old" });
  expect((await scene.live(configMap())).data).toEqual({ level: "1" });
});

test("adopting the chart and values that Helm installed keeps what it generated", async ({ scene }) => {
  const chart = await writeChart(scene, "1.0.0", TEMPLATE, "stated: one");
  await runHelm(scene, "install", "demo", chart, "--set=random=true");
  const before = await login(scene);
  await scene.install(chart, { adopt: true });
  expect(await login(scene)).toEqual(before);
});

test("a rollback names a generated value that it would replace with an earlier, stated one", async ({ scene }) => {
  const template = TEMPLATE.replace(".Values.stated |", ".Values.stated | default (randAlpha 9) |");
  const chart = await writeChart(scene, "1.0.0", template, "stated: one");
  await scene.install(chart);
  await scene.install(chart, { setValues: ["stated="] });
  const messages: string[] = [];
  const onEvent = (event: any) => event.rule === "data-at-stake" && messages.push(event.message);
  await rollback(scene.cluster, scene.id, { revision: 1, settleMs: 0, onEvent });
  expect(messages).toContainEqual(expect.stringContaining("would get a new value for stated,"));
});
