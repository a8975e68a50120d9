import { stringifyJson } from "../../core/primitives/index.js";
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
