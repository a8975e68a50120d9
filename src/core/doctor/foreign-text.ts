import { HIDDEN } from "../k8s/secrets.js";
import { shortened, withoutControlCodes } from "../primitives/index.js";

const MAX_LINE_LENGTH = 700;

const CREDENTIALS = [
  /(?<=:\/\/[^\s:/@]{0,100}:)[^\s@/]+(?=@)/g,
  /(?<=\b(?:Bearer|Basic) )[\w.~+/=-]{16,}/g,
  /\beyJ[\w-]{8,}\.[\w-]+\.[\w-]*/g,
  /(?<=(?:password|passwd|token|secret|api[_-]?key)(?:=|\\{0,8}": ?)\\{0,8}["']?)[^\s"'\\&,]+/gi,
];

/** Text that may hold others' words, as one line of bounded length, without what looks like a credential. */
export function safeLine(text: string): string {
  const line = withoutControlCodes(text.slice(0, 10 * MAX_LINE_LENGTH)).replace(/ +/g, " ");
  return shortened(CREDENTIALS.reduce((rest, sign) => rest.replace(sign, HIDDEN), line).trim(), MAX_LINE_LENGTH);
}
