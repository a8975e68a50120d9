import { gzipSync } from "node:zlib";
import fc from "fast-check";
import { expect, it } from "vitest";
import { FileTree } from "../../../src/io/oci/file-tree.js";
import { openImage } from "../../../src/io/oci/image.js";
import { type FileMap, tarOf } from "../../support/registry.js";
import { isolated, registryOf, textsOf } from "./setting.js";

const LONG = `${"folder/".repeat(40)}é`;

it.each<[string, FileMap[], Record<string, string>]>([
  ["a later layer wins", [{ a: "1", b: "1" }, { "./a": "2" }], { "/a": "2", "/b": "1" }],
  ["a whiteout hides a file", [{ "d/a": "1", "d/b": "1" }, { "d/.wh.a": "" }], { "/d/b": "1" }],
  ["a whiteout hides a folder", [{ "d/e/a": "1", b: "1" }, { ".wh.d": "" }], { "/b": "1" }],
  ["a whiteout spares its own layer", [{ a: "1" }, { a: "2", ".wh.a": "" }], { "/a": "2" }],
  ["a hidden folder comes back empty", [{ "d/a": "1" }, { ".wh.d": "" }, { "d/b": "3" }], { "/d/b": "3" }],
  ["an opaque folder hides lower files", [{ "d/a": "1" }, { "d/b": "2", "d/.wh..wh..opq": "" }], { "/d/b": "2" }],
  ["a folder entry keeps lower files", [{ "d/a": "1" }, { "d/": null }], { "/d/a": "1" }],
  ["a file replaces a folder", [{ "d/a": "1" }, { d: "2" }], { "/d": "2" }],
  ["links are followed", [{ "d/a": "1", l: { symlink: "d" } }], { "/d/a": "1", "/l/a": "1" }],
  ["a hard link outlives its target", [{ a: "1", h: { hardlink: "a" } }, { ".wh.a": "" }], { "/h": "1" }],
  ["links that loop or dangle are no files", [{ a: { symlink: "b" }, b: { symlink: "a" }, c: { symlink: "x" } }], {}],
  ["a link to its own folder ends", [{ "d/a": "1", "d/self": { symlink: "." } }], { "/d/a": "1" }],
  ["no path leaves the root", [{ "../../a": "1", l: { symlink: "../../a" } }], { "/a": "1", "/l": "1" }],
  ["long names and empty files survive", [{ [LONG]: "1", empty: "" }], { [`/${LONG}`]: "1", "/empty": "" }],
])("%s", async (_name, layers, expected) => {
  const { image } = await (await registryOf()).push("app:1", { layers });
  expect(await textsOf(image)).toEqual(expected);
});

it("agrees with a flat model on any writes and whiteouts", () => {
  const folder = fc.array(fc.constantFrom("d/", "e/"), { maxLength: 2 }).map((parts) => parts.join(""));
  const name = fc.tuple(folder, fc.constantFrom("a", "b", ".wh.a", ".wh.d", ".wh..wh..opq")).map((p) => p.join(""));
  const property = fc.property(fc.array(fc.uniqueArray(name), { maxLength: 5 }), (layers) => {
    const [tree, model] = [new FileTree(), new Map<string, number>()];
    for (const [layer, names] of layers.entries()) {
      tree.apply(
        layer,
        names.map((path) => ({ name: path, size: 0 })),
      );
      const hidden = names
        .filter((path) => path.includes(".wh."))
        .map((path) => path.replace(/\.wh\.(\.wh\.\.opq)?/, ""));
      for (const path of model.keys()) if (hidden.some((prefix) => path.startsWith(`/${prefix}`))) model.delete(path);
      for (const path of names) if (!path.includes(".wh.")) model.set(`/${path}`, layer);
    }
    expect(new Map([...tree.filesUnder("/")].map(([path, { layer }]) => [path, layer]))).toEqual(model);
  });
  fc.assert(property, { seed: 1, numRuns: 500 });
});

it("reads only the paths asked for, from a layer that is not compressed", async () => {
  const { image } = await (await registryOf()).push("app:1", { layers: [await tarOf({ "d/a": "1", "dd/b": "2" })] });
  expect(await textsOf(image, isolated(), ["/d", "/absent"])).toEqual({ "/d/a": "1" });
});

it("gives the config without fetching a layer", async () => {
  const registry = await registryOf();
  const config = { Env: ["A=b=c"], Labels: { x: "y" }, Entrypoint: ["run"], Cmd: null };
  const { image, layers } = await registry.push("app:1", { layers: [{ a: "1" }], config });
  expect((await openImage(image, isolated())).config).toEqual({
    env: { A: "b=c" },
    labels: { x: "y" },
    entrypoint: ["run"],
    command: [],
    workingDirectory: "/",
    user: "",
  });
  expect(registry.requests.filter(({ path }) => path.includes(layers[0]!))).toEqual([]);
});

it.each([
  ["is no archive", () => Buffer.from("text ".repeat(300))],
  ["is cut short", (tar: Uint8Array) => gzipSync(tar).subarray(0, 60)],
  ["ends inside a file", (tar: Uint8Array) => gzipSync(tar.subarray(0, 1000))],
])("names a layer that %s", async (_name, damage) => {
  const layer = damage(await tarOf({ a: "1".repeat(5000) }));
  const { image, layers } = await (await registryOf()).push("app:1", { layers: [layer] });
  await expect(textsOf(image)).rejects.toThrow(`cannot read the layer ${layers[0]}`);
});
