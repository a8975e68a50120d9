import { expect } from "vitest";
import { SECRET } from "../../../../src/core/k8s/kinds.js";
import {
  checkCluster,
  checkOffline,
  openSource,
  releaseValues,
  rollback,
  uninstall,
} from "../../../../src/engine/index.js";
import { listAll } from "../../../../src/io/kube/reading.js";
import { runHelm, writeChart } from "../apply/charts.js";
import { configMap, secret } from "../apply/objects.js";
import { isWrite, type Scene, test } from "../apply/scene.js";

const TEMPLATE = `apiVersion: v1
kind: ConfigMap
metadata: {name: settings}
data:
  size: "{{ .Values.size }}"
  owner: {{ required "an owner is needed" .Values.owner }}
{{- if .Values.extra }}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: extra}
{{- end }}
---
apiVersion: v1
kind: Secret
metadata: {name: login, annotations: {helm.sh/hook: pre-install}}
stringData: {key: "{{ randAlpha 12 }}"}
`;
const MINE = { setValues: ["size=10000000,owner=me,extra=true"] };
const chartOf = (scene: Scene, version = "1.0.0", defaults = "size: 1\nowner: nobody") =>
  writeChart(scene, version, TEMPLATE, defaults);
const aboutValues = ({ findings }: { findings: { rule: string; severity: string; message: string }[] }) =>
  findings.filter(({ rule }) => rule.startsWith("values-")).map(({ severity, message }) => `${severity}: ${message}`);

async function loseLedger(scene: Scene): Promise<void> {
  const options = { labelSelector: "pawl.dev/ledger" };
  for (const part of await listAll({ cluster: scene.admin }, { ...SECRET, namespace: scene.home }, options))
    await scene.remove(part);
}

test("each revision keeps its values, and a command with none uses the current ones", async ({ scene }) => {
  const [first, second] = [await chartOf(scene), await chartOf(scene, "2.0.0", "size: 1")];
  expect((await scene.install(first, MINE)).valuesFrom).toBeUndefined();
  const valuesFrom = { installer: "pawl", ...scene.id, revision: 1 };
  const { namespace } = scene.id;
  expect(await checkCluster(scene.cluster, await openSource(second), { namespace })).toMatchObject({ valuesFrom });
  expect((await scene.run("plan", "demo", second)).stderr).toBe(
    `Using the values of revision 1 of demo in ${namespace}.\n`,
  );
  expect(await scene.install(second)).toMatchObject({ valuesFrom, writes: [] });
  expect((await scene.live(configMap())).data).toEqual({ size: "10000000", owner: "me" });

  await scene.install(second, { reuseValues: true, setValues: ["owner=you"] });
  expect((await scene.run("values", "demo")).stdout).toBe("extra: true\nowner: you\nsize: 10000000\n");
  expect(JSON.parse((await scene.run("values", "demo", "--revision", "1", "-o", "json")).stdout).owner).toBe("me");
  expect((await scene.run("values", "demo", "--revision", "9")).status).toBe(2);
  await rollback(scene.cluster, scene.id, { settleMs: 0 });
  expect((await releaseValues(scene.admin, scene.id)).owner).toBe("me");
});

test("keys that are left out are named, and an empty input that would drop any is refused", async ({ scene }) => {
  const chart = await chartOf(scene);
  const empty = { valuesFiles: [await scene.write("empty.yaml", "# nothing\n")] };
  expect(aboutValues(await scene.install(chart, empty))).toEqual([]);
  expect(aboutValues(await scene.install(chart, { ...empty, ...MINE }))).toEqual([]);
  expect(aboutValues(await scene.plan(chart, { setValues: ["size=2,owner=you,extra=false"] }))).toEqual([]);
  expect(aboutValues(await scene.plan(chart, { setValues: ["size=2"] }))).toEqual([
    expect.stringMatching(/^warning: the new values drop owner and extra, which revision 2 of/),
  ]);
  const refused = await scene.apply(chart, empty);
  expect(refused).toMatchObject({ outcome: "refused", writes: [] });
  expect(aboutValues(refused)).toEqual([expect.stringMatching(/^error: \S+empty\.yaml gave no values/)]);
  expect(aboutValues(await scene.plan(chart, { ...empty, resetValues: true }))).toEqual([]);
});

