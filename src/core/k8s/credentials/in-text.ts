import { isCredential, isHarmlessValue, mayNameCredential, SIGN_OF_CREDENTIAL } from "./names.js";

/** Gives what stands in a credential's place. */
export type Hide = (credential: string) => string;

/** Credentials that their form gives away. The first group leads up to one, and the second is it. */
const FORMS = [
  /(-----BEGIN [A-Z ]{0,30}PRIVATE KEY(?: BLOCK)?-----\s*)([\s\S]*?\S)(?=\s{0,100}-----END |$)/g,
  // `host:8080/a@b` has a port, and `image:tag@sha256:` a tag.
  /(:\/\/[^\s:/"]{0,100}:)(?!\d+[/,;?])([^\s/"]{1,500}|[^\s@"]{1,500})(?=@(?!sha256:))/g,
  /(:\/\/)([\w-]{20,500})(?=@(?!sha256:))/g,
  /((?<![\w.-])[\w.-]{1,100}:)([^\s"]{1,200})(?=@(?:tcp|unix)\()/g,
  /(\b(?:Bearer|Basic) )((?=[a-z]{0,100}[A-Z\d])[\w.~+/=-]{16,})/g,
  /(\b(?:mysql|mariadb)\w{0,10} (?:[^\n|;]{0,200} )?-p)([^\s"']+)/g,
  /(\bcurl (?:[^\n|;]{0,200} )?(?:-u|--user) ?["']?[^\s:"']{1,100}:)([^\s"']+)/g,
  /(\b(?:PASSWORD|IDENTIFIED BY) ')([^'\n]+)/g,
  /(jdbc:oracle:\w+:[^\s/@]{1,100}\/)([^\s@]{1,200})(?=@)/g,
  /(hooks\.slack\.com\/services\/)([\w/]+)/g,
  /((?<![\w-]))(eyJ[\w-]{8,}\.[\w-]+\.[\w-]*|(?:gh[opsu]_|github_pat_|glpat-|xox[abp]-|[sr]k_live_)[\w-]{16,})/g,
];
const SIGN_OF_FORM =
  /@|PRIVATE KEY|Bearer |Basic |slack|eyJ|gh[opsu]_|github_pat_|glpat-|xox|k_live_|mysql|mariadb|curl |PASSWORD |IDENTIFIED /;
/** `-----BEGIN` in base64. */
const ENCODED_PEM = /LS0tLS1CRUdJTi[A-Za-z\d+/]+=*/g;

/** A name, and then `=`, `: `, JSON's `":`, XML's `>` or a space. */
const ASSIGNMENT = /(?<![\w.-])([\w.-]{1,100})(\\?["'][ \t]*[:=][ \t]*|[ \t]*(?:=>?|:(?=[ \t"']))[ \t]*|>|[ \t]+)/g;
const LINE_START = /(?<=(?:^|\n)[ \t]{0,100}(?:- |export |# ?)?["']?)/y;
const QUOTED = /\\"(.*?)(?=\\"|$)|"((?:[^"\\\n]|\\.){0,5000})|'([^'\n]*)/my;
const BLOCK_HEADER = /[|>][-+\d]*[ \t]*\n/y;
const COLLECTION = /\{(?:\s|["'}]|\w+: )|\[/y;
const REST_OF_LINE = /[^\r\n]*/y;
const WORD = /(?:Bearer |Basic )?(?:\{\{[^{}]{0,200}\}\}|[^\s"'&;]*)/y;
const LAST_WORD = /[^\s;]+(?=;?[ \t]*$)/my;
const ELEMENT_TEXT = /[^<>]*(?=<\/)/y;

interface Span {
  start: number;
  end: number;
}

function matchAt(pattern: RegExp, text: string, at: number): RegExpExecArray | null {
  pattern.lastIndex = at;
  return pattern.exec(text);
}

/** The lines of a YAML block scalar: all that are indented as far as its first, and further than its key. */
function blockAt(text: string, start: number, keyAt: number): Span {
  const indentAt = (at: number): number => matchAt(/ */y, text, at)?.[0].length ?? 0;
  const column = keyAt - text.lastIndexOf("\n", keyAt) - 1;
  let end = start;
  for (let at = start; at < text.length; ) {
    const line = matchAt(REST_OF_LINE, text, at)?.[0] ?? "";
    if (line.trim() !== "" && indentAt(at) <= column) break;
    if (line.trim() !== "") end = at + line.length;
    at += line.length + 1;
  }
  return { start: Math.min(start + indentAt(start), end), end };
}

/** How far an unquoted value reaches. After a mere space there is one only for a flag or a directive. */
function extentOf(name: string, separator: string, startsLine: boolean): RegExp | undefined {
  if (separator === ">") return ELEMENT_TEXT;
  if (separator.trim() !== "") return startsLine ? REST_OF_LINE : WORD;
  if (name.startsWith("--")) return WORD;
  // A title such as "Password Policy" is no directive.
  return startsLine && !/^[A-Z][a-z]+$/.test(name) ? LAST_WORD : undefined;
}

function valueAfter(
  text: string,
  { 0: lead, 1: name = "", 2: separator = "", index }: RegExpExecArray,
): Span | undefined {
  const at = index + lead.length;
  const extent = extentOf(name, separator, matchAt(LINE_START, text, index) !== null);
  const isNextFlag = separator.trim() === "" && text[at] === "-";
  if (!extent || isNextFlag || matchAt(COLLECTION, text, at)) return undefined;
  const header = matchAt(BLOCK_HEADER, text, at);
  if (header) return blockAt(text, at + header[0].length, index);
  const quoted = matchAt(QUOTED, text, at);
  const end = at + ((quoted ?? matchAt(extent, text, at))?.[0].trimEnd().length ?? 0);
  return { start: quoted ? at + (text[at] === "\\" ? 2 : 1) : at, end };
}

function withoutAssigned(text: string, hide: Hide): string {
  let [result, done] = ["", 0];
  // In a list of variables, `name` says what the next `value` is.
  let variable = "";
  for (let match = matchAt(ASSIGNMENT, text, 0); match; ) {
    const [lead, name = ""] = match;
    const meaning = name === "value" ? variable : name;
    const after = match.index + lead.length;
    if (name === "name") variable = matchAt(/\\?["']?([\w.-]{0,100})/y, text, after)?.[1] ?? "";
    const span = mayNameCredential(meaning) ? valueAfter(text, match) : undefined;
    const value = span ? text.slice(span.start, span.end) : "";
    // A comment or JSON's comma may follow a value that is no credential.
    if (span && isCredential(meaning, value) && isCredential(meaning, value.replace(/,$|\s{1,100}#.*$/, ""))) {
      result += text.slice(done, span.start) + hide(value);
      done = span.end;
    }
    match = matchAt(ASSIGNMENT, text, Math.max(after, done));
  }
  return result + text.slice(done);
}

/** Hides the credentials in a URL, a command line or a configuration file. */
export function withoutCredentials(text: string, hide: Hide): string {
  let rest = text.replace(ENCODED_PEM, (encoded) =>
    Buffer.from(encoded, "base64").includes("PRIVATE KEY") ? hide(encoded) : encoded,
  );
  for (const form of SIGN_OF_FORM.test(rest) ? FORMS : []) {
    rest = rest.replace(form, (whole, lead: string, value: string) =>
      isHarmlessValue(value) ? whole : lead + hide(value),
    );
  }
  return SIGN_OF_CREDENTIAL.test(rest) ? withoutAssigned(rest, hide) : rest;
}
