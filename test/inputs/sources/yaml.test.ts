import fc from "fast-check";
import { dump } from "js-yaml";
import { describe, expect, it } from "vitest";
import { type FieldPath, isJsonObject, isList } from "../../../src/core/primitives/json.js";
import { LIMITS } from "../../../src/inputs/sources/limits.js";
import { parseYamlDocuments } from "../../../src/inputs/sources/yaml/documents.js";
import { newAliasBudget } from "../../../src/inputs/sources/yaml/expand.js";

const parse = (text: string) => parseYamlDocuments(text, "f");
const valuesIn = (text: string) => parse(text).map(({ value }) => value);

describe("documents", () => {
  it.each([
    ["separators", "a: 1\n---\nb: 2\n", [1, 3]],
    ["empty and null documents", "---\n---\n# only this\n---\n\na: 1\n---\nnull\n--- # note\nb: 2\n---", [6, 10]],
    ["a directive and an end marker", "%YAML 1.1\n---\na: 1\n...\n---\nb: 2\n...\n", [3, 6]],
    ["CRLF", "a: 1\r\n---\r\n\r\nb: 2\r\n", [1, 4]],
    ["files with byte-order marks, joined", "a: 1\n\ufeff---\nb: 2\n", [1, 3]],
    ["concatenated JSON", '{\n\t"a": 1\n}\n\n{"b": 2}', [1, 5]],
    ["JSON and YAML", '{"a": 1}\n---\nb: 2', [1, 3]],
  ])("are found, with their lines, among %s", (_, text, lines) => {
    expect(valuesIn(text)).toEqual([{ a: 1 }, { b: 2 }]);
    expect(parse(text).map(({ line }) => line)).toEqual(lines);
  });

  it("keeps an indented separator inside a block of text", () => {
    expect(valuesIn("a: |\n  x\n  ---\n  y\n")).toEqual([{ a: "x\n---\ny\n" }]);
  });

  it("keeps every digit of a 64-bit integer in JSON", () => {
    expect(valuesIn('{"a": 9223372036854775807}')).toEqual([{ a: 9223372036854775807n }]);
  });

  it("takes __proto__ for an ordinary key", () => {
    const [value] = valuesIn("a: &a {__proto__: {x: 1}}\n<<: *a\n") as any[];
    expect(Object.keys(value)).toEqual(["a", "__proto__"]);
    expect(value.x).toBeUndefined();
  });
});

describe("the line of a field", () => {
  const text = `first: 1
---
# comment
base: &base
  inherited: 1
list:
  - plain
  -
  - name: a
    ports: [1,
      2]
text: |
  name: no
"quoted key": {x: 1,
  z: 2}
merged:
  <<: *base
  own: 1
twice: 1
twice: 2
`;
  it.each<[FieldPath, number]>([
    [[], 4],
    [["list"], 6],
    [["list", 0], 7],
    [["list", 2], 9],
    [["list", 2, "ports"], 10],
    [["list", 2, "ports", 1], 11],
    [["list", 2, "absent", "deeper"], 9],
    [["quoted key", "z"], 15],
    [["merged", "own"], 18],
    [["merged", "inherited"], 16],
    [["twice"], 20],
    [["absent"], 4],
  ])("%j is %i", (path, line) => {
    expect(parse(text)[1]!.lineOf(path)).toBe(line);
  });

  function keyPaths(value: unknown, path: FieldPath = []): FieldPath[] {
    if (isList(value)) return value.flatMap((item, index) => keyPaths(item, [...path, index]));
    if (!isJsonObject(value)) return [];
    return Object.entries(value).flatMap(([key, item]) => [[...path, key], ...keyPaths(item, [...path, key])]);
  }

  it("holds the field's key, in any YAML or JSON document", () => {
    const key = fc.stringMatching(/^k[a-z]{8}$/);
    const { map } = fc.letrec((tie) => ({
      map: fc.dictionary(key, tie("value"), { maxKeys: 4, noNullPrototype: true }),
      value: fc.oneof(
        { maxDepth: 4 },
        fc.constantFrom(null, 1, true, "word", "two\nlines\n", "a: b", ""),
        fc.array(tie("value"), { maxLength: 3 }),
        tie("map"),
      ),
    }));
    const property = fc.property(map, fc.boolean(), fc.boolean(), (value, asJson, noArrayIndent) => {
      const written = asJson ? JSON.stringify(value, undefined, 2) : dump(value, { noArrayIndent, noRefs: true });
      const document = parse(written)[0]!;
      expect(document.value).toEqual(value);
      for (const path of keyPaths(value)) expect(written.split("\n")[document.lineOf(path) - 1]).toContain(path.at(-1));
    });
    fc.assert(property, { seed: 1, numRuns: 300 });
  });
});

