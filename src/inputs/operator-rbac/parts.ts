import { InputError } from "../../core/primitives/index.js";
import { isList, valueAt } from "../../core/primitives/json.js";
import { parseYamlDocuments } from "../sources/yaml/documents.js";
import { isMap, type Piece, plain, SETTING, wholeHole } from "./partial-value.js";
import { strongest, type Uncertainty } from "./uncertainty.js";

/** A part of a manifest: a value, or lines of text, with holes and every branch left in. */
export type Part = { uncertainty?: Uncertainty } & ({ value: unknown } | { lines: readonly Piece[] });

export const KEY = /^["']?([\w./-]+)["']?\s*:(?:\s+(.*))?$/s;

export function indentOf({ text }: Piece): number {
  return text.search(/\S/);
}

export function split(lines: readonly Piece[], starts: (line: Piece) => boolean): Piece[][] {
  const groups: Piece[][] = [[]];
  for (const line of lines) {
    if (starts(line)) groups.push([]);
    groups.at(-1)?.push(line);
  }
  return groups.filter((group) => group.length > 0);
}

function isHole({ text }: Piece): boolean {
  return wholeHole(text.trim()) !== undefined;
}

/** Whether a whole line of it is unknown, and so may be any field. */
export function hasUnknownLine(part: Part): boolean {
  return "lines" in part && part.lines.some((line) => isHole(line) && !line.uncertainty?.avoided);
}

/** Text that is no YAML gives a hole. */
export function parsed(part: Part): { value: unknown; uncertainty?: Uncertainty } {
  if ("value" in part) return { ...part, value: plain(part.value) };
  const lines = part.lines.filter(({ uncertainty }) => !uncertainty?.avoided || part.uncertainty?.avoided);
  const uncertainty = lines.reduce((all, line) => strongest(all, line.uncertainty), part.uncertainty);
  try {
    return { value: parseYamlDocuments(lines.map(({ text }) => text).join("\n"), "")[0]?.value ?? null, uncertainty };
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    return { value: SETTING, uncertainty };
  }
}

/** A map's field, once for each branch that sets it. */
export function fieldsIn(part: Part, key: string): Part[] {
  const first = "lines" in part ? part.lines.find((line) => !isHole(line)) : undefined;
  if (!("lines" in part) || !first || !KEY.test(first.text.trim())) {
    const { value: map, uncertainty } = parsed(part);
    const value = isMap(map) ? valueAt(map, key) : undefined;
    return value === undefined ? [] : [{ value, uncertainty }];
  }
  const isKey = (line: Piece): boolean => indentOf(line) <= indentOf(first) && KEY.test(line.text.trim());
  return split(part.lines, isKey).flatMap(([head, ...rest]) => {
    const [, name, inline = ""] = KEY.exec(head?.text.trim() ?? "") ?? [];
    if (name !== key) return [];
    const lines = /^[^#]/.test(inline) ? [{ text: inline }, ...rest] : rest;
    return [{ lines, uncertainty: strongest(part.uncertainty, head?.uncertainty) }];
  });
}

/** A list's items. What is no list gives a hole. */
export function itemsIn(part: Part): Part[] {
  const first = "lines" in part ? part.lines.find((line) => !isHole(line)) : undefined;
  const isDash = (line: Piece): boolean => /^\s*-(?:\s|$)/.test(line.text);
  if (!("lines" in part) || !first || !isDash(first)) {
    const { value: list, uncertainty } = parsed(part);
    return (isList(list) ? list : list === null ? [] : [SETTING]).map((value) => ({ value, uncertainty }));
  }
  return split(part.lines, (line) => indentOf(line) <= indentOf(first)).map((group) => ({
    lines: group
      .map((line, index) => (index === 0 && isDash(line) ? { ...line, text: line.text.replace("-", " ") } : line))
      .filter(({ text }) => /^\s*[^\s#]/.test(text)),
    uncertainty: strongest(part.uncertainty, group[0]?.uncertainty),
  }));
}
