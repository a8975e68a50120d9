import { status } from "@grpc/grpc-js";
import { expect, onTestFinished, test } from "vitest";
import {
  currentDigest,
  loadBundle,
  openCatalog,
  SqliteCatalogError,
} from "../../../../src/inputs/repositories/olm/index.js";
import { runPawl } from "../../../support/pawl.js";
import { type RegistryOptions, TestRegistry, tarOf } from "../../../support/registry.js";
import { folderOf } from "../../sources/fixtures.js";
import { bundleFiles, documentsOf, entryOf, gvk, jsonOf, line, objectsOf, type Spec } from "./fixtures.js";
import { type Fields, message, serve } from "./grpc.js";

const SPECS = line(["1.0.0", "1.1.0"]);
const INDEX = "operators.operatorframework.io.index";
const headOf = (catalog: any) => catalog.packages.get("kiln").bundles.get("kiln.v1.1.0");

async function registryWith(options?: RegistryOptions) {
  const registry = await TestRegistry.start(options);
  onTestFinished(() => registry.stop());
  const push = (documents: object[]) =>
    registry.push("catalog:latest", {
      layers: [{ "fbc/kiln/catalog.json": jsonOf(documents), "fbc/.indexignore": "junk.*", "fbc/junk.yaml": "{" }],
      config: { Labels: { [`${INDEX}.configs.v1`]: "/fbc" } },
    });
  return { registry, push, env: { PAWL_CACHE_DIR: folderOf(), DOCKER_CONFIG: folderOf() } };
}

test("an image is read with a pull secret, polled with one request, and its bundles stay those indexed", async () => {
  const login = { username: "potter", password: "glaze" };
  const { registry, push, env } = await registryWith({ auth: "basic", login });
  const { image, digest } = await push(documentsOf(SPECS));
  await expect(openCatalog(`oci://${image}`, { env })).rejects.toThrow("wants credentials");
  const options = { env, dockerConfigs: [{ auths: { [registry.host]: login } }] };
  const catalog = await openCatalog(`oci://${image}`, options);
  expect(catalog).toMatchObject({ digest, problems: [] });

  const newer = await push(documentsOf(line(["2.0.0"])));
  registry.requests.length = 0;
  expect(await currentDigest(`oci://${image}`, options)).toBe(newer.digest);
  expect(registry.requests.filter(({ authorization }) => authorization)).toMatchObject([{ method: "HEAD" }]);
  expect((await loadBundle(headOf(catalog), options)).csv).toMatchObject({ spec: { version: "1.1.0" } });
});

test("bundles' images are read by audit only with --pull-images, and each is a catalog too", async () => {
  const { registry, push, env } = await registryWith();
  const imageOf = ({ version }: Spec) => `${registry.host}/kiln:${version}`;
  for (const spec of SPECS) await registry.push(`kiln:${spec.version}`, { layers: [bundleFiles(spec, "")] });
  const { image } = await push(documentsOf(SPECS, imageOf));
  const shy = await runPawl(["catalog", "audit", `oci://${image}`], env);
  expect(shy).toMatchObject({ status: 1, stdout: expect.stringContaining("--pull-images") });
  expect(registry.requests.filter(({ path }) => path.startsWith("/v2/kiln"))).toEqual([]);
  const full = await runPawl(["catalog", "audit", `oci://${image}`, "--pull-images"], env);
  expect(full).toMatchObject({ status: 0, stdout: expect.stringContaining("1 passed") });

  const single = await openCatalog(`oci://${imageOf(SPECS[1]!)}`, { env });
  expect((await loadBundle(headOf(single), { env, pullImages: false })).csv).toMatchObject({
    spec: { version: "1.1.0" },
  });
});

