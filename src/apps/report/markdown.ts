import { printable, printableLine } from "./terminal-text.js";

/** The word joiner keeps a host from making a mention, an issue reference or a link of what a manifest says. */
export function escaped(text: string): string {
  return printableLine(text)
    .replace(/[\\`*_[\]<>&|~$]|^[-+=#]|(?<=^\d+)[.)](?!\S)/g, "\\$&")
    .replace(/[@#](?=\w)|:(?=\/\/)|www(?=\.)/g, "$&&#8288;");
}

function fenceFor(text: string, shortest: number): string {
  const runs = text.match(/`+/g) ?? [];
  return "`".repeat(runs.reduce((length, run) => Math.max(length, run.length + 1), shortest));
}

export function code(text: string): string {
  const line = printableLine(text);
  const [fence, gap] = [fenceFor(line, 1), line.includes("`") ? " " : ""];
  return `${fence}${gap}${line}${gap}${fence}`;
}

/** The lines after the first, such as a rule that is ready to apply, keep their layout. */
export function proseBlocks(text: string): string[] {
  const [first = "", ...rest] = printable(text).trimEnd().split("\n");
  return rest.length === 0 ? [escaped(first)] : [escaped(first), codeBlock(rest.join("\n"))];
}

export function codeBlock(text: string, language = ""): string {
  const fence = fenceFor(text, 3);
  return `${fence}${language}\n${text}\n${fence}`;
}

/** `summary` is pawl's own text. */
export function folded(summary: string, blocks: readonly string[]): string[] {
  return blocks.length === 0 ? [] : [`<details><summary>${summary}</summary>`, ...blocks, "</details>"];
}

export function markdownTable([headings = [], ...rows]: readonly (readonly string[])[]): string {
  const line = (cells: readonly string[]): string => `| ${cells.join(" | ")} |`;
  return [line(headings), line(headings.map(() => "---")), ...rows.map((row) => line(row.map(escaped)))].join("\n");
}

/** The first blocks that have at most so many characters together. */
export function fitting<Item>(items: readonly Item[], most: number, textOf: (item: Item) => string): Item[] {
  let length = 0;
  return items.filter((item) => (length += textOf(item).length + 2) <= most);
}
