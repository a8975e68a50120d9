// Control codes, and the marks that reorder text, which a manifest or a log could use to forge output.
const UNPRINTABLE = /[\p{Cc}\u061c\u200e\u200f\u202a-\u202e\u2066-\u2069]/gu;

/** Text that others wrote, made safe for a terminal. Line breaks and tabs stay. */
export function printable(text: string): string {
  return text.replaceAll("\r\n", "\n").replace(UNPRINTABLE, (character) => {
    if (character === "\n" || character === "\t") return character;
    return `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
  });
}

export function printableLine(text: string): string {
  return printable(text.replace(/\s*\n\s*/g, " "));
}

const COLOURS = { red: 31, green: 32, yellow: 33, cyan: 36, bold: 1, dim: 2 } as const;

export type Colour = keyof typeof COLOURS;

/** `normal` folds notes and repeated lines into counts. `quiet` shows only errors. */
export type Verbosity = "quiet" | "normal" | "verbose";

/** Colours text that is already printable. */
export type Painter = (colour: Colour, text: string) => string;

export const unpainted: Painter = (_colour, text) => text;

export function painterFor(stream: { isTTY?: boolean }, env = process.env): Painter {
  if (!stream.isTTY || env.NO_COLOR || env.TERM === "dumb") return unpainted;
  return (colour, text) => `\u001b[${COLOURS[colour]}m${text}\u001b[0m`;
}

/** Columns, two spaces apart. */
export function table(rows: readonly (readonly string[])[]): string {
  const cells = rows.map((row) => row.map(printableLine));
  const widths = (cells[0] ?? []).map((_, column) => Math.max(...cells.map((row) => row[column]?.length ?? 0)));
  const line = (row: string[]): string => row.map((cell, column) => cell.padEnd(widths[column] ?? 0)).join("  ");
  return cells.map((row) => line(row).trimEnd()).join("\n");
}

/** Empty lines stay empty. */
export function indentedBlock(text: string): string {
  return text.replace(/^(?=.)/gm, "  ");
}
