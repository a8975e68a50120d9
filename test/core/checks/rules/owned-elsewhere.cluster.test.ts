import { expect, test } from "vitest";
import { type KubeObject, withMetadata } from "../../../../src/core/k8s/object.js";
import { withReleaseLabels } from "../../../../src/core/release/ownership/labels.js";
import { object, STRING } from "../../schema/schemas.js";
import { briefs, crdWith, deployment, gapsOf, kilnCrd, messagesOf, SETTINGS } from "../kilns.js";
import { ACCOUNT, assessInstall } from "../running.js";
import { newScene } from "../scene.js";

const RULE = "owned-elsewhere";
const release = [ACCOUNT, deployment()];

function ofHelm(subject: KubeObject, name: string, namespace: string): KubeObject {
  return withMetadata(subject, {
    annotations: { "meta.helm.sh/release-name": name, "meta.helm.sh/release-namespace": namespace },
  });
}

test.each(["kubectl", "Helm"])("what %s installed is a note in check, and needs --adopt in a plan", async (tool) => {
  const scene = await newScene();
  await scene.install(
    tool === "Helm" ? release.map((each) => ofHelm(each, "kiln", scene.namespace)) : release,
    tool.toLowerCase(),
  );
  const checked = await scene.check(release);
  expect(briefs(RULE, checked)).toEqual(["info kiln"]);
  expect(messagesOf(RULE, checked)).toContain(tool);
  expect(briefs(RULE, await assessInstall(scene, release))).toEqual(["error kiln", "error kiln"]);
  expect((await assessInstall(scene, release, { adopt: true })).verdict).toBe("pass");
});

test("an object of another Helm release is an error in check", async () => {
  const { namespace, install, check } = await newScene();
  await install([ofHelm(ACCOUNT, "oven", namespace), ofHelm(deployment(), "kiln", namespace)], "helm");
  const result = await check(release);
  expect(result.verdict).toBe("block");
  expect(messagesOf(RULE, result)).toContain("belongs to the Helm release oven");
});

test("another pawl release's object is never adopted, but its Namespace and an equal CRD are shared", async () => {
  const scene = await newScene();
  const { namespace, group } = scene;
  const shared = [
    kilnCrd(undefined, {}, group),
    { apiVersion: "v1", kind: "Namespace", metadata: { name: namespace } },
  ];
  await scene.install(
    [...shared, SETTINGS].map((each) => withReleaseLabels(each, { name: "oven", namespace })),
    "pawl",
  );
  await scene.install([{ apiVersion: "v1", kind: "Secret", metadata: { name: "pawl.oven" } }], "pawl");
  const adopting = async (to: KubeObject[]) => briefs(RULE, await assessInstall(scene, to, { adopt: true }));
  expect(await adopting(shared)).toEqual([]);
  expect(await adopting([SETTINGS])).toEqual(["error kiln"]);
  expect(await adopting([crdWith(object({ other: STRING }), group)])).toEqual([`error kilns.${group}`]);
});

test("a field that another installer has set since", async () => {
  const scene = await newScene();
  await scene.install([withReleaseLabels(SETTINGS, { name: "kiln", namespace: scene.namespace })], "pawl");
  await scene.install([{ ...SETTINGS, data: { mode: "fast" } }], "terraform");
  expect(briefs(RULE, await assessInstall(scene, [SETTINGS]))).toEqual(["error kiln data.mode"]);
  expect((await assessInstall(scene, [SETTINGS], { adopt: true })).verdict).toBe("pass");
});

test("an Argo CD that is not in this cluster is not vouched for", async () => {
  const scene = await newScene();
  await scene.install([withMetadata(SETTINGS, { labels: { "argocd.argoproj.io/instance": "shop" } })]);
  expect(gapsOf(await assessInstall(scene, [SETTINGS], { adopt: true }))).toContain(
    "whether the Argo CD Application shop still manages",
  );
});
