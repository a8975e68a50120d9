import { objectAt, stringAt, stringMapAt, stringsIn } from "../primitives/json.js";
import { TextSearch } from "../primitives/text-search.js";
import { credentialsIn } from "./credentials/in-fields.js";
import type { Hide } from "./credentials/in-text.js";
import { CRD, isKind, SECRET } from "./kinds.js";
import type { KubeObject } from "./object.js";
import { containersOf } from "./workload.js";

export const HIDDEN = "(hidden)";

export const hidden: Hide = () => HIDDEN;

export type Scrubber = (text: string, hide?: Hide) => string;

/** Shorter values, such as `true` or `5432`, would garble ordinary text if they were hidden wherever they occur. */
const SHORTEST_SCRUBBED = 6;

/**
 * The server moves `stringData` into `data` after it has recorded who owns which key. Applied as written, a key would
 * never be removed and an edit would never conflict.
 */
export function withStringDataEncoded(object: KubeObject): KubeObject {
  const plain = Object.entries(objectAt(object, "stringData") ?? {});
  if (!isKind(object, SECRET) || plain.length === 0) return object;
  const texts = plain.flatMap(([key, value]) =>
    typeof value === "string" || value === null ? [[key, value ?? ""] as const] : [],
  );
  // Anything else is left for the server to refuse.
  if (texts.length < plain.length) return object;
  const { stringData: _, ...rest } = object;
  const encoded = Object.fromEntries(texts.map(([key, text]) => [key, Buffer.from(text).toString("base64")]));
  return { ...rest, data: { ...objectAt(object, "data"), ...encoded } };
}

/** `user:PASSWORD@host` and `password=PASSWORD`. */
const PASSWORD_PATTERNS = [
  /(?:^|\/\/|\s)[^\s:/@]*:([^\s/]+)@/g,
  /(?:password|passwd|pwd)["']? ?[=:] ?["']?([^\s"';&]+)/gi,
];

function percentDecoded(text: string): string {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

/** A program that parses a connection string may print its password alone, or in another form of the string. */
function passwordsIn(text: string): string[] {
  const found = PASSWORD_PATTERNS.flatMap((pattern) =>
    [...text.matchAll(pattern)].map(([, password = ""]) => password),
  );
  return found.flatMap((password) => [password, percentDecoded(password)]);
}

function valuesOf(secret: KubeObject): string[] {
  const encoded = Object.values(stringMapAt(secret, "data"));
  const decoded = encoded.map((value) => Buffer.from(value, "base64").toString());
  const plain = [...decoded, ...Object.values(stringMapAt(secret, "stringData"))];
  return [...encoded, ...plain, ...plain.flatMap(passwordsIn)];
}

/** A word such as `admin` is hidden in the field that makes it a password, and stays a word elsewhere. */
const PLAIN_WORD = /^[a-z]{1,8}$/;

function secretValuesOf(object: KubeObject): string[] {
  if (isKind(object, SECRET)) return valuesOf(object);
  // A CRD is large, and what it says of its defaults is masked where it is quoted.
  if (isKind(object, CRD)) return [];
  const { metadata, ...content } = object;
  return credentialsIn([content, metadata.annotations]).filter((value) => !PLAIN_WORD.test(value));
}

/** JSON and the server's messages quote a value, which escapes its quotes, backslashes and line breaks. */
function spellingsOf(value: string): string[] {
  return [value.trim(), JSON.stringify(value.trim()).slice(1, -1)];
}

/** Within a long match, another value is looked for only this near its end. */
const MAX_OVERLAP_LENGTH = 256;

/** A value that `publicText` holds is left. The search is built on first use, since many runs scrub nothing. */
function scrubberOf(valuesToHide: () => string[], publicText: () => string = () => ""): Scrubber {
  let built: { search: TextSearch; shown: Set<string> } | undefined;
  return (text, hide = hidden) => {
    if (text.length < SHORTEST_SCRUBBED) return text;
    if (!built) {
      const search = new TextSearch(valuesToHide().filter((value) => value.length >= SHORTEST_SCRUBBED));
      built = { search, shown: search.valuesIn(publicText()) };
    }
    const { search, shown } = built;
    let [result, at, start, end] = ["", 0, 0, 0];
    const flush = (): string => (end > start ? hide(text.slice(start, end)) : "");
    const onMatch = (value: string): void => {
      if (shown.has(value)) return;
      if (at >= end) [result, start] = [result + flush() + text.slice(end, at), at];
      end = Math.max(end, at + value.length);
    };
    for (; at < text.length; at = Math.max(at + 1, end - MAX_OVERLAP_LENGTH)) search.matchAt(text, at, onMatch);
    return result + flush() + text.slice(end);
  };
}

/**
 * Hides the values of the Secrets among `objects`, and the credentials in the others' fields, in text that others wrote:
 * a server's message, an event, a diff.
 */
export function secretScrubber(objects: readonly KubeObject[]): Scrubber {
  // A user name such as `postgres` is also part of names that a message has to show.
  const publicText = (): string =>
    objects
      .flatMap((object) => [
        object.metadata.name,
        object.metadata.namespace,
        ...containersOf(object).map((container) => stringAt(container, "image")),
      ])
      .join("\n");
  return scrubberOf(() => objects.flatMap(secretValuesOf).flatMap(spellingsOf), publicText);
}

/** Hides one object's credentials in what a server or a rule says about it. In quotes, even a short one is found. */
export function withoutCredentialsOf(object: unknown, text: string): string {
  const values = credentialsIn(object);
  const unquoted = values.reduce((rest, value) => rest.replaceAll(JSON.stringify(value), `"${HIDDEN}"`), text);
  return valueScrubber(values.filter((value) => !PLAIN_WORD.test(value)).flatMap(spellingsOf))(unquoted);
}

/** Hides every string that `secret` holds, at any depth. */
export function valueScrubber(secret: unknown): (text: string) => string {
  const scrub = scrubberOf(() => stringsIn(secret));
  return (text) => scrub(text);
}
