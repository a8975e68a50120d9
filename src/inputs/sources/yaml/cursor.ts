/** Thrown at whatever the fast reader leaves to the full parser, be it valid or not. */
export const UNUSUAL = new Error("unusual YAML");

const TAB = 9;
const LINE_BREAK = 10;
const SPACE = 32;
const HASH = 35;
const DASH = 45;
const COLON = 58;

/** Letters in place of characters beyond printable ASCII, none of which is syntax. */
function standIn(characters: string): string {
  if (/[\p{Control}\p{Surrogate}\ufeff\ufffe\uffff]/u.test(characters)) throw UNUSUAL;
  return "x".repeat(characters.length);
}

/** Told where each key of a map, and each item of a list, starts. */
export type OnEntry = (collection: object, key: string | number, at: number) => void;

/** A place in a document. */
export class Cursor {
  readonly text: string;
  readonly onEntry: OnEntry | undefined;
  at = 0;
  /** Where the line of `at` starts. */
  lineStart = 0;
  /** The spaces before that line's content; -1 at the document's end. */
  indent = 0;
  /** The empty lines that the last move passed; -1 if it passed a comment. */
  gap = 0;
  /** A byte for each place in the text, since loops over bytes are several times faster. */
  readonly #codes: Uint8Array;

  constructor(text: string, onEntry?: OnEntry) {
    this.onEntry = onEntry;
    this.text = text.endsWith("\n") ? text : `${text}\n`;
    this.#codes = Buffer.from(this.text.replace(/[^\t\n -~]+/g, standIn), "latin1");
  }

  /** Whether a dash opens a list's item here. */
  isAtItem(): boolean {
    const next = this.#codes[this.at + 1];
    return this.#codes[this.at] === DASH && (next === SPACE || next === LINE_BREAK);
  }

  /** Whether there is a colon that ends a key. */
  isColon(at: number): boolean {
    const next = this.#codes[at + 1];
    return this.#codes[at] === COLON && (next === SPACE || next === LINE_BREAK);
  }

  afterSpaces(from: number): number {
    const codes = this.#codes;
    let at = from;
    while (codes[at] === SPACE) at++;
    return at;
  }

  /** Where plain text ends on its line: at a line break, a tab, a key's colon or a comment. */
  plainStop(): number {
    const codes = this.#codes;
    for (let at = this.at; ; at++) {
      const code = codes[at] ?? LINE_BREAK;
      if (code > COLON) continue;
      if (code === LINE_BREAK || code === TAB || (code === HASH && codes[at - 1] === SPACE)) return at;
      if (code === COLON && this.isColon(at)) return at;
    }
  }

  /** The text from here on, without spaces at its end. */
  textUpTo(stop: number): string {
    let end = stop;
    while (this.#codes[end - 1] === SPACE) end--;
    return this.text.slice(this.at, end);
  }

  /** Moves to the first content from the start of a line on. */
  moveToContent(lineStart: number): void {
    const { text } = this;
    this.gap = 0;
    for (let start = lineStart; start < text.length; ) {
      const at = this.afterSpaces(start);
      const code = this.#codes[at];
      if (code !== LINE_BREAK && code !== HASH) {
        if (at === start && (text.startsWith("---", at) || text.startsWith("...", at))) throw UNUSUAL;
        this.at = at;
        this.lineStart = start;
        this.indent = at - start;
        return;
      }
      this.gap = code === HASH || this.gap < 0 ? -1 : this.gap + 1;
      start = text.indexOf("\n", at) + 1;
    }
    this.at = text.length;
    this.indent = -1;
  }

  /** Moves to the next content. True if that is on a later line. */
  moveOn(from: number): boolean {
    const at = this.afterSpaces(from);
    const code = this.#codes[at];
    if (code === LINE_BREAK) this.moveToContent(at + 1);
    else if (code === HASH && this.#codes[at - 1] === SPACE) {
      this.moveToContent(this.text.indexOf("\n", at) + 1);
      this.gap = -1;
    } else {
      this.at = at;
      return false;
    }
    return true;
  }

  /** Moves to a later line, from a position that only a comment may follow. */
  endLine(from: number): void {
    if (!this.moveOn(from)) throw UNUSUAL;
  }
}
