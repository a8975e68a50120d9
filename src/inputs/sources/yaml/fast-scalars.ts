import { type Cursor, UNUSUAL } from "./cursor.js";
import { plainValue } from "./schema.js";

// Each reader starts at a scalar's first character. `outer` is the indentation of the collection that holds it.

const INDICATORS = new Set("\t!\"#%&'*,:>?@[]`{|}");

/** What plain text of one line means. */
export function resolved(plain: string): unknown {
  const value = plainValue(plain);
  if (plain === "" || INDICATORS.has(plain.charAt(0)) || value === "<<" || Number.isNaN(value)) throw UNUSUAL;
  return value;
}

const folded = (emptyLines: number): string => (emptyLines === 0 ? " " : "\n".repeat(emptyLines));

export function readPlain(cursor: Cursor, outer: number): unknown {
  let stop = cursor.plainStop();
  const first = cursor.textUpTo(stop);
  const value = resolved(first);
  let rest = "";
  for (cursor.endLine(stop); cursor.indent > outer && cursor.gap >= 0; cursor.endLine(stop)) {
    stop = cursor.plainStop();
    rest += folded(cursor.gap) + cursor.textUpTo(stop);
  }
  return rest === "" ? value : first + rest;
}

const ESCAPES = new Map([
  ["\\n", "\n"],
  ["\\r", "\r"],
  ["\\t", "\t"],
  ["\\ ", " "],
  ["\\/", "/"],
  ['\\"', '"'],
  ["\\\\", "\\"],
  ["\\_", "\u00a0"],
  ["''", "'"],
]);
// Looking behind keeps a long run of spaces from being searched again at each of them.
const IN_SINGLE_QUOTES = /''|(?<![ \t])[ \t]*\n[ \t\n]*/g;
const IN_DOUBLE_QUOTES =
  /\\(?:\n[ \t]*(?![ \t\n])|x[\dA-Fa-f]{2}|u[\dA-Fa-f]{4}|U000[\dA-Fa-f]{5}|[^])|(?<![^\\][ \t])[ \t]*\n[ \t\n]*/g;

function meaningOf(piece: string): string {
  const escaped = ESCAPES.get(piece);
  if (escaped !== undefined) return escaped;
  if (!piece.startsWith("\\")) return folded(piece.split("\n").length - 2);
  if (piece.length > 2 && piece[1] !== "\n") return String.fromCodePoint(Number.parseInt(piece.slice(2), 16));
  if (piece.length === 2) throw UNUSUAL;
  return "";
}

function isEscaped(text: string, quote: number): boolean {
  let start = quote;
  while (text[start - 1] === "\\") start--;
  return (quote - start) % 2 === 1;
}

/** The position after the closing quote. */
export function quotedEnd({ text, at }: Cursor): number {
  const quote = text.charAt(at);
  for (let end = text.indexOf(quote, at + 1); end !== -1; end = text.indexOf(quote, end + 1)) {
    if (quote === '"' ? !isEscaped(text, end) : text[end + 1] !== "'") return end + 1;
    if (quote === "'") end++;
  }
  throw UNUSUAL;
}

export function quotedText({ text, at }: Cursor, end: number): string {
  const inside = text.slice(at + 1, end - 1);
  if (/\n(?:---|\.\.\.)/.test(inside)) throw UNUSUAL;
  return inside.replace(text[at] === '"' ? IN_DOUBLE_QUOTES : IN_SINGLE_QUOTES, meaningOf);
}

const BLOCK_HEADER = /[|>][-+]? *\n/y;

/** Text under `|` or `>`. */
export function readBlockText(cursor: Cursor, outer: number): string {
  const { text, at } = cursor;
  BLOCK_HEADER.lastIndex = at;
  if (!BLOCK_HEADER.test(text)) throw UNUSUAL;
  let start = BLOCK_HEADER.lastIndex;
  const indent = cursor.afterSpaces(start) - start;
  if (indent <= outer || text[start + indent] === "\n") throw UNUSUAL;
  const [folds, chomping] = [text[at] === ">", text[at + 1]];
  let result = "";
  let breaks = 0;
  let wasProse = false;
  while (start < text.length) {
    const content = Math.min(cursor.afterSpaces(start), start + indent);
    const end = text.indexOf("\n", content);
    if (end > content) {
      if (content < start + indent) break;
      const isProse = folds && text[content] !== " " && text[content] !== "\t";
      result += (isProse && wasProse ? folded(breaks - 1) : "\n".repeat(breaks)) + text.slice(content, end);
      wasProse = isProse;
      breaks = 0;
    }
    breaks++;
    start = end + 1;
  }
  cursor.moveToContent(start);
  return chomping === "-" ? result : result + "\n".repeat(chomping === "+" ? breaks : 1);
}
