import { readdirSync, readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { RULES } from "../../../src/core/checks/rules.js";
import { deployment, gapsOf, kilnCrd } from "./kilns.js";
import { checkInline } from "./support.js";

const names = RULES.map(({ name }) => name).sort((a, b) => a.localeCompare(b));
const stemsIn = (folder: string): string[] =>
  [...new Set(readdirSync(folder).map((file) => file.replace(/\..*/, "")))].sort((a, b) => a.localeCompare(b));

test("every rule's file is registered, and has a page that the manual lists", () => {
  expect(stemsIn("src/core/checks/rules")).toEqual(names);
  expect(stemsIn("docs/reference/rules")).toEqual(names);
  const manual = readFileSync("docs/guide/check.md", "utf8");
  expect(names.filter((name) => !manual.includes(`(../reference/rules/${name}.md)`))).toEqual([]);
});

test("a release compared with itself has no findings", async () => {
  const release = [kilnCrd(), deployment()];
  expect(await checkInline(release, release)).toMatchObject({ verdict: "pass", findings: [] });
});

test("new code brings what no manifest can show", async () => {
  const next = deployment(undefined, { image: "registry.test/kiln:1.0.1" });
  expect(gapsOf(await checkInline([deployment()], [next]))).toContain("no manifest shows that");
  expect(gapsOf(await checkInline([next], [next]))).not.toContain("no manifest shows that");
});
