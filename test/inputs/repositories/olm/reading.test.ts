import { dump } from "js-yaml";
import { expect, test } from "vitest";
import { type Catalog, loadBundle, openCatalog } from "../../../../src/inputs/repositories/olm/index.js";
import { openSource } from "../../../../src/inputs/sources/open.js";
import { CONTEXT, folderOf, refusalOf } from "../../sources/fixtures.js";
import { bundleFolder, catalogOf, documentsOf, gvk, jsonOf, line, objectsOf, type Spec } from "./fixtures.js";

const channel = (catalog: Catalog, name = "stable") => catalog.packages.get("kiln")!.channels.get(name)!;
const bundle = (catalog: Catalog, version: string) => catalog.packages.get("kiln")!.bundles.get(`kiln.v${version}`)!;
const yamlOf = (documents: object[]) => documents.map((each) => dump(each, { skipInvalid: true })).join("---\n");
const SOUND = line(["1.0.0", "1.1.0"], { package: "wheel" });

async function kindsIn(catalog: Catalog, version: string) {
  const release = await (await loadBundle(bundle(catalog, version))).source().render(CONTEXT);
  return release.manifests.map(({ object }) => object.kind);
}

test("a file-based catalog's index holds no manifest, and loads one when asked", async () => {
  const catalog = await catalogOf(line(["1.0.0", "1.1.0"], { owns: "Kiln" }), [{ schema: "example.other" }]);
  expect(catalog.problems).toEqual([]);
  expect(bundle(catalog, "1.1.0")).toMatchObject({ provides: [gvk("Kiln")], properties: [] });
  expect(await kindsIn(catalog, "1.1.0")).toEqual(["CustomResourceDefinition", "Deployment"]);
});

test(".indexignore excludes files, and a deeper or later pattern brings them back", async () => {
  const [first, ...rest] = documentsOf(line(["1.0.0"]));
  const folder = folderOf({
    ".indexignore": "# all of it\r\nkiln/\r\n!kiln/index.yaml\r\n",
    "kiln/index.yaml": yamlOf([first]),
    "kiln/objects/kiln.clusterserviceversion.yaml": "{",
    "kiln/more/.indexignore": "!*.json",
    "kiln/more/rest.json": jsonOf(rest),
  });
  const catalog = await openCatalog(folder);
  expect([catalog.problems, channel(catalog).head]).toEqual([[], "kiln.v1.0.0"]);
});

test.each<[string, Spec[], string]>([
  [
    "cycle",
    [
      { version: "1.0.0", replaces: "1.1.0" },
      { version: "1.1.0", replaces: "1.0.0" },
    ],
    "kiln.v1.0.0 replaces kiln.v1.1.0 replaces kiln.v1.0.0",
  ],
  ["several-heads", [{ version: "1.0.0" }, { version: "1.1.0" }], "kiln.v1.0.0 and kiln.v1.1.0"],
  ["dangling-edge", [{ version: "1.0.0", replaces: "0.9.0" }], "kiln.v1.0.0 replaces kiln.v0.9.0"],
  ["bad-range", [{ version: "1.0.0", skipRange: "^0.9.0" }], 'skipRange of kiln.v1.0.0 is ignored, since "^0.9.0"'],
  ["stranded", [...line(["1.0.0", "1.1.0"]), { version: "2.0.0", skips: ["1.1.0"] }], "from kiln.v1.0.0"],
  [
    "dead-end",
    [{ version: "1.0.0" }, { version: "1.1.0", skips: ["1.0.0"] }, { version: "2.0.0", skips: ["1.1.0"] }],
    "from kiln.v1.0.0",
  ],
  ["unreadable", [{ version: "1.0" }], '"1.0", which is not a version'],
  ["duplicate", [{ version: "1.0.0" }, { version: "1.0.0" }], "a second bundle is named kiln.v1.0.0"],
])("a %s is named, and the other package stays usable", async (kind, specs, words) => {
  const catalog = await catalogOf([...specs, ...SOUND]);
  expect(catalog.problems[0]).toMatchObject({ kind, package: "kiln", message: expect.stringContaining(words) });
  expect(catalog.problems[0]!.message).toMatch(/^package kiln.*catalog\.json:\d+/);
  expect(catalog.packages.get("wheel")!.channels.get("stable")!.head).toBe("wheel.v1.1.0");
});

