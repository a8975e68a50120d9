import fc from "fast-check";
import { dump, load } from "js-yaml";
import { describe, expect, test } from "vitest";
import { stringifyJson } from "../../../../src/core/primitives/json-text.js";
import { readUsualYaml } from "../../../../src/inputs/sources/yaml/fast-reader.js";
import { indexLines, indexUsualLines, LOAD_OPTIONS } from "../../../../src/inputs/sources/yaml/lines.js";
import { damaged, FUZZ_TIMEOUT, runs } from "./damage.js";

const USUAL = {
  "maps and lists": "a:\n  b: 1\n  c:\n  - d: e\n    f:\n  - - g\n    - h\n  -\n    i: {}\nj:\n    - []\n",
  "comments and empty lines": "a: b # c\n\n  # d\ne: # f\n  - g#h\n   \n#\ni: 'j' # k",
  "types, of keys too": "y: off\n0x1f: 0644\n~: null\na b : 1e3\n'n': 9007199254740993\n\"c\\td\": 12:30\ne: -f",
  "plain text on several lines": "a: b\n  c  \n\n  - d\ne:\n  1\n  2\nf:\n- g\n  'h'",
  "single quotes": "a: 'b''c  \n  d\n\n\t e\n'\nf: ''\ng: '\\'",
  "double quotes": 'a: "b\\n\\"c\\\\ \\\n  \\ d\\ \n e\\x41\\u00e9\\U0001F600\\_\n\n  f\\\\"\ng: ""',
  "literal text": "a: |\n  b\n\n   # c\n    \n  \td\n\ne: |-\n f\ng:\n- |+\n  h\n\n# i\nj: |\n  k",
  "folded text": "a: >\n  b\n  c\n\n  d\n    e\n\n  f\n  \tg\nh: >-\n  i\n  j \n",
  "lists in brackets": "a: [b, 'c' ,\"d\",1.5, no]\ne: [ ]\nf:\n- [g/h, i,] # j",
  "any script": "x: {}\nключ: é\u00a0\u2028\u010a😀\na: '\u0120 '",
};

const SCRAPS = [
  "\n\n\t\r :-#'\"\\|>+2[]{},&*!?%@`~.\u0085\u00a0\u010a\ud800\ufeff".split(""),
  ["\n ", "\n  ", "\n    ", "\n\n", "  ", ": ", ":\n", "- ", "\n- ", "\n  - ", " #", "? ", "''", "|\n", "\\\n"],
  ["\n---", "\n...", "\n... ", "<<", "__proto__", ".nan", "null", "x"],
].flat();

/** The lines of each collection's entries, from the top down. */
function linesOf({ root, linesIn }): unknown[] {
  if (typeof root !== "object" || root === null) return [];
  const inner = Object.values(root).flatMap((value) => linesOf({ root: value, linesIn }));
  return [Object.fromEntries(linesIn.get(root) ?? []), ...inner];
}

/** Whether the fast reader took the text. The full parser must then take it too, with keys in the same order and lines. */
function agrees(text: string): boolean {
  const fast = readUsualYaml(text);
  if (fast === undefined) return false;
  const full = load(text, LOAD_OPTIONS);
  expect(fast).toStrictEqual(full);
  expect(stringifyJson(fast)).toBe(stringifyJson(full));
  expect(linesOf(indexUsualLines(text))).toEqual(linesOf(indexLines(text)));
  return true;
}

/** A reader that took nothing would agree on everything. */
function expectAgreement(texts: fc.Arbitrary<string>, count: number, leastShare: number) {
  const taken: boolean[] = [];
  const property = fc.property(texts, (text) => void taken.push(agrees(text)));
  fc.assert(property, runs(count));
  expect(taken.filter(Boolean).length / taken.length).toBeGreaterThan(leastShare);
}

describe("the fast YAML reader", FUZZ_TIMEOUT, () => {
  test.each(Object.entries(USUAL))("reads %s as the full parser does", (_, text) => expect(agrees(text)).toBe(true));

  test.each([
    "a: &b c",
    "a: !!str 1",
    "<<: {}",
    "__proto__: 1",
    "a: .inf",
    "a: {b: c}",
    "a: b: c",
    "a: 'b",
    "a:\n\tb: c",
    "a: b\n...\nc: d",
    "a: \u0007",
    Array.from({ length: 5000 }, (_, depth) => `${" ".repeat(depth)}a:`).join("\n"),
  ])("leaves case %# to the full parser", (text) => expect(readUsualYaml(text)).toBeUndefined());

  test("agrees with the full parser on what a generator writes", () => {
    const words = fc.string({ unit: fc.constantFrom(...Array.from("ab1   \n:#-'\"\\é")), maxLength: 40 });
    const { value } = fc.letrec((tie) => ({
      value: fc.oneof(
        { maxDepth: 4 },
        fc.oneof(words, fc.integer(), fc.boolean(), fc.constant(null)),
        fc.array(tie("value"), { maxLength: 3 }),
        fc.dictionary(fc.stringMatching(/^[a-z. ]{1,4}$/), tie("value"), { maxKeys: 3 }),
      ),
    }));
    const style = fc.record({
      indent: fc.integer({ min: 2, max: 4 }),
      lineWidth: fc.constantFrom(10, 80),
      noArrayIndent: fc.boolean(),
      quotingType: fc.constantFrom("'" as const, '"' as const),
    });
    const texts = fc.tuple(value, style).map(([root, options]) => dump({ root }, options));
    expectAgreement(texts, 2000, 0.7);
  });

  test("agrees with it on damaged text", () => expectAgreement(damaged(Object.values(USUAL), SCRAPS), 10_000, 0.1));

  test("agrees with it on any string of scraps", () => {
    const scraps = fc.array(fc.constantFrom(...SCRAPS, ..."abcdefgh".split("")), { maxLength: 10 });
    const texts = fc.tuple(fc.constantFrom("a: ", "a:\n- ", "a:\n  b: |\n   c", 'a: "', "a: ["), scraps);
    expectAgreement(
      texts.map(([start, rest]) => start + rest.join("") + (start.endsWith('"') ? '"' : "")),
      10_000,
      0.1,
    );
  });

  // A reader that takes quadratic time needs minutes for each of these.
  test.each([
    ["a: 'b", " ", "c'"],
    ['a: "b', " ", 'c"'],
    ['a: "b\\\n', " ", 'c"'],
    ['a: "', '\\\\\\"', '"'],
    ["a: b", " ", "c"],
    ["a: b", "\n", " c"],
    ["a: |\n b", "\n", " c"],
  ])("reads %j and a long run of %j", (start, piece, end) => {
    expect(agrees(start + piece.repeat(600_000) + end)).toBe(true);
  });
});
