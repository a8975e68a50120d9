import { symlinkSync, truncateSync } from "node:fs";
import { join } from "node:path";
import { PassThrough, Readable } from "node:stream";
import { describe, expect, it } from "vitest";
import { placeRelease } from "../../../src/core/release/placement.js";
import { originOf } from "../../../src/core/release/release.js";
import { LIMITS } from "../../../src/inputs/sources/limits.js";
import { openSource } from "../../../src/inputs/sources/open.js";
import { readObjects } from "../../../src/inputs/sources/read-objects.js";
import {
  configMap,
  digestAt,
  fileOf,
  fixture,
  folderOf,
  manifestIn,
  namesIn,
  objectsIn,
  oneOf,
  refusalOf,
  render,
  textOf,
} from "./fixtures.js";

const APP = fixture("app.yaml");
const renderObjects = (...objects: object[]) => render(fileOf(objects.map((each) => JSON.stringify(each)).join("\n")));

describe("a file", () => {
  it("gives objects that remember their file and the lines of their fields", async () => {
    const release = await render(APP);
    expect(release).toMatchObject({ kind: "manifests", notes: [] });
    expect(release.manifests.map(({ origin }) => origin)).toEqual([2, 13].map((line) => ({ file: APP, line })));
    const image = ["spec", "template", "spec", "containers", 1, "image"];
    expect(originOf(manifestIn(release, "Deployment"), image).line).toBe(30);
  });

  it.each([
    ["a byte-order mark", Buffer.from(`\ufeff${textOf("app.yaml")}`)],
    ["CRLF", Buffer.from(textOf("app.yaml").replaceAll("\n", "\r\n"))],
    ["UTF-16", Buffer.from(`\ufeff${textOf("app.yaml")}`, "utf16le")],
  ])("is the same with %s", async (_, bytes) => {
    expect(await digestAt(fileOf(bytes))).toBe(await digestAt(APP));
  });

  it("has its lists unpacked, at any depth", async () => {
    const release = await render(
      fileOf(`kind: List
items:
  - {apiVersion: v1, kind: Secret, metadata: {name: a}}
  - apiVersion: v1
    kind: ConfigMapList
    items:
      - metadata: {name: b}
  - {apiVersion: shop.pawl.test/v1, kind: ShoppingList, metadata: {name: c}}
`),
    );
    expect(release.manifests.map(({ object, origin }) => [object.kind, origin.line])).toEqual([
      ["Secret", 3],
      ["ConfigMap", 7],
      ["ShoppingList", 8],
    ]);
  });
});

describe("a folder", () => {
  it("is read in name order, with subfolders, and without hidden or other files", async () => {
    const folder = folderOf({
      "b.yml": configMap("b"),
      "a/z.YAML": configMap("a"),
      "c.json": '{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "c"}}',
      ".github/ci.yaml": "on: push",
      "README.md": "# Hello",
    });
    expect(namesIn(await render(folder))).toEqual(["a", "b", "c"]);
  });

  it("follows links, and reads each file once", async () => {
    const folder = folderOf({ "..data/a.yaml": configMap("a") });
    for (const link of ["a.yaml", "again.yaml"]) symlinkSync("..data/a.yaml", join(folder, link));
    symlinkSync(".", join(folder, "loop"));
    symlinkSync("nowhere", join(folder, "broken"));
    expect(namesIn(await render(folder))).toEqual(["a"]);
  });

  it.each([
    ["Chart.yaml", "a Helm chart"],
    ["kustomization.yaml", "a kustomize folder"],
  ])("is refused if a subfolder has a %s", async (marker, kind) => {
    const folder = folderOf({ "a.yaml": configMap("a"), [`sub/${marker}`]: "" });
    expect(await refusalOf(render(folder))).toBe(`${folder} holds ${kind}, ${folder}/sub; give one source at a time`);
  });
});

describe("standard input", () => {
  it("is read whole, even where a chunk ends inside a character", async () => {
    const stdin = Readable.from([...Buffer.from(textOf("app.yaml"))].map((byte) => Buffer.of(byte)));
    const release = await render("-", { stdin });
    expect(objectsIn(release)).toEqual(objectsIn(await render(APP)));
    expect(release.manifests[0]!.origin).toEqual({ file: "<stdin>", line: 2 });
  });

  it("gives way to an abort while it is silent", async () => {
    const controller = new AbortController();
    const opening = openSource("-", { stdin: new PassThrough(), signal: controller.signal });
    controller.abort(new Error("stopped"));
    await expect(opening).rejects.toThrow("stopped");
  });

  it("is refused once it passes the limit", async () => {
    const chunk = Buffer.alloc(16 * 1024 * 1024);
    async function* endless() {
      for (;;) yield chunk;
    }
    expect(await refusalOf(render("-", { stdin: endless() }))).toBe("<stdin> is larger than the limit of 128 MiB");
  });
});

