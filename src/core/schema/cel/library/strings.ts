import { Pattern, PatternError } from "../../pattern.js";
import { fail, kindOf, meter, NoOverload, sound, type Value } from "../values.js";
import { type Overload, overload } from "./overload.js";
import { formatText, quoted } from "./text-format.js";

// Positions count code points, as in Go.

function position(runes: readonly string[], index: bigint): number {
  return index >= 0n && index <= runes.length ? Number(index) : fail(`index out of range: ${index}`);
}

function substring(text: string, start: bigint, end?: bigint): string {
  const runes = Array.from(text);
  const [from, to] = [position(runes, start), end === undefined ? runes.length : position(runes, end)];
  return from <= to ? runes.slice(from, to).join("") : fail(`invalid substring range. start: ${from}, end: ${to}`);
}

function search(method: "indexOf" | "lastIndexOf"): Overload[] {
  const find = (text: string, part: string, offset?: bigint): bigint => {
    const runes = Array.from(text);
    if (offset !== undefined && part === "") return offset;
    if (offset !== undefined && offset < 0n) fail(`index out of range: ${offset}`);
    if (offset !== undefined && offset >= runes.length) return -1n;
    const found = text[method](part, offset === undefined ? undefined : runes.slice(0, Number(offset)).join("").length);
    return BigInt(found < 0 ? -1 : Array.from(text.slice(0, found)).length);
  };
  return [
    overload(`.${method}`, ["string", "string"], find),
    overload(`.${method}`, ["string", "string", "int"], find),
  ];
}

/** At most `most` pieces, of which the last holds the rest. Negative means all. */
function limited(pieces: string[], separator: string, most: bigint): string[] {
  if (most < 0n || most >= pieces.length) return pieces;
  const whole = Number(most) - 1;
  return most === 0n ? [] : [...pieces.slice(0, whole), pieces.slice(whole).join(separator)];
}

function split(text: string, separator: string, most = -1n): string[] {
  return limited(separator === "" ? Array.from(text) : text.split(separator), separator, most);
}

function join(list: Value[], separator = ""): string {
  const texts = list.map((item) => {
    if (typeof item !== "string") throw new NoOverload(`joining ${kindOf(sound(item))}`);
    meter.chargeText(item.length + separator.length);
    return item;
  });
  return texts.join(separator);
}

function replace(text: string, old: string, replacement: string, most = -1n): string {
  const pieces = old === "" ? ["", ...Array.from(text), ""] : text.split(old);
  return join(limited(pieces, old, most < 0n ? most : most + 1n), replacement);
}

function trim(text: string): string {
  const isSpace = (index: number): boolean => /\p{White_Space}/u.test(text.charAt(index));
  let [start, end] = [0, text.length];
  while (isSpace(start)) start++;
  while (end > start && isSpace(end - 1)) end--;
  return text.slice(start, end);
}

function withPattern<T>(text: string, source: string, work: (pattern: Pattern) => T): T {
  meter.chargeText((text.length * source.length) / 4);
  try {
    return work(Pattern.of(source));
  } catch (error) {
    if (error instanceof PatternError) fail(error.message);
    throw error;
  }
}

function findAll(text: string, source: string, most = -1n): string[] {
  return withPattern(text, source, (pattern) => {
    const found: string[] = [];
    for (const match of pattern.matches(text)) {
      if (BigInt(found.length) === most) break;
      meter.charge(1);
      found.push(match);
    }
    return found;
  });
}

export const STRINGS: Overload[] = [
  overload(".contains", ["string", "string"], (text, part) => text.includes(part)),
  overload(".startsWith", ["string", "string"], (text, part) => text.startsWith(part)),
  overload(".endsWith", ["string", "string"], (text, part) => text.endsWith(part)),
  overload(".charAt", ["string", "int"], (text, index) => {
    const runes = Array.from(text);
    return runes[position(runes, index)] ?? "";
  }),
  ...search("indexOf"),
  ...search("lastIndexOf"),
  overload(".lowerAscii", ["string"], (text) => text.replace(/[A-Z]+/g, (run) => run.toLowerCase())),
  overload(".upperAscii", ["string"], (text) => text.replace(/[a-z]+/g, (run) => run.toUpperCase())),
  overload(".replace", ["string", "string", "string"], replace),
  overload(".replace", ["string", "string", "string", "int"], replace),
  overload(".split", ["string", "string"], split),
  overload(".split", ["string", "string", "int"], split),
  overload(".substring", ["string", "int"], substring),
  overload(".substring", ["string", "int", "int"], substring),
  overload(".trim", ["string"], trim),
  overload(".join", ["list"], join),
  overload(".join", ["list", "string"], join),
  overload(".format", ["string", "list"], formatText),
  overload("strings.quote", ["string"], quoted),
  ...["matches", ".matches"].map((name) =>
    overload(name, ["string", "string"], (text, source) => withPattern(text, source, (pattern) => pattern.test(text))),
  ),
  overload(".find", ["string", "string"], (text, source) => findAll(text, source, 1n)[0] ?? ""),
  overload(".findAll", ["string", "string"], findAll),
  overload(".findAll", ["string", "string", "int"], findAll),
];
