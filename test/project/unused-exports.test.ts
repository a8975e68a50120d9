import { readdirSync, readFileSync } from "node:fs";
import { expect, test } from "vitest";

const files = ["src", "test", "scripts", "examples"]
  .flatMap((top) => readdirSync(top, { recursive: true, encoding: "utf8" }).map((path) => `${top}/${path}`))
  .filter((path) => /\.(tsx?|mjs)$/.test(path))
  .map((path) => {
    const text = readFileSync(path, "utf8");
    return { path, text, words: new Set(text.match(/\w+/g)) };
  });

// A type may be exported only because an exported signature names it.
test("every function, constant and class that the source exports is named in another file", () => {
  const unused = files
    .filter(({ path }) => path.startsWith("src/") && path !== "src/core/k8s/kinds.ts")
    .flatMap(({ path, text }) =>
      [...text.matchAll(/^export (?:async )?(?:function\*?|const|class) (\w+)/gm)]
        .filter(([, name]) => !files.some((other) => other.path !== path && other.words.has(name!)))
        .map(([, name]) => `${path}: ${name}`),
    );
  expect(unused).toEqual([]);
});