describe("bad input", () => {
  it.each([
    ["apiVersion: v1\nmetadata: {name: a}", "6: this document has no kind"],
    ["kind: Secret\nmetadata: {name: a}", "6: this Secret has no apiVersion"],
    ["apiVersion: v1\nkind: Secret", "6: this Secret has no metadata.name"],
    ["apiVersion: v1\nkind: Pod\nmetadata: {generateName: a-}", "6: this Pod has no metadata.name; only a hook may"],
    ["apiVersion: a/b/c\nkind: Pod", "6: apiVersion must be VERSION or GROUP/VERSION"],
    ['apiVersion: v1\nkind: "Pod "', "7: kind must be one word"],
    ["just words", "6: expected a Kubernetes object, but found a string"],
    ["- apiVersion: v1", "6: expected a Kubernetes object, but found a list"],
    ["kind: List\nitems: {}", "7: items must be a list, not a map"],
    [configMap("123"), "9: metadata.name must be a string, not a number; put it in quotes"],
    [configMap("../secrets/a"), "9: metadata.name may not be . or .., nor contain / or %"],
    [`${configMap("a")}  labels:\n    enabled: yes`, "11: metadata.labels.enabled must be a string, not a boolean"],
  ])("%j is named with its line", async (text, message) => {
    const file = fileOf(`${configMap("first")}---\n${text}`);
    expect(await refusalOf(render(file))).toContain(`${file}:${message}`);
  });

  it("names both places of a duplicate", async () => {
    const folder = folderOf({ "a.yaml": configMap("x"), "b.yaml": `\n${configMap("x")}  namespace: studio` });
    expect(await refusalOf(render(folder).then((release) => placeRelease(release, "studio")))).toBe(
      `${folder}/b.yaml:2: configmap/x in studio is defined twice; the first is at ${folder}/a.yaml:1`,
    );
  });

  it.each(["", "# nothing\n---\n", "kind: List\nitems: []", `${configMap("a")}  annotations: {helm.sh/hook: test}`])(
    "refuses %j, which would prune a whole release",
    async (text) => {
      expect(await refusalOf(render(fileOf(text)))).toContain("holds no Kubernetes objects to install");
    },
  );

  it("names a file that is missing, or not in UTF-8", async () => {
    expect(await refusalOf(render("no/such.yaml"))).toBe("cannot read no/such.yaml: no such file or folder");
    const file = fileOf(Buffer.from(textOf("app.yaml"), "latin1"));
    expect(await refusalOf(render(file))).toBe(`${file}:8: not valid UTF-8 text; save the file as UTF-8`);
  });

  it("refuses a file or a folder beyond the size limit", async () => {
    const folder = folderOf({ "a.yaml": "", "b.yaml": "" });
    for (const name of ["a.yaml", "b.yaml"]) truncateSync(join(folder, name), LIMITS.bytes / 2 + 1);
    expect(await refusalOf(render(folder))).toBe(`${folder} is larger than the limit of 128 MiB`);
    truncateSync(join(folder, "a.yaml"), LIMITS.bytes + 1);
    expect(await refusalOf(render(join(folder, "a.yaml")))).toContain("a.yaml is larger than the limit");
  });

  it.each([
    [APP, { valuesFiles: ["v.yaml"] }, "-f is for a Helm chart"],
    [APP, { values: { a: "b" } }, "values is for a Helm chart"],
    [APP, { watchNamespaces: ["a"] }, "--watch-namespace is for an OLM bundle"],
    [fixture("bundle"), { setValues: ["a=b"] }, "--set is for a Helm chart"],
    ["-", { valuesFiles: ["-"] }, "the source or a values file, not both"],
    ["", {}, "the source is empty"],
    ["docker://127.0.0.1/a", {}, "an image is oci://IMAGE"],
  ])("refuses bad usage: %#", async (location, options, message) => {
    expect(await refusalOf(render(location, options))).toContain(message);
  });
});

