import { afterAll, beforeAll, expect, it } from "vitest";
import { filesOf, type TestImage, TestRegistry } from "../../support/registry.js";
import { CRD_FILE, CSV, digestAt, fixture, folderOf, manifestIn, objectsIn, refusalOf, render } from "./fixtures.js";

const BUNDLE = fixture("bundle");
const LABEL = "operators.operatorframework.io.bundle.";
let registry: TestRegistry;

beforeAll(async () => {
  registry = await TestRegistry.start({ auth: "token" });
});
afterAll(() => registry.stop());

const isolated = () => ({ env: { HOME: folderOf(), DOCKER_CONFIG: folderOf(), PAWL_CACHE_DIR: folderOf() } });
const pushed = async (image: TestImage) => `oci://${(await registry.push("kiln:1", image)).pinned}`;

it("reads a bundle image as it reads the bundle's folder", async () => {
  const stray = { "manifests/README.md": "# Hello", "manifests/._kilns.crd.yaml": "\0", "tests/config.yaml": "a: b" };
  const location = await pushed({ layers: [filesOf(BUNDLE), stray] });
  const options = { ...isolated(), watchNamespaces: ["shop"] };
  const [release, local] = [await render(location, options), await render(BUNDLE, options)];
  expect(objectsIn(release)).toEqual(objectsIn(local));
  expect(release.bundle).toMatchObject({ packageName: "kiln", requiredApis: [{ kind: "Glaze" }, { kind: "Burner" }] });
  expect(manifestIn(release, "Deployment").origin).toEqual({ file: `${location}/${CSV}`, line: 38 });
  expect(await digestAt(location, options)).toBe(await digestAt(BUNDLE, options));
});

it("goes by the labels where there is no annotations file", async () => {
  const Labels = {
    [`${LABEL}mediatype.v1`]: "registry+v1",
    [`${LABEL}manifests.v1`]: "own/",
    [`${LABEL}package.v1`]: "kiln",
  };
  const location = await pushed({ layers: [filesOf(`${BUNDLE}/manifests`, "own")], config: { Labels } });
  expect(await render(location, isolated())).toMatchObject({ version: "1.4.0", bundle: { packageName: "kiln" } });
});

it("names the file and line of a defect inside the image", async () => {
  const location = await pushed({ layers: [filesOf(BUNDLE), { [CRD_FILE]: "a: 1\n b: 2" }] });
  expect(await refusalOf(render(location, isolated()))).toContain(`${location}/${CRD_FILE}:2: not valid YAML`);
});

it("refuses a catalog without fetching its layers", async () => {
  const config = { Labels: { "operators.operatorframework.io.index.configs.v1": "/configs" } };
  const { image, layers } = await registry.push("catalog:1", { layers: [{ "configs/a.yaml": "" }], config });
  expect(await refusalOf(render(`oci://${image}`, isolated()))).toContain("is a catalog of operators");
  expect(registry.requests.filter(({ path }) => path.includes(layers[0]!))).toEqual([]);
});

it("takes any other image, an absent one and a bad reference for bad input", async () => {
  const other = await pushed({ layers: [{ "bin/manager": "" }] });
  expect(await refusalOf(render(other, isolated()))).toContain("is neither an OLM bundle");
  expect(await refusalOf(render(`oci://${registry.host}/absent:1`, isolated()))).toContain("cannot read the image");
  expect(await refusalOf(render(`oci://${registry.host}/UPPER`, isolated()))).toContain("is not an image reference");
});
