import { InputError, shortened } from "../../../core/primitives/index.js";
import { countLineBreaks } from "../yaml/split.js";

export interface TemplateValues {
  releaseImage: string;
  profile: string;
  images: ReadonlyMap<string, string>;
}

/** With no choice at each character, since the pattern's stack would run out on a very long text. */
const LITERAL = /"[^"\\\n]*(?:\\.[^"\\\n]*)*"|`[^`]*`/.source;
const BODY = `/\\*[^]*?\\*/|${LITERAL}|\\.[\\w.]+|index\\s+\\.Images\\s+(?:${LITERAL})`;
const ACTION = new RegExp(`\\{\\{(-\\s)?\\s*(${BODY})\\s*?(\\s-)?\\}\\}`, "y");
const SUPPORTED = '.ReleaseImage, .ClusterProfile, .Images.NAME, index .Images "NAME" and quoted text';

const ESCAPES: Readonly<Record<string, string>> = {
  a: "\x07",
  b: "\b",
  f: "\f",
  n: "\n",
  r: "\r",
  t: "\t",
  v: "\v",
  "\\": "\\",
  '"': '"',
};

type Refuse = (message: string) => InputError;

/** Go's syntax for strings. */
function textOf(literal: string, refuse: Refuse): string {
  const inner = literal.slice(1, -1);
  if (literal.startsWith("`")) return inner;
  return inner.replace(/\\(x[0-7][\da-fA-F]|u[\da-fA-F]{4}|.)/g, (whole, code: string) => {
    const character = code.length > 1 ? String.fromCodePoint(Number.parseInt(code.slice(1), 16)) : ESCAPES[code];
    if (character === undefined) throw refuse(`the escape ${whole} is not supported in a template's quoted text`);
    return character;
  });
}

function valueOf(body: string, values: TemplateValues, refuse: Refuse): string {
  if (body.startsWith("/*")) return "";
  if (/^["`]/.test(body)) return textOf(body, refuse);
  if (body === ".ReleaseImage") return values.releaseImage;
  if (body === ".ClusterProfile") return values.profile;
  const indexed = /^index\s+\.Images\s+(.*)$/s.exec(body)?.[1];
  const tag = indexed === undefined ? /^\.Images\.(\w+)$/.exec(body)?.[1] : textOf(indexed, refuse);
  if (tag === undefined) throw refuse(`a payload's template has no field ${body}; it has ${SUPPORTED}`);
  const image = values.images.get(tag);
  if (image === undefined) throw refuse(`image-references has no tag "${tag}"`);
  return image;
}

/** The part of Go's templates that payloads use. Anything else is an error, and is never passed on as text. */
export function renderTemplate(text: string, file: string, values: TemplateValues): string {
  let [output, from] = ["", 0];
  for (let at = text.indexOf("{{"); at !== -1; at = text.indexOf("{{", from)) {
    const refuse: Refuse = (message) => new InputError(message, { file, line: countLineBreaks(text.slice(0, at)) + 1 });
    ACTION.lastIndex = at;
    const [whole, trimsBefore, body, trimsAfter] = ACTION.exec(text) ?? [];
    if (whole === undefined || body === undefined) {
      // Only the first word is shown, since the rest of the line may be a Secret's value.
      const word = shortened(/^-?\s*([^\s}]*)/.exec(text.slice(at + 2, at + 100))?.[1] ?? "", 30);
      throw refuse(`the template action {{ ${word} … }} is not supported; a payload may use ${SUPPORTED}`);
    }
    const before = text.slice(from, at);
    output += (trimsBefore ? before.trimEnd() : before) + valueOf(body, values, refuse);
    from = at + whole.length;
    if (trimsAfter) while (/\s/.test(text[from] ?? "")) from++;
  }
  return output + text.slice(from);
}
