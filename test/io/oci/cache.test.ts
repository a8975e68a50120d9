import { existsSync, readdirSync, statSync, utimesSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { fileOf, folderOf } from "../../inputs/sources/fixtures.js";
import { filesOf, sha256 } from "../../support/registry.js";
import { isolated, registryOf, textsOf } from "./setting.js";

const FILES = { "/a": "1" };

async function pushed() {
  const [registry, cache] = [await registryOf(), folderOf()];
  const { image, layers } = await registry.push("app:1", { layers: [{ a: "1" }] });
  const layer = layers[0]!;
  return {
    registry,
    layer,
    image,
    folder: join(cache, "blobs"),
    file: join(cache, "blobs", layer.replace(":", "-")),
    read: () => textsOf(image, isolated({ PAWL_CACHE_DIR: cache })),
    downloads: () => registry.requests.filter(({ path }) => path.endsWith(layer)).length,
  };
}

it("downloads a layer once, for the user's eyes alone, and again if the copy is damaged", async () => {
  const { read, downloads, file } = await pushed();
  expect([await read(), await read(), downloads()]).toEqual([FILES, FILES, 1]);
  expect(statSync(file).mode & 0o077).toBe(0);
  writeFileSync(file, Buffer.alloc(statSync(file).size));
  expect([await read(), downloads()]).toEqual([FILES, 2]);
});

it("notices that a tag has moved", async () => {
  const { read, registry } = await pushed();
  await read();
  await registry.push("app:1", { layers: [{ a: "2" }] });
  expect(await read()).toEqual({ "/a": "2" });
});

it.each([
  ["other bytes", 0, "does not match its digest"],
  ["too few bytes", -1, "does not have its declared size"],
  ["too many bytes", 1, "does not have its declared size"],
])("refuses a layer with %s, and keeps none of it", async (_name, surplus, message) => {
  const { read, registry, layer, folder } = await pushed();
  registry.blobs.set(layer, Buffer.alloc(registry.blobs.get(layer)!.length + surplus));
  await expect(read()).rejects.toThrow(message);
  expect(readdirSync(folder).filter((name) => name.includes(layer.slice(7)))).toEqual([]);
});

it("starts a download again after a cut", async () => {
  const { read, registry, layer, downloads } = await pushed();
  registry.intercept = ({ url = "" }, response) => {
    if (!url.endsWith(layer) || downloads() > 1) return false;
    response.writeHead(200, { "content-length": 100 }).write("half", () => response.destroy());
    return true;
  };
  expect([await read(), downloads()]).toEqual([FILES, 2]);
});

it("serves concurrent runs", async () => {
  const { read, folder } = await pushed();
  expect(await Promise.all([read(), read(), read()])).toEqual([FILES, FILES, FILES]);
  expect(readdirSync(folder)).toHaveLength(2);
});

it("sweeps what a killed run left, and spares a download under way", async () => {
  const { read, folder, file } = await pushed();
  await read();
  const [old, fresh] = [join(folder, "old.partial"), join(folder, "fresh.partial")];
  for (const path of [old, fresh, file]) writeFileSync(path, "");
  utimesSync(old, 0, 0);
  await read();
  expect([old, fresh].map((path) => existsSync(path))).toEqual([false, true]);
});

it("writes nothing but blobs, named by digest, and reads no file of the host's", async () => {
  const outside = folderOf({ own: "the host's" });
  const layer = { [`${outside}/absolute`]: "x", "../../up": "x", out: { symlink: outside }, "out/through": "x" };
  const { image } = await (await registryOf()).push("app:1", { layers: [layer] });
  const options = isolated();
  expect(Object.values(await textsOf(image, options))).not.toContain("the host's");
  expect(readdirSync(outside)).toEqual(["own"]);
  const written = Object.entries(filesOf(options.env.HOME));
  expect(written).toHaveLength(2);
  for (const [path, bytes] of written)
    expect(path).toBe(`.cache/pawl/blobs/${sha256(bytes as Buffer).replace(":", "-")}`);
});

it("follows XDG_CACHE_HOME, and says what to do about a cache that cannot be written", async () => {
  const [{ image }, shared] = [await pushed(), folderOf()];
  await textsOf(image, isolated({ XDG_CACHE_HOME: shared }));
  expect(readdirSync(join(shared, "pawl/blobs"))).toHaveLength(2);
  await expect(textsOf(image, isolated({ PAWL_CACHE_DIR: fileOf("") }))).rejects.toThrow("set PAWL_CACHE_DIR");
});
