import { readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";

/** The folders of `src/`, in the order of the table in the architecture page. */
const ORDER = [...readFileSync("docs/dev/architecture.md", "utf8").matchAll(/^\| `(\w+\/[\w.-]+)\/?`/gm)].map(
  ([, folder]) => folder,
);

const files = readdirSync("src", { recursive: true, encoding: "utf8" }).filter((path) => /\.tsx?$/.test(path));
const folderOf = (path: string) => path.replace(/\.js$/, ".ts").split("/").slice(0, 2).join("/");

test("the architecture page lists every folder", () => {
  expect(new Set(files.map(folderOf))).toEqual(new Set(ORDER));
});

test("a folder imports only those that are listed before it", () => {
  const upwards = files.flatMap((file) =>
    [...readFileSync(join("src", file), "utf8").matchAll(/(?:from |import\()"(\.[^"]+\.js)"/g)]
      .map(([, path]) => join(dirname(file), path!))
      .filter((target) => ORDER.indexOf(folderOf(target)) > ORDER.indexOf(folderOf(file)))
      .map((target) => `${file} imports ${target}`),
  );
  expect(upwards).toEqual([]);
});
