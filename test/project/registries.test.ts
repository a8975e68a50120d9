import { existsSync, readdirSync, readFileSync } from "node:fs";
import { expect, test } from "vitest";

const sources = readdirSync("src", { recursive: true, encoding: "utf8" }).filter((path) => /\.tsx?$/.test(path));

test.each(["sources", "repositories", "installers"])("every entry of %s is in its registry", (name) => {
  const registry = readFileSync(`src/inputs/${name}/index.ts`, "utf8");
  const entries = readdirSync(`src/inputs/${name}`).filter((each) => existsSync(`src/inputs/${name}/${each}/index.ts`));
  expect(entries).not.toEqual([]);
  expect(entries.filter((entry) => !registry.includes(`"./${entry}/`))).toEqual([]);
});

test("only Helm's installer and the chart source know its records and labels", () => {
  const marks = /meta\.helm\.sh|helm\.sh\/chart|sh\.helm\.release|owner\W{1,3}helm/;
  const knowing = sources.filter((path) => marks.test(readFileSync(`src/${path}`, "utf8")));
  expect(knowing.filter((path) => !/^inputs\/(installers|sources)\/helm\//.test(path))).toEqual([]);
});