test.each([
  ["YAML", `schema: olm.bundle\npackage: kiln\nname: [\n---\n${yamlOf(documentsOf(SOUND))}`],
  ["JSON", `{\n  "schema": "olm.bundle",\n  "package": "kiln",\n  "name": [\n}\n${jsonOf(documentsOf(SOUND))}`],
])("a document of %s that does not parse costs only itself", async (_, text) => {
  const catalog = await openCatalog(folderOf({ "all.yaml": text }));
  expect(catalog.problems).toMatchObject([{ kind: "unreadable", package: "kiln" }]);
  expect(catalog.packages.get("wheel")!.bundles.size).toBe(2);
});

test("a folder without a catalog is refused", async () => {
  expect(await refusalOf(openCatalog(folderOf({ "a.yaml": "kind: Pod" })))).toContain("holds no catalog and no bundle");
});

test.each([
  ["replaces-mode", []],
  ["semver-mode", ["1.10.0", "1.2.1", "1.2.0"]],
  ["semver-skippatch", ["1.10.0", "1.2.1"]],
])("ci.yaml's %s decides a folder's edges", async (mode, chain) => {
  const specs = ["1.10.0", "1.2.0", "1.2.1"].map((version) => ({ version }));
  const catalog = await openCatalog(bundleFolder(specs, { "kiln/ci.yaml": `updateGraph: ${mode}` }));
  expect(channel(catalog).chain).toEqual(chain.map((version) => `kiln.v${version}`));
});

test("a folder's bundle has its dependencies, and is the source that its folder is", async () => {
  const dependencies = [{ type: "olm.package", value: { packageName: "wheel", version: ">=1.0.0" } }];
  const folder = bundleFolder(line(["1.0.0", "1.1.0"], { owns: "Kiln" }), {
    "kiln/1.1.0/metadata/dependencies.yaml": dump({ dependencies }),
    "broken/1.0.0/manifests/csv.yaml": "kind: ClusterServiceVersion\n  oops: [",
  });
  const catalog = await openCatalog(folder);
  expect(catalog.problems).toMatchObject([{ kind: "unreadable", package: "broken" }]);
  expect(bundle(catalog, "1.1.0").requires).toEqual([{ type: "package", packageName: "wheel", range: ">=1.0.0" }]);
  const loaded = await loadBundle(bundle(catalog, "1.1.0"));
  expect(loaded.source().digest).toBe((await openSource(`${folder}/kiln/1.1.0`)).digest);
});

const OLD = line(["1.0.0", "1.1.0"], { owns: "Kiln" });
const PACKAGE_FILE = {
  packageName: "kiln",
  defaultChannel: "stable",
  channels: [
    { name: "stable", currentCSV: "kiln.v1.0.0" },
    { name: "fast", currentCSV: "kiln.v1.1.0" },
  ],
};
const [[FIRST, CRD], [SECOND]] = OLD.map(objectsOf) as [any[], any[]];
const OTHER_CRD = objectsOf({ version: "1.0.0", owns: "Wheel" })[1];

test.each([
  [
    "version folders",
    () =>
      folderOf({
        "kiln.package.yaml": dump(PACKAGE_FILE),
        "a/all.json": jsonOf([FIRST, CRD]),
        "b/all.json": jsonOf([SECOND, CRD]),
      }),
  ],
  [
    "one flat folder",
    () =>
      folderOf({
        "kiln.package.yaml": dump(PACKAGE_FILE),
        "a.csv.json": jsonOf([FIRST]),
        "b.csv.json": jsonOf([SECOND]),
        "crds.json": jsonOf([CRD, OTHER_CRD]),
      }),
  ],
  [
    "a ConfigMap",
    () => ({
      configMap: "studio",
      data: {
        packages: dump([PACKAGE_FILE]),
        clusterServiceVersions: JSON.stringify([FIRST, SECOND]),
        customResourceDefinitions: JSON.stringify([CRD, OTHER_CRD]),
      },
    }),
  ],
])("a package file gives the channels of %s", async (_, location) => {
  const catalog = await openCatalog(location());
  expect(catalog.problems).toEqual([]);
  expect([channel(catalog).chain, channel(catalog, "fast").chain]).toEqual([
    ["kiln.v1.0.0"],
    ["kiln.v1.1.0", "kiln.v1.0.0"],
  ]);
  expect(await kindsIn(catalog, "1.1.0")).toEqual(["CustomResourceDefinition", "Deployment"]);
});

test("a ConfigMap that lacks a key is refused", async () => {
  const opening = openCatalog({ configMap: "studio", data: { packages: "[]" } });
  expect(await refusalOf(opening)).toBe("configmap/studio has no key clusterServiceVersions");
});
