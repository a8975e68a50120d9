import { parseJson } from "../../model/json-text.js";
import { LIMITS } from "../limits.js";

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

/** Where the brackets that open `text` close. Undefined if they never do, or nest beyond the limit. */
function endOfJson(text: string): number | undefined {
  let depth = 0;
  let inString = false;
  for (let at = 0; at < text.length && depth < LIMITS.nesting; at++) {
    const character = text[at];
    if (character === '"') inString = !inString;
    else if (inString) at += character === "\\" ? 1 : 0;
    else if (character === "{" || character === "[") depth++;
    else if ((character === "}" || character === "]") && --depth === 0) return at + 1;
  }
  return undefined;
}

/** The JSON value that a chunk starts with, if it does. What is not JSON is left to the YAML parser to judge. */
export function leadingJson({ text, line }: Chunk): { value: unknown; text: string; rest: Chunk } | undefined {
  const end = /^\s*[{[]/.test(text) ? endOfJson(text) : undefined;
  if (end === undefined) return undefined;
  const json = text.slice(0, end);
  try {
    const rest = trimmed({ text: text.slice(end), line: line + countLineBreaks(json) });
    return { value: parseJson(json), text: json, rest };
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
