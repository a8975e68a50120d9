import { stringifyJson } from "../model/json-text.js";
import { printable } from "../report/terminal-text.js";

/** A result, on standard output. */
export function print(text: string): void {
  if (text !== "") process.stdout.write(`${text}\n`);
}

export function printJson(value: unknown): void {
  print(stringifyJson(value, 2));
}

/** Anything that is not a result, on standard error. */
export function say(text: string): void {
  process.stderr.write(`${printable(text)}\n`);
}
