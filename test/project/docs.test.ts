import { existsSync, readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";
import { commandReference, REFERENCE_FILE } from "../../scripts/command-reference.js";

const root = fileURLToPath(new URL("../..", import.meta.url));
const pages = readdirSync(join(root, "docs"), { recursive: true, encoding: "utf8" })
  .filter((name) => name.endsWith(".md"))
  .map((name) => join(root, "docs", name));
const topPages = ["README.md", "CHANGELOG.md", "CONTRIBUTING.md", "SECURITY.md"].map((name) => join(root, name));

const anchorsIn = (file: string) =>
  [...readFileSync(file, "utf8").matchAll(/^#+ (.*)/gm)].map(([, title]) =>
    title!
      .toLowerCase()
      .replace(/[^\w -]/g, "")
      .replaceAll(" ", "-"),
  );

test("the command reference is what `npm run docs` writes", () => {
  const unpadded = (text: string) => text.replace(/ +\|/g, " |").replace(/-{4,}/g, "---");
  expect(unpadded(readFileSync(REFERENCE_FILE, "utf8"))).toBe(unpadded(commandReference()));
});

test("every link between pages leads to a file and a heading", () => {
  const broken = [...topPages, ...pages].flatMap((page) =>
    [...readFileSync(page, "utf8").matchAll(/\]\((?!\w+:)([^)#\s]*)(?:#([^)]+))?\)/g)].flatMap(
      ([link, path, anchor]) => {
        const target = path ? join(dirname(page), path) : page;
        return existsSync(target) && (!anchor || anchorsIn(target).includes(anchor)) ? [] : `${page}: ${link}`;
      },
    ),
  );
  expect(broken).toEqual([]);
});
