import { diffArrays, diffWordsWithSpace } from "diff";
import { counted } from "../../core/primitives/index.js";

export interface DiffLine {
  mark: "-" | "+" | " ";
  text: string;
  /** Present if it is an edit of a line on the other side: its text in pieces, of which the changed ones are marked. */
  parts?: { text: string; isChanged: boolean }[];
}

const CONTEXT_LINES = 2;
/** The search takes the square of this in time. Texts that differ more are shown as replaced. */
const MAX_EDITS = 1000;
const MAX_WORD_EDITS = 100;
/** A structure that is longer than this is easier to read with a line for each field. */
const MAX_COMPACT_LENGTH = 100;
/** The limits of a diff that cannot fold. */
const SHORT = { run: 30, lines: 120, line: 240, context: 60 };

function marked(mark: DiffLine["mark"], texts: readonly string[]): DiffLine[] {
  return texts.map((text) => ({ mark, text }));
}

function expanded(text: string | undefined): string | undefined {
  if (text === undefined || !/^[[{]/.test(text) || text.includes("\n")) return text;
  try {
    const value: unknown = JSON.parse(text);
    // What would not come back the same, such as a huge number, stays as it is.
    return JSON.stringify(value) === text ? JSON.stringify(value, undefined, 2) : text;
  } catch {
    return text;
  }
}

/** Where two lines differ in too many words, or in a very long one, all between their common start and end has changed. */
function piecesOf(before: string, after: string): { value: string; added?: boolean; removed?: boolean }[] {
  const words = diffWordsWithSpace(before, after, { maxEditLength: MAX_WORD_EDITS });
  const hasLongWord = words?.some(
    ({ added, removed, value }) => (added || removed) && value.split(/\W/).some(({ length }) => length > SHORT.context),
  );
  if (words && !hasLongWord) return words;
  let [start, end] = [0, 0];
  const most = Math.min(before.length, after.length);
  while (start < most && before[start] === after[start]) start++;
  while (end < most - start && before.at(-1 - end) === after.at(-1 - end)) end++;
  return [
    { value: before.slice(0, start) },
    { value: before.slice(start, before.length - end), removed: true },
    { value: after.slice(start, after.length - end), added: true },
    { value: before.slice(before.length - end) },
  ];
}

/** Each removed line is compared with the added one at its place. */
function replaced(older: readonly string[], newer: readonly string[]): DiffLine[] {
  const pieces = older.slice(0, newer.length).map((text, index) => piecesOf(text, newer[index] ?? ""));
  const side = (mark: "-" | "+", texts: readonly string[]): DiffLine[] =>
    texts.map((text, index) => {
      const own = pieces[index]?.filter(({ added, removed }) => !(mark === "-" ? added : removed));
      const parts = own?.map(({ value, added, removed }) => ({
        text: value,
        isChanged: Boolean(added) || Boolean(removed),
      }));
      return { mark, text, parts };
    });
  return [...side("-", older), ...side("+", newer)];
}

/** Every line of a field's two values, marked where they differ. */
export function valueDiff(before: string | undefined, after: string | undefined): DiffLine[] {
  const isLong = [before, after].some((text) => (text?.length ?? 0) > MAX_COMPACT_LENGTH);
  const [older = [], newer = []] = [before, after].map((text) => (isLong ? expanded(text) : text)?.split("\n"));
  // Equal texts differ in what was hidden.
  const changes = before === after ? undefined : diffArrays(older, newer, { maxEditLength: MAX_EDITS });
  if (!changes) return replaced(older, newer);
  return changes.flatMap(({ added, removed, value }, index) => {
    if (removed) return replaced(value, changes[index + 1]?.added ? (changes[index + 1]?.value ?? []) : []);
    if (added) return changes[index - 1]?.removed ? [] : marked("+", value);
    return marked(" ", value);
  });
}

/** Lines that are shown, or that are folded away: unchanged ones far from a change, and the tail of a long run. */
export interface DiffBlock {
  lines: DiffLine[];
  isFolded: boolean;
}

export function blocksOf(lines: readonly DiffLine[], longestRun = SHORT.run): DiffBlock[] {
  const blocks: DiffBlock[] = [];
  let run = 0;
  for (const [index, line] of lines.entries()) {
    run = lines[index - 1]?.mark === line.mark ? run + 1 : 1;
    const near = lines.slice(Math.max(0, index - CONTEXT_LINES), index + CONTEXT_LINES + 1);
    const isFolded = line.mark === " " ? near.every(({ mark }) => mark === " ") : run > longestRun;
    const last = blocks.at(-1);
    if (last?.isFolded === isFolded && (!isFolded || last.lines[0]?.mark === line.mark)) last.lines.push(line);
    else blocks.push({ lines: [line], isFolded });
  }
  return blocks;
}

/** `71 more removed lines` */
export function foldedText({ lines }: DiffBlock): string {
  const kinds = { " ": "unchanged line", "-": "more removed line", "+": "more added line" };
  return counted(lines.length, kinds[lines[0]?.mark ?? " "]);
}

/** Of a long line, what lies far from a change is left out. */
function aroundChanges({ text, parts = [{ text, isChanged: true }] }: DiffLine): string {
  if (text.length <= SHORT.line) return text;
  const pieces = parts.map(({ text: piece, isChanged }, index) => {
    const kept = isChanged ? SHORT.line / 2 : SHORT.context;
    const head = isChanged || index > 0 ? piece.slice(0, kept) : "";
    const tail = isChanged || index < parts.length - 1 ? piece.slice(-kept) : "";
    return piece.length > head.length + tail.length + 1 ? `${head}…${tail}` : piece;
  });
  return pieces.join("");
}

/** The diff for a terminal or a comment, which cannot fold. It keeps each side of a change in view. */
export function shortDiff(before: string | undefined, after: string | undefined, { isWhole = false } = {}): DiffLine[] {
  const lines = blocksOf(valueDiff(before, after), isWhole ? Infinity : SHORT.run).flatMap((block) => {
    if (block.isFolded) return marked(" ", [block.lines[0]?.mark === " " ? "…" : `… and ${foldedText(block)}`]);
    return block.lines.map((line) => ({ mark: line.mark, text: isWhole ? line.text : aroundChanges(line) }));
  });
  const hidden = isWhole ? 0 : lines.splice(SHORT.lines).length;
  return [...lines, ...marked(" ", hidden > 0 ? [`… and ${counted(hidden, "more line")}`] : [])];
}