test("after a failed revision, the values are those of the last that succeeded", async ({ scene }) => {
  const chart = await chartOf(scene);
  await scene.install(chart, { setValues: ["size=2"] });
  scene.proxy.intercept = (request) => (isWrite(request) && request.path.endsWith("/extra") ? { status: 403 } : "pass");
  expect((await scene.apply(chart, { setValues: ["size=3,extra=true"] })).outcome).toBe("failed");
  const again = await scene.install(chart);
  expect(aboutValues(again)).toEqual([expect.stringMatching(/^warning: the new values drop extra, which revision 2/)]);
  expect((await scene.live(configMap())).data.size).toBe("2");
});

test.for(["demo", "other"])(
  "the Helm release %s lends its values to a check and an adoption",
  async (name, { scene }) => {
    const chart = await chartOf(scene, "1.0.0", name === "demo" ? "size: 1" : undefined);
    await runHelm(scene, "install", name, chart, "--set=size=5,owner=me");
    const valuesFrom = { installer: "helm", name, revision: 1 };
    const checked = await checkCluster(scene.cluster, await openSource(chart), { namespace: scene.home });
    expect(checked).toMatchObject({ valuesFrom, installation: { name } });
    expect(await scene.install(chart, { adopt: true })).toMatchObject({ valuesFrom });
    expect((await scene.live(configMap())).data).toEqual({ size: "5", owner: "me" });
    expect(await releaseValues(scene.admin, scene.id)).toEqual({ size: 5, owner: "me" });
  },
);

test("with the ledger lost, no install hook runs and the defaults replace no values", async ({ scene }) => {
  const chart = await chartOf(scene);
  await scene.install(chart, MINE);
  const { data } = await scene.live(secret({}));
  await loseLedger(scene);
  const refused = await scene.apply(chart);
  expect(refused.outcome).toBe("refused");
  expect(aboutValues(refused)).toEqual([expect.stringMatching(/^error: .*ledger is lost.*configmap\/settings/)]);
  expect(aboutValues(await scene.install(chart, MINE))).toEqual([]);
  expect((await scene.status()).operation).toBe("upgrade");
  expect((await scene.live(secret({}))).data).toEqual(data);
});

test("what an uninstall kept does not turn the next install into an upgrade", async ({ scene }) => {
  const kept =
    "\n---\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: kept, annotations: {helm.sh/resource-policy: keep}}";
  const chart = await writeChart(scene, "1.0.0", TEMPLATE + kept, "owner: nobody");
  await scene.install(chart);
  await uninstall(scene.cluster, scene.id, { data: "keep" });
  expect(aboutValues(await scene.install(chart))).toEqual([]);
  expect((await scene.status()).operation).toBe("install");
});

test.for([
  [["--version"], 0],
  [["-V"], 0],
  [["check", "CHART", "CHART", "--version", "1.0.0"], 0],
  [["check", "CHART", "CHART", "--version", "2.0.0"], 2],
  [["check", "CHART", "CHART", "--version"], 2],
  [["check", "CHART", "CHART", "-V"], 2],
  [["--version", "check", "CHART", "CHART"], 2],
  [["plan", "demo", "PLAIN", "--offline", "--version=1.0.0"], 2],
  [["status", "--version"], 2],
  [["saved", "list", "demo", "-V"], 2],
  [["chekc", "--version"], 2],
] as const)("pawl %j is not mistaken for a question about pawl's version", async ([args, status], { scene }) => {
  const sources: Record<string, string> = { CHART: await chartOf(scene), PLAIN: await scene.file([configMap()]) };
  const ended = await scene.run(...args.map((arg) => sources[arg] ?? arg));
  expect(ended.status).toBe(status);
  expect(/^\d+\.\d+\.\d+\n$/.test(ended.stdout)).toBe(args.length === 1);
});

test("a template that fails on a stored value says where that came from", async ({ scene }) => {
  await scene.install(await chartOf(scene), MINE);
  const next = await writeChart(scene, "2.0.0", `{{ if .Values.extra }}{{ fail "it has gone" }}{{ end }}\n${TEMPLATE}`);
  await expect(scene.plan(next)).rejects.toThrow(/it has gone \(with the values of revision 1 of demo/);
});

test("offline, --reuse-values keeps the old chart's defaults", async ({ scene }) => {
  const [from, next] = [await openSource(await chartOf(scene)), await chartOf(scene, "2.0.0", "size: 1")];
  const { findings } = await checkOffline(from, await openSource(next));
  expect(findings).toMatchObject([{ rule: "render-failed", message: expect.stringContaining("an owner is needed") }]);
  expect((await checkOffline(from, await openSource(next, { reuseValues: true }))).verdict).toBe("pass");
});