describe("broken YAML", () => {
  it.each([
    ["a: 1\n---\nb:\n  c: 1\n d: 2\n", /^f:5: not valid YAML or JSON: bad indentation/],
    ["a:\n\tb: 1\nc:\n\t- d\n  e: 1", /^f:\d: not valid YAML or JSON/],
    ['a: 1\nb: "open\n', /^f:2: not valid YAML or JSON: unexpected end/],
    ['{\n"a": 1\n"b": 2\n}', /^f:3: not valid YAML or JSON: missed comma/],
    ["a: 1\nb: {{ .Values.b }}\n", /^f:2: a key cannot be a map; it looks like an unrendered template/],
    ["a: 1\n{{ name }}: 2\n", /^f:2: a key cannot be a map/],
    ["a: 1\nb: {{ .Values.b }}-x\n", /^f:2: .*it looks like an unrendered template/],
    ["```yaml\na: 1\n```\n", /^f:1: .*remove the Markdown fence/],
    ["a:\u00a01\nb: 2\n", /^f:2: .*a no-break space/],
    ['// note\n{"a": 1,\n"b": 2}', /^f:2: .*JSON has none/],
    ['a: "it\\\'s"\nb: "C:\\dir"\n', /^f:2: .*write a backslash as \\\\/],
    ['- "it\\\'s"\n'.repeat(51), /^f:51: .*' with no backslash/],
    ["a: 1\nb: .inf\n", /^f:2: JSON has no infinite number/],
    ["a:\n  <<: 1\n", /^f:\d: the value of << must be a map/],
    ["a: 1\nb: 2\n...\nc: 3\n", /^f:3: .*must start with ---/],
  ])("%j is refused with its line", (text, message) => {
    expect(() => parse(text)).toThrow(message);
  });

  it.each(["*hunter2", "!hunter2!x y", "!!int hunter2", '"hunter2', "hunter2: a: b", "!<hunter2", "@hunter2"])(
    "never quotes the value %s",
    (value) => {
      expect(() => parse(`password: ${value}\n`)).toThrow(/^f:1: (?!.*hunter2)/s);
    },
  );

  it("ends in a document or an InputError, whatever the text", () => {
    const piece = fc.constantFrom(
      ..."-:[]{},\n\t\"'#|>?%\\ ".split(""),
      "a",
      "&a ",
      "*a ",
      "<<",
      "!!int ",
      "!!binary ",
      "!!bool ",
      "---",
      "...",
      "\n  ",
    );
    const property = fc.property(fc.array(piece, { maxLength: 14, size: "max" }), (pieces) => {
      try {
        for (const { lineOf } of parse(pieces.join(""))) expect(lineOf(["a", 0])).toBeGreaterThan(0);
      } catch (error) {
        expect(error).toMatchObject({ name: "InputError", origin: { file: "f" } });
      }
    });
    fc.assert(property, { seed: 1, numRuns: 5000 });
  });
});

describe("limits", () => {
  const nested = (depth: number) => `${"[".repeat(depth)}${"]".repeat(depth)}`;
  function laughs(levels: number, leaf = "x"): string {
    const rows = Array.from(
      { length: levels },
      (_, at) => `a${at + 1}: &a${at + 1} [${Array(10).fill(`*a${at}`).join(", ")}]`,
    );
    return [`a0: &a0 ${leaf}`, ...rows].join("\n");
  }

  it.each(["", "a: "])("bound nesting after %j", (prefix) => {
    expect(parse(prefix + nested(LIMITS.nesting - 5))).toHaveLength(1);
    expect(() => parse(prefix + nested(100_000))).toThrow("f:1: nested deeper than the limit of 200 levels");
  });

  it("bound the values that aliases add", () => {
    expect(parse(laughs(4))).toHaveLength(1);
    expect(() => parse(laughs(30))).toThrow(/^f:\d+: aliases expand to more than the limit of 1000000 values/);
  });

  it("bound the text that aliases add", () => {
    expect(() => parse(laughs(4, "x".repeat(10_000)))).toThrow("more than the limit of 32 MiB");
  });

  it("count the aliases of all files together", () => {
    const budget = { ...newAliasBudget(), values: 2000 };
    parseYamlDocuments(laughs(3), "first", budget);
    expect(() => parseYamlDocuments(laughs(3), "second", budget)).toThrow(/^second:\d+: aliases expand/);
  });

  it("refuse an alias that contains itself", () => {
    expect(() => parse("a: &a [*a]")).toThrow("contain themselves");
  });
});
