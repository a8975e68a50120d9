import { stringifyJson } from "../../core/primitives/index.js";
import { isList } from "../../core/primitives/json.js";
import { type ValuesOrigin, valuesLine } from "../../core/release/values/chart-values.js";
import { printable } from "../report/terminal-text.js";

/** A result, on standard output. */
export function print(text: string): void {
  if (text !== "") process.stdout.write(`${text}\n`);
}

/** JSON escapes only some control codes. The escapes that `printable` gives the rest are valid JSON too. */
export function printJson(value: unknown, indent = 2): void {
  print(printable(stringifyJson(value, indent)));
}

/** As `printJson`, for a result too large to hold as one text: its lists are printed an item at a time. */
export function printLargeJson(result: object): void {
  const nested = (value: unknown, indent: string): string =>
    printable(stringifyJson(value, 2)).replaceAll("\n", `\n${indent}`);
  const commaAfter = (index: number, { length }: readonly unknown[]): string => (index < length - 1 ? "," : "");
  const entries: [string, unknown][] = Object.entries(result).filter(([, value]) => value !== undefined);
  print("{");
  for (const [place, [key, value]] of entries.entries()) {
    const [head, end] = [`  ${JSON.stringify(key)}: `, commaAfter(place, entries)];
    if (!isList(value) || value.length === 0) {
      print(`${head}${nested(value, "  ")}${end}`);
      continue;
    }
    print(`${head}[`);
    for (const [index, item] of value.entries()) print(`    ${nested(item, "    ")}${commaAfter(index, value)}`);
    print(`  ]${end}`);
  }
  print("}");
}

/** Anything that is not a result, on standard error. */
export function say(text: string): void {
  process.stderr.write(`${printable(text)}\n`);
}

export function sayValuesOrigin({ valuesFrom }: { valuesFrom?: ValuesOrigin }): void {
  if (valuesFrom) say(valuesLine(valuesFrom));
}

/** Whether what is written can be redrawn. */
export function isLive(stream: NodeJS.WriteStream): boolean {
  return stream.isTTY && process.env.TERM !== "dumb";
}
