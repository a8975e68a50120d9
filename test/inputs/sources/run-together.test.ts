import { expect, test } from "vitest";
import { documentsIn, manifestOf } from "../../../src/inputs/sources/manifests.js";
import { parseYamlDocuments } from "../../../src/inputs/sources/yaml/documents.js";

const block = (name: string) => `apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: ${name}\n`;
const flow = (name: string) => `apiVersion: v1\nkind: ConfigMap\nmetadata: {name: ${name}}\n`;
const json = (name: string) => `"kind": "ConfigMap", "apiVersion": "v1", "metadata": {"name": "${name}"}`;
const item = (text: string) => `- ${text.trimEnd().replaceAll("\n", "\n  ")}\n`;
const LIST = "apiVersion: v1\nkind: List\n";

const read = (text: string) =>
  documentsIn([{ file: "all.yaml", bytes: Buffer.from(text) }]).map((each) => manifestOf(each).object.metadata.name);

test.each([
  ["block style", block("a") + block("b"), "5: this object has a second apiVersion"],
  ["flow style", `${flow("a")}---\n${flow("b")}${flow("c")}`, "8: this object has a second apiVersion"],
  ["quoted keys", `${block("a")}"kind": Secret\n`, "5: this object has a second kind"],
  ["two versions", `${block("a")}apiVersion: v2\n`, "5: this object has a second apiVersion"],
  ["aliases", `${block("&n a")}data: {a: *n}\n${block("b")}`, "6: this object has a second apiVersion"],
  ["JSON", `{\n\t${json("a")},\n\t${json("b")}\n}`, "3: this object has a second kind"],
  ["a List's item", `${LIST}items:\n${item(block("a") + block("b"))}`, "8: this object has a second apiVersion"],
  ["a JSON List's item", `{"kind": "List", "items": [{${json("a")}, ${json("b")}}]}`, "1: this object has a second"],
  ["two Lists", `${LIST}items: []\n${LIST}items: []\n`, "4: this object has a second apiVersion"],
  ["a List without items", LIST, "1: this List has no items"],
  ["a misspelt items", `${LIST}item:\n${item(block("a"))}`, "1: this List has no items"],
  ["a typed list without items", "apiVersion: v1\nkind: ConfigMapList\n", "1: this ConfigMapList has no items"],
])("refuses %s", (_, text, message) => {
  expect(() => read(text)).toThrow(`all.yaml:${message}`);
});

test.each([
  ["the same apiVersion twice", `${block("a")}apiVersion: v1\n`, ["a"]],
  ["another key twice", `${block("a")}data: {}\ndata: {}\n`, ["a"]],
  ["a field called kind twice", `${block("a")}data:\n  kind: x\n  kind: z\n`, ["a"]],
  ["a manifest in a text", `${block("a")}data:\n  x: |\n    kind: A\n    kind: B\n`, ["a"]],
  ["a merge that is overridden", `<<: {apiVersion: v1, kind: Secret}\n${block("a")}`, ["a"]],
  ["concatenated JSON", `{${json("a")}}{${json("b")}}`, ["a", "b"]],
  ["a List", `${LIST}items:\n${item(block("a"))}${item(block("b"))}`, ["a", "b"]],
  ["an empty List", `${LIST}items: []\n`, []],
  ["a List whose loop made nothing", `${LIST}items:\n`, []],
  ["a custom kind that ends in List", "apiVersion: a.test/v1\nkind: AllowList\nmetadata: {name: a}\n", ["a"]],
])("reads %s", (_, text, names) => {
  expect(read(text)).toEqual(names);
});

test("in a chart's values, the last kind still wins", () => {
  expect(parseYamlDocuments("kind: a\nkind: b\n", "values.yaml")[0]?.value).toEqual({ kind: "b" });
});