test("an SQLite image, a damaged one and one of something else are told apart", async () => {
  const { registry, push, env } = await registryWith();
  const open = ({ image }: { image: string }) => openCatalog(`oci://${image}`, { env });
  const config = { Labels: { [`${INDEX}.database.v1`]: "/database/index.db" } };
  await expect(open(await registry.push("old:1", { layers: [{}], config }))).rejects.toThrow(SqliteCatalogError);
  await expect(open(await registry.push("app:1", { layers: [{ a: "" }] }))).rejects.toThrow("neither a catalog");
  const damaged = await push(documentsOf(SPECS));
  registry.blobs.set(damaged.layers[0]!, Buffer.from("rot"));
  await expect(open(damaged)).rejects.toThrow(`cannot read the image ${damaged.image}: ${damaged.layers[0]}`);
});

test("a layer may end at its last file's last byte, as umoci writes it", async () => {
  const { registry, env } = await registryWith();
  const text = jsonOf(documentsOf(SPECS));
  const layer = (await tarOf({ "configs/catalog.json": text })).subarray(0, 512 + text.length);
  const { image } = await registry.push("cut:1", {
    layers: [layer],
    config: { Labels: { [`${INDEX}.configs.v1`]: "/configs" } },
  });
  expect(headOf(await openCatalog(`oci://${image}`, { env })).version).toBe("1.1.0");
});

test("a registry is read over gRPC, and an image stands in for a stub", async () => {
  const { registry, env } = await registryWith();
  const { image } = await registry.push("kiln:old", { layers: [bundleFiles(SPECS[0]!, "")] });
  const wheel = message({ 1: "olm.package", 2: '{"packageName":"wheel","version":">=1.0.0"}' });
  const listed = (spec: Spec): Fields => ({
    1: entryOf(spec).name,
    2: spec.package ?? "kiln",
    3: "stable",
    6: spec.replaces ? undefined : image,
    7: message({ 1: "studio.test", 2: "v1", 3: "Kiln" }),
    9: spec.version,
    11: wheel,
    13: entryOf(spec).replaces,
  });
  const { location } = await serve({
    ListBundles(call) {
      for (const spec of [...SPECS, { package: "lost", version: "1.0.0" }]) call.write(message(listed(spec)));
      call.end();
    },
    GetPackage({ request }, answer) {
      if (!request.equals(message({ 1: "kiln" }))) return answer({ code: status.UNKNOWN, details: "not found" });
      answer(
        null,
        message({
          1: "kiln",
          2: message({ 1: "stable", 2: "kiln.v1.1.0", 3: message({ 1: "Use fast." }) }),
          3: "stable",
        }),
      );
    },
    GetBundle({ request }, answer) {
      const isHead = request.equals(message({ 1: "kiln", 2: "stable", 3: "kiln.v1.1.0" }));
      // Larger than gRPC's default limit.
      const csv = JSON.stringify({ ...objectsOf(SPECS[1]!)[0], padding: "x".repeat(5e6) });
      answer(null, message(isHead ? { 5: csv } : { 4: '{"kind":"ClusterServiceVersion"}' }));
    },
  });
  // The command line has the gRPC library inlined.
  expect((await runPawl(["catalog", "list", location])).stdout).toMatch(/^kiln +stable +1\.1\.0/m);
  const catalog = await openCatalog(location);
  const kiln = catalog.packages.get("kiln")!;
  expect(new Set(catalog.problems.map((problem) => problem.package))).toEqual(new Set(["lost"]));
  expect(kiln.channels.get("stable")).toMatchObject({
    chain: ["kiln.v1.1.0", "kiln.v1.0.0"],
    deprecation: "Use fast.",
  });
  expect(headOf(catalog)).toMatchObject({ provides: [gvk("Kiln")], requires: [{ packageName: "wheel" }] });
  for (const bundle of kiln.bundles.values()) {
    expect((await loadBundle(bundle, { env })).csv.spec).toMatchObject({ version: bundle.version });
  }
});

test("a registry that is silent can be given up, and one that is down is named", async () => {
  const stop = new AbortController();
  const { server, location } = await serve({ ListBundles: () => stop.abort(new Error("enough")) });
  await expect(openCatalog(location, { signal: stop.signal })).rejects.toThrow("enough");
  await new Promise((done) => server.tryShutdown(done));
  await expect(openCatalog(location)).rejects.toThrow(`${location.slice("grpc://".length)}: connection refused`);
});
