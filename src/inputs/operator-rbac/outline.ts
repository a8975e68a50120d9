import { InputError } from "../../core/primitives/index.js";
import { isList, stringAt, valueAt } from "../../core/primitives/json.js";
import { parseYamlDocuments } from "../sources/yaml/documents.js";
import { holeIn, isMap, type Piece, Rendering, textOf } from "./partial-value.js";
import { indentOf, KEY, type Part, split } from "./parts.js";
import { strongest, type Uncertainty, weightOf } from "./uncertainty.js";

/** What RBAC cares about in one object of a manifest. Any of its texts may have holes. */
export interface Outline {
  apiVersion?: string;
  kind?: string;
  name?: string;
  namespace?: string;
  /** The value of `helm.sh/hook`. */
  hook?: string;
  /** Whether it has a field at this dotted path, one or two keys long. */
  has: (path: string) => boolean;
  body?: Part;
  uncertainty?: Uncertainty;
}

interface Field {
  path: string;
  value: string;
  uncertainty?: Uncertainty;
}

function linesOf(pieces: readonly Piece[]): Piece[] {
  const lines: Piece[] = [];
  let line: Piece = { text: "" };
  for (const { text, uncertainty } of pieces) {
    for (const [index, part] of text.split(/\r\n?|\n/).entries()) {
      if (index > 0) lines.push(line);
      if (index > 0) line = { text: "" };
      line = { text: line.text + part, uncertainty: /\S/.test(line.text) ? line.uncertainty : uncertainty };
    }
  }
  return [...lines, line].filter(({ text }) => /^\s*[^\s#]/.test(text));
}

function scalarOf(text = ""): string {
  return (/^"([^"]*)"|^'([^']*)'/.exec(text)?.slice(1).join("") ?? text.replace(/(?:^|\s)#.*/s, "")).trim();
}

function fieldsOf(lines: readonly Piece[]): Field[] {
  const parents: { indent: number; key: string }[] = [];
  return lines.flatMap((line) => {
    const [, key, value] = KEY.exec(line.text.trim()) ?? [];
    if (key === undefined) return [];
    const indent = indentOf(line);
    while ((parents.at(-1)?.indent ?? -1) >= indent) parents.pop();
    parents.push({ indent, key });
    const path = parents.length > 3 ? "" : parents.map((parent) => parent.key).join(".");
    return [{ path, value: scalarOf(value), uncertainty: line.uncertainty }];
  });
}

/** The value that holds wherever `beside` does. Undefined if branches disagree about it. */
function valueBeside(fields: readonly Field[], path: string, beside: Uncertainty | undefined): string | undefined {
  const all = fields.filter((field) => field.path === path);
  const same =
    all.findLast(({ uncertainty }) => uncertainty === beside) ?? all.findLast(({ uncertainty }) => !uncertainty);
  if (same) return same.value;
  const least = Math.min(...all.map(({ uncertainty }) => weightOf(uncertainty)));
  const values = new Set(all.filter(({ uncertainty }) => weightOf(uncertainty) === least).map(({ value }) => value));
  return values.size === 1 ? [...values][0] : undefined;
}

function inlineHookOf(fields: readonly Field[]): string | undefined {
  const inline = fields.filter(({ path }) => path === "metadata" || path === "metadata.annotations");
  return /helm\.sh\/hook["']?: *["']?([\w-]+(?:, ?(?:pre|post)-\w+)*)/.exec(
    inline.map(({ value }) => value).join(),
  )?.[1];
}

function outlinesOfItems(lines: readonly Piece[]): Outline[] {
  const indent = lines[0] ? indentOf(lines[0]) : 0;
  const items = split(lines, (line) => indentOf(line) === indent && line.text[indent] === "-");
  return items.flatMap((item) =>
    outlinesOfMap(item.map((line, index) => (index > 0 ? line : { ...line, text: line.text.replace("-", " ") }))),
  );
}

function outlinesOfMap(lines: readonly Piece[]): Outline[] {
  const fields = fieldsOf(lines);
  const kinds = fields.filter(({ path }) => path === "kind");
  const has = (wanted: string): boolean => fields.some(({ path }) => path === wanted);
  const unnamed = { value: undefined, uncertainty: lines[0]?.uncertainty };
  if (fields.length === 0 && !holeIn(lines.map(({ text }) => text))) return [];
  return (kinds.length > 0 ? kinds : [unnamed]).map(({ value: kind, uncertainty }) => ({
    kind,
    apiVersion: valueBeside(fields, "apiVersion", uncertainty),
    name: valueBeside(fields, "metadata.name", uncertainty),
    namespace: valueBeside(fields, "metadata.namespace", uncertainty),
    hook: valueBeside(fields, "metadata.annotations.helm.sh/hook", uncertainty) ?? inlineHookOf(fields),
    has,
    body: { lines, uncertainty },
    uncertainty,
  }));
}

function outlinesOfJson(lines: readonly Piece[]): Outline[] {
  const text = lines.flatMap((line) => (line.uncertainty?.avoided ? [] : [line.text])).join("\n");
  const uncertainty = lines[0]?.uncertainty;
  try {
    const values = parseYamlDocuments(text, "").map(({ value }) => value);
    return outlinesOf(values).map((outline) => ({
      ...outline,
      uncertainty: strongest(uncertainty, outline.uncertainty),
    }));
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    return [{ has: () => false, uncertainty }];
  }
}

function outlinesOfDocument(lines: readonly Piece[]): Outline[] {
  const first = lines[0]?.text.trim() ?? "";
  if (/^[[{]/.test(first)) return outlinesOfJson(lines);
  if (first.startsWith("-")) return outlinesOfItems(lines);
  const outlines = outlinesOfMap(lines);
  if (!outlines.some(({ kind, has }) => kind?.endsWith("List") && has("items"))) return outlines;
  const rest = lines.slice(lines.findIndex(({ text }) => /^items\s*:/.test(text)) + 1);
  const end = rest.findIndex(({ text }) => /^\w/.test(text));
  return outlinesOfItems(end < 0 ? rest : rest.slice(0, end));
}

/** The objects in a manifest. Text is read by lines, since with holes and all branches left in it is seldom YAML. */
export function outlinesOf(manifest: unknown): Outline[] {
  if (isList(manifest)) return manifest.flatMap(outlinesOf);
  if (manifest === null) return [];
  if (!isMap(manifest)) {
    const isMarker = ({ text }: Piece): boolean => /^(?:---|\.\.\.)(?:\s|$)/.test(text);
    const lines = linesOf(manifest instanceof Rendering ? manifest.pieces : [{ text: textOf(manifest) }]);
    return split(lines, isMarker).flatMap((group) => outlinesOfDocument(group.filter((line) => !isMarker(line))));
  }
  const kind = stringAt(manifest, "kind");
  if (kind?.endsWith("List") && "items" in manifest) return outlinesOf(manifest.items);
  const [name, namespace] = ["name", "namespace"].map((key) => stringAt(manifest, "metadata", key));
  const has = (path: string): boolean => valueAt(manifest, ...path.split(".")) !== undefined;
  return [{ apiVersion: stringAt(manifest, "apiVersion"), kind, name, namespace, has, body: { value: manifest } }];
}
