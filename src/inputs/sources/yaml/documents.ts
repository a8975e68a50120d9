import { load, YAMLException } from "js-yaml";
import { InputError } from "../../../core/primitives/index.js";
import type { FieldPath } from "../../../core/primitives/json.js";
import { LIMITS } from "../limits.js";
import { type AliasBudget, expand, newAliasBudget } from "./expand.js";
import { LOAD_OPTIONS, lineFinder, type Repeat, repeatFinder } from "./lines.js";
import { type Chunk, countLineBreaks, leadingJson, type Parsed, splitAtObjects, splitAtSeparators } from "./split.js";

export interface YamlDocument {
  /** Plain JSON, with `bigint` for integers beyond 2^53. */
  value: unknown;
  /** The line of its first content, from 1. */
  line: number;
  /** The line of a field, or of its nearest ancestor that the text has. */
  lineOf: (path: FieldPath) => number;
  /** The `apiVersion`, `kind` or `metadata` that the map at a path has twice. Absent if no map has. */
  repeatAt?: (path: FieldPath) => Repeat | undefined;
}

/** Some of the parser's reasons quote the text, which may be a password that starts with `*` or `!`. */
function explain(reason: string): string {
  if (reason.startsWith("nesting exceeded")) return `nested deeper than the limit of ${LIMITS.nesting} levels`;
  if (reason.includes("alias")) return "not valid YAML: a bad alias; put a value that starts with * in quotes";
  if (/\btag\b/.test(reason)) return "not valid YAML: a bad tag; put a value that starts with ! in quotes";
  if (reason.includes("unknown escape"))
    return "not valid YAML: an unknown escape in double quotes; write a backslash as \\\\, and ' with no backslash";
  if (reason.includes("single document")) return "not valid YAML: a document that follows ... must start with ---";
  return `not valid YAML or JSON: ${reason}`;
}

const HINTS = [
  [/\{\{-? *[.$a-z]/, "it looks like an unrendered template"],
  [/^```/m, "remove the Markdown fence (```) around it"],
  [/^\s*\/[/*]/m, "a comment starts with #, and JSON has none"],
  [/\u00a0/, "a no-break space (U+00A0) here or just above must be a plain space"],
] as const;

/** The usual causes, which the parser often notices only a line later. */
function hintFor(text: string, offset: number): string {
  const nearby = text
    .split("\n", offset + 1)
    .slice(-2)
    .join("\n");
  const [, hint] = HINTS.find(([sign]) => sign.test(nearby)) ?? [];
  return hint ? `; ${hint}` : "";
}

/** Each costs another parse of the document. */
const MAX_REWRITES = 50;

/** Spells otherwise what YAML 1.2 forbids and kubectl takes: the last item of `[cat, -]`, and the escape in `"it\'s"`. */
function respelled(text: string, at: number, reason: string): string | undefined {
  if (reason.includes("flow collection") && /^-[,\]}]/.test(text.slice(at, at + 2)))
    return `${text.slice(0, at)}"-"${text.slice(at + 1)}`;
  if (!reason.includes("unknown escape") || !text.startsWith("\\'", at - 1)) return undefined;
  // Only up to the closing quote, since elsewhere a backslash stands for itself.
  const rest = text
    .slice(at - 1)
    .replace(/[^"\\]*\\./gsy, (part) => (part.endsWith("'") ? `${part.slice(0, -2)}'` : part));
  return text.slice(0, at - 1) + rest;
}

/** The parser can tell of a duplicate key only by refusing it, so a text that has one is read twice. */
function loaded(text: string): Parsed {
  try {
    return { value: load(text, { ...LOAD_OPTIONS, json: false }), text, hasRepeats: false };
  } catch (error) {
    if (!(error instanceof YAMLException) || !error.reason.includes("duplicated mapping key")) throw error;
    return { value: load(text, LOAD_OPTIONS), text, hasRepeats: true };
  }
}

/** The text that is returned has the same lines, and is one that the parser takes. */
function parseChunk({ text, line }: Chunk, file: string, rewrites = 0): Parsed {
  try {
    return loaded(text);
  } catch (error) {
    if (!(error instanceof YAMLException)) throw error;
    const mark = error.mark as YAMLException["mark"] | undefined;
    const at = mark?.position ?? text.search(/^\.\.\./m);
    const rewritten = rewrites < MAX_REWRITES ? respelled(text, at, error.reason) : undefined;
    if (rewritten !== undefined) return parseChunk({ text: rewritten, line }, file, rewrites + 1);
    const offset = countLineBreaks(text.trimEnd().slice(0, Math.max(0, at)));
    // The cause is left out, since it holds an excerpt of the file.
    throw new InputError(explain(error.reason) + hintFor(text, offset), { file, line: line + offset });
  }
}

function documentOf({ value, text, hasRepeats }: Parsed, line: number): YamlDocument {
  const find = lineFinder(text);
  const document: YamlDocument = { value, line, lineOf: (path) => line + (path.length === 0 ? 0 : (find(path) ?? 0)) };
  if (!hasRepeats) return document;
  const findRepeat = repeatFinder(text);
  document.repeatAt = (path) => {
    const repeat = findRepeat(path);
    return repeat && { ...repeat, line: line + repeat.line };
  };
  return document;
}

function readYaml(chunk: Chunk, file: string, budget: AliasBudget): YamlDocument {
  const parsed = parseChunk(chunk, file);
  const { value, text } = parsed;
  const document = documentOf(parsed, chunk.line);
  const refuse = (message: string, path: FieldPath): Error =>
    new InputError(message, { file, line: document.lineOf(path) });
  return { ...document, value: expand(value, text.length, budget, refuse) };
}

function* documentsOfChunk(whole: Chunk, file: string, budget: AliasBudget): Generator<YamlDocument> {
  let chunk = whole;
  for (let json = leadingJson(chunk); json; json = leadingJson(chunk)) {
    yield documentOf(json, chunk.line);
    chunk = json.rest;
  }
  if (chunk.text !== "") yield readYaml(chunk, file, budget);
}

const hasValue = ({ value }: YamlDocument): boolean => value !== null && value !== undefined;

/** Reads YAML documents or concatenated JSON as kubectl does. Empty and null documents are left out. */
export function parseYamlDocuments(text: string, file: string, budget = newAliasBudget()): YamlDocument[] {
  return splitAtSeparators(text)
    .flatMap((chunk) => [...documentsOfChunk(chunk, file, budget)])
    .filter(hasValue);
}

/** The same, one at a time, and going on after a document that cannot be read. `onError` gets that one's text. */
export function* salvageYamlDocuments(
  text: string,
  file: string,
  onError: (error: InputError, text: string) => void,
): Generator<YamlDocument> {
  const budget = newAliasBudget();
  for (const chunk of splitAtSeparators(text).flatMap(splitAtObjects)) {
    try {
      for (const document of documentsOfChunk(chunk, file, budget)) if (hasValue(document)) yield document;
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
      onError(error, chunk.text);
    }
  }
}
