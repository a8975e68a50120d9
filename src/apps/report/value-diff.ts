import { diffArrays } from "diff";
import { counted, shortened } from "../../core/primitives/index.js";

export interface DiffLine {
  mark: "-" | "+" | " ";
  text: string;
}

const CONTEXT_LINES = 2;
const MAX_LINES = 60;
const MAX_LINE_LENGTH = 240;
/** The search takes the square of this in time. Texts that differ more are shown as replaced. */
const MAX_EDITS = 1000;

function marked(mark: DiffLine["mark"], texts: readonly string[]): DiffLine[] {
  return texts.map((text) => ({ mark, text }));
}

function withoutDistantContext(lines: readonly DiffLine[]): DiffLine[] {
  const isShown = lines.map((_, index) =>
    lines.slice(Math.max(0, index - CONTEXT_LINES), index + CONTEXT_LINES + 1).some(({ mark }) => mark !== " "),
  );
  return lines.flatMap((line, index) =>
    isShown[index] ? line : marked(" ", isShown[index - 1] === false ? [] : ["…"]),
  );
}

/** Two long lines are shown from near where they part, or both would be cut to the same text. */
function fromFirstDifference(before: string, after: string): [string, string] {
  let same = 0;
  while (same < before.length && before[same] === after[same]) same++;
  const start = Math.max(before.length, after.length) > MAX_LINE_LENGTH ? same - MAX_LINE_LENGTH / 4 : 0;
  return start > 0 ? [`…${before.slice(start)}`, `…${after.slice(start)}`] : [before, after];
}

function linesOf(before: string | undefined, after: string | undefined): DiffLine[] {
  const [older, newer] = [before?.split("\n") ?? [], after?.split("\n") ?? []];
  if (older.length === 1 && newer.length === 1) {
    const [was, is] = fromFirstDifference(before ?? "", after ?? "");
    return [...marked("-", [was]), ...marked("+", [is])];
  }
  // Equal texts differ in what was hidden.
  const parts = before === after ? undefined : diffArrays(older, newer, { maxEditLength: MAX_EDITS });
  if (!parts) return [...marked("-", older), ...marked("+", newer)];
  return withoutDistantContext(
    parts.flatMap(({ added, removed, value }) => marked(added ? "+" : removed ? "-" : " ", value)),
  );
}

/** The lines in which a field's two values differ, few and short enough to read. */
export function valueDiff(before: string | undefined, after: string | undefined): DiffLine[] {
  const lines = linesOf(before, after);
  const hidden = lines.length - MAX_LINES;
  return [
    ...lines.slice(0, MAX_LINES).map(({ mark, text }) => ({ mark, text: shortened(text, MAX_LINE_LENGTH) })),
    ...marked(" ", hidden > 0 ? [`and ${counted(hidden, "more line")}, which -o json has`] : []),
  ];
}