describe("a release's identity", () => {
  it("has a digest that follows the objects and the stated version, and not the path or the spelling", async () => {
    const digest = await digestAt(fileOf(configMap("a")));
    expect(await digestAt(fileOf('{"metadata": {"name": "a"}, "kind": "ConfigMap", "apiVersion": "v1"}'))).toBe(digest);
    expect(await digestAt(fileOf(configMap("b")))).not.toBe(digest);
    expect(await digestAt(fileOf(configMap("a")), { releaseVersion: "2" })).not.toBe(digest);
  });

  it("has the stated version, else the label's, else the operator image's, else the digest", async () => {
    const labelled = `${textOf("app.yaml")}---\n${configMap("a")}  labels: {app.kubernetes.io/version: 2.0.0}`;
    expect((await render(fileOf(labelled), { releaseVersion: "3" })).version).toBe("3");
    expect((await render(fileOf(labelled))).version).toBe("2.0.0");
    expect((await render(APP)).version).toBe("1.4.0");
    expect((await render(fileOf(textOf("app.yaml").replace("1.4.0", "latest")))).version).toMatch(/^[\da-f]{12}$/);
  });
});

describe("objects dumped from a cluster", () => {
  const dumped = { uid: "1", resourceVersion: "7", creationTimestamp: "2030-01-01T00:00:00Z", managedFields: [] };
  const service = (clusterIP: string, metadata: object = dumped) => ({
    apiVersion: "v1",
    kind: "Service",
    metadata: { name: "a", ...metadata },
    spec: { clusterIP },
    status: { loadBalancer: {} },
  });

  it("lose what the server wrote, and keep what their author did", async () => {
    const release = await renderObjects(service("10.0.0.1"), service("None"), service("10.0.0.2", {}));
    expect(objectsIn(release)).toEqual(
      [{}, { clusterIP: "None" }, { clusterIP: "10.0.0.2" }].map((spec) => ({
        apiVersion: "v1",
        kind: "Service",
        metadata: { name: "a" },
        spec,
      })),
    );
  });

  it.each([
    ["Cg==", false],
    ["XG4=", false],
    [btoa("-----BEGIN CERTIFICATE-----"), true],
  ])("keep a converter's caBundle %s only if it is no placeholder", async (caBundle, isKept) => {
    const spec = { conversion: { webhook: { clientConfig: { caBundle } } } };
    const crd = {
      apiVersion: "apiextensions.k8s.io/v1",
      kind: "CustomResourceDefinition",
      metadata: { name: "a.b.c" },
      spec,
    };
    expect(JSON.stringify(objectsIn(await renderObjects(crd))).includes("caBundle")).toBe(isKept);
  });

  it("leave out what a controller among them made", async () => {
    const ownerReferences = [{ uid: "1", controller: true }];
    const release = await renderObjects(
      { apiVersion: "apps/v1", kind: "Deployment", metadata: { name: "web", ...dumped } },
      { apiVersion: "apps/v1", kind: "ReplicaSet", metadata: { name: "web-1", uid: "2", ownerReferences } },
    );
    expect(namesIn(release)).toEqual(["web"]);
    expect(release.notes).toMatchObject([{ rule: "object-skipped", object: { name: "web-1" } }]);
  });

  it.each([
    [{}, { phase: "Warm" }],
    [{ status: {} }, undefined],
  ])("with the subresources %j, keep the status %j", async (subresources, status) => {
    const spec = { group: "a.test", names: { kind: "Kiln" }, versions: [{ name: "v1", subresources }] };
    const release = await renderObjects(
      {
        apiVersion: "apiextensions.k8s.io/v1",
        kind: "CustomResourceDefinition",
        metadata: { name: "kilns.a.test" },
        spec,
      },
      { apiVersion: "a.test/v1", kind: "Kiln", metadata: { name: "a" }, status: { phase: "Warm" } },
    );
    expect(oneOf(release, "Kiln").status).toEqual(status);
  });

  it("are untouched when read as evidence", async () => {
    const objects = await readObjects(fileOf(JSON.stringify(service("10.0.0.1"))));
    expect(objects.map(({ object }) => object)).toEqual([service("10.0.0.1")]);
  });
});

it("gives hooks with generated names distinct names that every version repeats", async () => {
  const annotations = {
    "argocd.argoproj.io/hook": "PreSync",
    "argocd.argoproj.io/hook-delete-policy": "HookSucceeded",
  };
  const hook = (spec: object) => ({
    apiVersion: "batch/v1",
    kind: "Job",
    metadata: { generateName: "migrate-", annotations },
    spec,
  });
  const release = await renderObjects(hook({}), hook({}));
  expect(new Set(namesIn(release)).size).toBe(2);
  expect(namesIn(await renderObjects(hook({ backoffLimit: 1 }), hook({})))).toEqual(namesIn(release));
  expect(objectsIn(release)[0].metadata).toEqual({
    name: expect.stringMatching(/^migrate-[\da-f]{5}$/),
    annotations: { ...annotations, "argocd.argoproj.io/hook-delete-policy": "HookSucceeded,BeforeHookCreation" },
  });
});
