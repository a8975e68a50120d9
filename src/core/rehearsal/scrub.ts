import { bytesOf } from "../k8s/container-env.js";
import { withoutCredentials } from "../k8s/credentials/in-text.js";
import { isKind, SECRET } from "../k8s/kinds.js";
import type { KubeObject } from "../k8s/object.js";
import type { Scrubber } from "../k8s/secrets.js";
import { hidden, secretScrubber } from "../k8s/secrets.js";
import { partsOf } from "./secret-parts.js";

/** In running text, a shorter value could not be told from a word or a number. */
const SHORTEST_HIDDEN = 4;
const TOKEN = /eyJ[\w-]{8,}\.[\w-]+\.[\w-]*/g;
/** Go prints a `[]byte` so, and with it a whole Secret. */
const BYTE_LIST = /\[(?:\d{1,3} ){3,}\d{1,3}\]|\[\]byte\{[^}]*\}|<Buffer [\da-f ]+/g;
const WORD = /[^\s"'=:,;()[\]{}]+/g;
const BASE64_WORD = /[\w+/-]{8,}={0,2}/g;

/** The other ways in which a program may print a value. One of several lines may show only in part. */
function printedForms(bytes: Buffer): string[] {
  const text = bytes.toString();
  const lines = text.includes("\n")
    ? text
        .split("\n")
        .map((line) => line.trim())
        .filter((line) => line.length >= 12)
    : [];
  return [text, bytes.toString("hex"), bytes.toString("base64url"), encodeURIComponent(text), ...lines];
}

/** Hides the values of these Secrets in what an operator wrote, also where they are short, encoded or shown in part. */
export function logScrubber(objects: readonly KubeObject[]): Scrubber {
  const whole = objects.filter((object) => isKind(object, SECRET)).flatMap((secret) => [...bytesOf(secret).values()]);
  const values = [...whole, ...whole.flatMap((bytes) => partsOf(bytes.toString())).map((part) => Buffer.from(part))];
  const names = new Set(objects.flatMap(({ metadata }) => [metadata.name, metadata.namespace]));
  const hidable = values.filter((bytes) => bytes.length >= SHORTEST_HIDDEN && !names.has(bytes.toString()));
  const short = new Set(
    hidable.map((bytes) => bytes.toString().trim()).filter((text) => text.length < 6 && !/^(true|false)$/.test(text)),
  );
  // One search finds them all, since hiding a value first would break up a longer one that holds it.
  const stringData = Object.fromEntries(hidable.flatMap(printedForms).entries());
  const scrub = secretScrubber([...objects, { ...SECRET, metadata: { name: "" }, stringData }]);
  const holdsValue = (text: string): boolean =>
    scrub(text) !== text || (text.match(WORD) ?? []).some((word) => short.has(word));
  // The encoded part may begin anywhere in a word, such as a path.
  const encodesValue = (word: string): boolean =>
    [0, 1, 2, 3].some((start) => holdsValue(Buffer.from(word.slice(start), "base64").toString()));
  return (text, hide = hidden) => {
    // These go first, since hiding a part of one would leave a rest that no longer decodes.
    const plain = text.replace(TOKEN, hide).replace(BASE64_WORD, (word) => (encodesValue(word) ? hide(word) : word));
    return withoutCredentials(scrub(plain, hide), hide)
      .replace(BYTE_LIST, hide)
      .replace(WORD, (word) => (short.has(word) ? hide(word) : word));
  };
}
