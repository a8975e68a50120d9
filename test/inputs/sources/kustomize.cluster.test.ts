import { expect, it } from "vitest";
import { originOf } from "../../../src/core/release/release.js";
import { configMap, digestAt, fixture, folderOf, manifestIn, oneOf, refusalOf, render } from "./fixtures.js";

const OVERLAY = fixture("kustomize/overlay");

it("builds an overlay, and traces objects and fields to where they were written", async () => {
  const release = await render(OVERLAY);
  const settings = manifestIn(release, "ConfigMap");
  expect(release.kind).toBe("kustomize");
  expect(settings.object).toEqual({
    apiVersion: "v1",
    kind: "ConfigMap",
    metadata: { name: "hot-settings", namespace: "studio" },
    data: { temperature: "1300", glaze: "celadon" },
  });
  expect(settings.origin).toEqual({ file: fixture("kustomize/base/objects.yaml"), line: 6 });
  expect(originOf(settings, ["data", "glaze"]).line).toBe(12);
  expect(originOf(settings, ["data", "temperature"]).line).toBe(6);
  expect(oneOf(release, "Secret").metadata.name).toMatch(/^hot-login-\w+$/);
  expect(manifestIn(release, "Secret").origin.file).toBe(`${OVERLAY}/kustomization.yaml`);
});

it("takes the kustomization file for its folder", async () => {
  expect(await digestAt(`${OVERLAY}/kustomization.yaml`)).toBe(await digestAt(OVERLAY));
});

it("passes on why a build fails", async () => {
  const folder = folderOf({ "kustomization.yaml": "resources: [absent.yaml]" });
  expect(await refusalOf(render(folder))).toMatch(/cannot build .*absent\.yaml.*no such file/);
});

it("names the file and line of a resource that is not valid YAML", async () => {
  const folder = folderOf({ "kustomization.yaml": "resources: [a.yaml]", "a.yaml": `${configMap("a")}data: a: b\n` });
  expect(await refusalOf(render(folder))).toMatch(/line 5.*a\.yaml|a\.yaml.*line 5/);
});

const SECRET = "apiVersion: v1\nkind: Secret\nstringData: {password: hunter2}\n";

it.each([
  ["a literal without a key", { "kustomization.yaml": "secretGenerator: [{name: a, literals: [hunter2]}]" }],
  ["a Secret without a name", { "kustomization.yaml": "resources: [a.yaml]", "a.yaml": SECRET }],
  ["a patch without a target", { "kustomization.yaml": JSON.stringify({ patches: [{ patch: SECRET }] }) }],
  ["a broken patch", { "kustomization.yaml": JSON.stringify({ patchesStrategicMerge: [`${SECRET}a: b: c`] }) }],
  [
    "a value taken for an alias",
    { "kustomization.yaml": "resources: [a.yaml]", "a.yaml": `${configMap("a")}data: {a: *hunter2 }` },
  ],
])("quotes no secret from %s", async (_, files) => {
  expect(await refusalOf(render(folderOf(files)))).not.toContain("hunter2");
});

it("says what to install", async () => {
  expect(await refusalOf(render(OVERLAY, { env: { PATH: folderOf() } }))).toContain("no kustomize or kubectl on PATH");
});

it("names the missing separator of two objects that run together", async () => {
  const folder = folderOf({ "kustomization.yaml": "resources: [a.yaml]", "a.yaml": configMap("a") + configMap("b") });
  expect(await refusalOf(render(folder))).toContain('"kind" already defined');
});

it("notes the resources that are empty, in a base too", async () => {
  const folder = folderOf({
    "kustomization.yaml": "resources: [a.yaml, base]",
    "a.yaml": configMap("a"),
    "base/kustomization.yaml": "resources: [b.yaml, c.yaml]",
    "base/b.yaml": configMap("b"),
    "base/c.yaml": "",
  });
  expect((await render(folder)).emptyFiles).toEqual(["base/c.yaml"]);
});
