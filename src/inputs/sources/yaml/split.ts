import { parseJson } from "../../../core/primitives/index.js";
import { LIMITS } from "../limits.js";
import { IDENTIFYING_KEYS } from "./lines.js";

/** A stretch of a file, and the line on which it starts. */
export interface Chunk {
  text: string;
  line: number;
}

export function countLineBreaks(text: string): number {
  let count = 0;
  for (let at = text.indexOf("\n"); at !== -1; at = text.indexOf("\n", at + 1)) count++;
  return count;
}

/** Without the blank lines, comments and directives that lead up to the content. */
function trimmed({ text, line }: Chunk): Chunk {
  const filler = /\ufeff?(?:[ \t]*(?:#[^\n]*)?|%YAML[^\n]*|---(?:[ \t]+(?:#[^\n]*)?)?|\.\.\.[ \t]*)(?:\n|$)/y;
  let start = 0;
  while (start < text.length && filler.test(text)) start = filler.lastIndex;
  return { text: text.slice(start), line: line + countLineBreaks(text.slice(0, start)) };
}

/** Like kubectl, this cuts at every `---` line before parsing, so each document stands or falls alone. */
export function splitAtSeparators(whole: string): Chunk[] {
  const text = whole.includes("\r") ? whole.replace(/\r\n?/g, "\n") : whole;
  const starts = [0, ...Array.from(text.matchAll(/\n\ufeff?---(?=[ \t\n]|$)/g), (match) => match.index + 1)];
  const chunks: Chunk[] = [];
  let line = 1;
  for (const [position, start] of starts.entries()) {
    const part = text.slice(start, starts[position + 1]);
    chunks.push(trimmed({ text: part, line }));
    if (position < starts.length - 1) line += countLineBreaks(part);
  }
  return chunks.filter((chunk) => chunk.text !== "");
}

const IDENTIFYING_KEY = new RegExp(`"(${[...IDENTIFYING_KEYS].join("|")})"\\s*:`, "y");

/** Where the brackets that open `text` close. Undefined if they never do, or nest beyond the limit. */
function scanJson(text: string): { end: number; hasRepeats: boolean } | undefined {
  // For each open bracket, the identifying keys met so far.
  const open: (string[] | undefined)[] = [];
  let [inString, hasRepeats] = [false, false];
  const noteKey = (at: number): void => {
    IDENTIFYING_KEY.lastIndex = at;
    const key = IDENTIFYING_KEY.exec(text)?.[1];
    if (key === undefined || hasRepeats) return;
    const met = (open[open.length - 1] ??= []);
    hasRepeats = met.includes(key);
    met.push(key);
  };
  for (let at = 0; at < text.length && open.length < LIMITS.nesting; at++) {
    const character = text[at];
    if (character === '"') {
      inString = !inString;
      if (inString) noteKey(at);
    } else if (inString) at += character === "\\" ? 1 : 0;
    else if (character === "{" || character === "[") open.push(undefined);
    else if (character === "}" || character === "]") {
      open.pop();
      if (open.length === 0) return { end: at + 1, hasRepeats };
    }
  }
  return undefined;
}

/** A document's value, with the text that it was read from. */
export interface Parsed {
  value: unknown;
  text: string;
  /** Some map in it may have an identifying key twice. */
  hasRepeats: boolean;
}

/** The JSON value that a chunk starts with, if it does. What is not JSON is left to the YAML parser to check. */
export function leadingJson({ text, line }: Chunk): (Parsed & { rest: Chunk }) | undefined {
  const scanned = /^\s*[{[]/.test(text) ? scanJson(text) : undefined;
  if (!scanned) return undefined;
  const { end, hasRepeats } = scanned;
  const json = text.slice(0, end);
  try {
    const rest = trimmed({ text: text.slice(end), line: line + countLineBreaks(json) });
    return { value: parseJson(json), text: json, hasRepeats, rest };
  } catch {
    return undefined;
  }
}

/** Cuts concatenated JSON where a line opens an object and no list or key is waiting for one. YAML is left whole. */
export function splitAtObjects({ text, line: first }: Chunk): Chunk[] {
  let line = first;
  return (text.startsWith("{") ? text.split(/\n(?=\{)(?<![,:[]\s*)/) : [text]).map((part) => {
    const chunk = { text: part, line };
    line += countLineBreaks(part) + 1;
    return chunk;
  });
}
