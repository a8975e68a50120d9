import { execFileSync } from "node:child_process";
import * as fs from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { afterAll, expect, test } from "vitest";
import { pause } from "../../../src/io/http/abort.js";
import { ImageCache } from "../../../src/io/oci/image-cache.js";
import { loadImage, pullImage } from "../../../src/io/oci/unpack.js";
import { type FileMap, sha256, TestRegistry, tarOf } from "../../support/registry.js";

const parent = fs.mkdtempSync(join(tmpdir(), "pawl-unpack-"));
afterAll(() => fs.rmSync(parent, { recursive: true }));

const newFolder = () => fs.mkdtempSync(join(parent, "test-"));
const newCache = (more = {}) => new ImageCache({ PAWL_CACHE_DIR: newFolder(), ...more });
const namesIn = (root: string) =>
  execFileSync("find", [".", "-mindepth", "1"], { cwd: root, encoding: "utf8" }).trim().split("\n").sort();
const CONFIG = JSON.stringify({ config: { Entrypoint: ["/run"], User: "65532" } });

/** The files of an archive of `docker save`. */
async function savedImage(layers: FileMap[], RepoTags = ["example.org/app:1"]): Promise<FileMap> {
  const tars = await Promise.all(
    layers.map(async (layer, index) => [`${index}/layer.tar`, await tarOf(layer)] as const),
  );
  return {
    "config.json": CONFIG,
    ...Object.fromEntries(tars),
    "manifest.json": JSON.stringify([{ Config: "config.json", RepoTags, Layers: tars.map(([name]) => name) }]),
  };
}

async function archiveOf(files: FileMap): Promise<string> {
  const path = join(newFolder(), "image.tar.gz");
  fs.writeFileSync(path, gzipSync(await tarOf(files)));
  return path;
}

async function layoutOf(images: Record<string, FileMap>): Promise<string> {
  const folder = newFolder();
  fs.mkdirSync(join(folder, "blobs/sha256"), { recursive: true });
  const store = (bytes: string | Uint8Array) => {
    fs.writeFileSync(join(folder, "blobs", sha256(bytes).replace(":", "/")), bytes);
    return { digest: sha256(bytes), size: bytes.length };
  };
  const manifests = [];
  for (const [tag, layer] of Object.entries(images)) {
    const manifest = store(JSON.stringify({ config: store(CONFIG), layers: [store(await tarOf(layer))] }));
    manifests.push({ ...manifest, annotations: { "org.opencontainers.image.ref.name": tag } });
  }
  fs.writeFileSync(join(folder, "oci-layout"), "{}");
  fs.writeFileSync(join(folder, "index.json"), JSON.stringify({ manifests }));
  return folder;
}

test("an archive's layers add up, with their whiteouts and links", async () => {
  const layers: FileMap[] = [
    { "a/old": "1", "a/kept": "2", lib: { symlink: "/a" } },
    { "a/.wh.old": "", "lib/new": "3", twin: { hardlink: "a/kept" } },
  ];
  const { root, config } = await loadImage("app", await archiveOf(await savedImage(layers)), newCache(), {});
  expect(namesIn(root)).toEqual(["./a", "./a/kept", "./a/new", "./lib", "./twin"]);
  expect([fs.readFileSync(join(root, "twin"), "utf8"), config.entrypoint, config.user]).toEqual([
    "2",
    ["/run"],
    "65532",
  ]);
});

test("unpacking writes nothing outside its folder, and reads nothing there", async () => {
  const outside = newFolder();
  fs.writeFileSync(join(outside, "private"), await tarOf({ stolen: "x" }));
  const hostile = {
    [`../../../../../../..${outside}/dots`]: "x",
    out: { symlink: outside },
    "out/through": "x",
    file: { symlink: `${outside}/private` },
    copy: { hardlink: `${outside}/private` },
  };
  const { root } = await loadImage(
    "app",
    await archiveOf(await savedImage([hostile, { file: "over" }])),
    newCache(),
    {},
  );
  expect([fs.readdirSync(outside), fs.existsSync(join(root, "copy"))]).toEqual([["private"], false]);
  expect(fs.readFileSync(join(root, outside, "through"), "utf8")).toBe("x");
  const linked = { ...(await savedImage([{}])), "0/layer.tar": { symlink: `${outside}/private` } };
  await expect(loadImage("app", await archiveOf(linked), newCache(), {})).rejects.toThrow("it lacks 0/layer.tar");
});

test("a layout gives the image of the wanted tag, or says which it has", async () => {
  const layout = await layoutOf({ 1: { one: "" }, 2: { two: "" } });
  expect(namesIn((await loadImage("app:2", layout, newCache(), {})).root)).toEqual(["./two"]);
  await expect(loadImage("app:3", layout, newCache(), {})).rejects.toThrow("it holds 1 and 2");
});

test("the cache drops the least recently used, and never what is in use", async () => {
  const layout = await layoutOf(Object.fromEntries(["a", "b", "c"].map((tag) => [tag, { file: tag.repeat(1000) }])));
  const cache = newCache({ PAWL_IMAGE_CACHE_SIZE: "2500" });
  const use = async (tag: string) => {
    await pause(20);
    return (await loadImage(`app:${tag}`, layout, cache, {})).root;
  };
  const roots = [await use("a"), await use("b"), await use("c")];
  expect(roots.map((root) => fs.existsSync(root))).toEqual([true, true, true]);
  cache.release();
  for (const tag of ["a", "b", "a", "c"]) await use(tag).then(() => cache.release());
  expect(roots.map((root) => fs.existsSync(root))).toEqual([true, false, true]);
});

test("a pulled image's blobs count towards the limit", async () => {
  const registry = await TestRegistry.start();
  const env = { PAWL_CACHE_DIR: newFolder(), PAWL_IMAGE_CACHE_SIZE: "0" };
  const { image } = await registry.push("app:1", { layers: [{ file: "x" }] });
  const cache = new ImageCache(env);
  const { root } = await pullImage(image, cache, { env }).finally(() => registry.stop());
  expect(namesIn(root)).toEqual(["./file"]);
  cache.release();
  expect(namesIn(env.PAWL_CACHE_DIR)).toEqual(["./blobs", "./images"]);
});
