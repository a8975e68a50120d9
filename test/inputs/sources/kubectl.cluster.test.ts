import { spawnSync } from "node:child_process";
import { describe, expect, it } from "vitest";
import { parseJson } from "../../../src/core/primitives/json-text.js";
import { parseYamlDocuments } from "../../../src/inputs/sources/yaml/documents.js";

const HEAD = "apiVersion: yaml.pawl.test/v1\nkind: Sample\nmetadata: {name: sample}\n";

/** What kubectl makes of a document. It asks no server. */
function kubectlReads(text: string): { status: number | null; stdout: string; stderr: string } {
  const args = ["patch", "--local", "-f", "-", "--type=json", "-p", "[]", "-o", "json"];
  return spawnSync("kubectl", args, { input: text, encoding: "utf8" });
}

const scalars = (words: string) => `v:\n${words.replaceAll(/(\S+)\s*/g, "  - $1\n")}`;

describe("YAML is read as kubectl reads it", () => {
  it.each([
    ["booleans", scalars("y Y yes Yes YES yEs n N no NO on On ON oN off OFF true True TRUE tRUE false 'yes'")],
    ["nulls", `${scalars("~ null Null NULL nULL 'null' none")}  -\n`],
    ["integers", scalars("0 -0 +1 010 0644 08 0o17 -0o17 0x1f 0X1F 0x_1f 0b11 -0b11 1_000 1__0 _1 0x 0b2")],
    ["long integers", scalars("9007199254740993 9223372036854775807 -9223372036854775808 18446744073709551616")],
    ["floats", scalars("1.0 1.10 1. .5 +.5 ._5 .5_0 09.5 1e3 1E3 1.e3 1e+3 1e-7 1e400 -0.0 1.2.3 12e03 1e")],
    ["what other parsers take for times", scalars("2001-01-01 2001-12-14T21:59:43.10Z 12:30:45 1:20 = <<")],
    ["keys that are not strings", "v: {on: 1, n: 2, 1.0: 3, 010: 4, 0x1f: 5, 1e3: 6, 2001-01-01: 7}"],
    ["duplicate keys", "v: {a: {x: 1}, a: {z: 2}}"],
    ["aliases", "a: &a {x: [1]}\nb: *a\nc: &a second\nd: *a"],
    ["merge keys", "a: {p: 1, <<: {p: 2, q: 3}, q: 4}\nb: {<<: [{p: 1}, {p: 2, q: 3}]}\nc: {'<<': {p: 1}}"],
    ["tags", "v: [!!str 1, !!int '1', !!float '1', !!bool 'yes', !!binary aGk=, !vault 1, !list [1], !!set {a}]"],
    ["blocks of text", "a: |\n  x\n  \ty\nb: |+\n  x\n\nc: >-\n x\n y\n\n  z\nd: |2\n    x\n  y\ne: |\n  end"],
    ["escapes", "v: \"\\e \\x41 \\u00e9 \\N \\_ \\U0001F600 \\t\"\nw: 'it''s'\nx: 😀"],
    [
      "an escaped apostrophe",
      String.raw`v: ["it\'s \\\' \"a\'\\", 'b\', c\'d, "e\\'f", "${"\\'".repeat(99)}"]${"\n"}"k\'": "a${"\n"}  b\'"`,
    ],
    ["loose indentation", 'v:\n  w: [a,\nb]\n  x: "a\nb"\n  z:\t1\t# note'],
    ["flow collections", 'a: {p:1}\nb: {"p":1}\nc: [p: q]\nd: {p, q: }\ne: [p, ]\nf: [a:b, http://x/y]'],
    ["a bare dash", "a: [kubectl, apply, -f, -]\nb: [-, -x, -]\nc: {p: -}"],
    ["CRLF", "a: |\r\n  x\r\n  y\r\nb: 1\r\n"],
  ])("%s", (_, body) => {
    const { status, stdout, stderr } = kubectlReads(HEAD + body);
    expect({ status, stderr }).toEqual({ status: 0, stderr: "" });
    expect(parseYamlDocuments(HEAD + body, "f").map(({ value }) => value)).toEqual([parseJson(stdout)]);
  });

  it.each(["v: {{ .Values.v }}", "v: .nan", "v: *absent", "v: !!int x", "v: {<<: 1}", "v: a: b", "v: @a", "v: [a,,b]"])(
    "both refuse %s",
    (body) => {
      expect(kubectlReads(HEAD + body).status).toBe(1);
      expect(() => parseYamlDocuments(HEAD + body, "f")).toThrow(/^f:4: /);
    },
  );
});
