import { objectAt, stringAt, stringMapAt } from "./json.js";
import { isKind, SECRET } from "./kinds.js";
import type { KubeObject } from "./object.js";
import { containersOf } from "./workload.js";

export const HIDDEN = "(hidden)";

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
  const values = [...encoded, ...plain, ...plain.flatMap(passwordsIn)].map((text) => text.trim());
  // JSON and the server's messages quote a value, which escapes its quotes, backslashes and line breaks.
  return values.flatMap((value) => [value, JSON.stringify(value).slice(1, -1)]);
}

/** Hides the values of the Secrets among `objects` in text that others wrote: a server's message, an event, a diff. */
export function secretScrubber(objects: readonly KubeObject[]): (text: string) => string {
  const secrets = objects.filter((object) => isKind(object, SECRET));
  if (secrets.length === 0) return (text) => text;
  // A user name such as `postgres` is also part of names that a message has to show.
  const publicText = objects
    .flatMap((object) => [
      object.metadata.name,
      object.metadata.namespace,
      ...containersOf(object).map((container) => stringAt(container, "image")),
    ])
    .join("\n");
  return valueScrubber(secrets.flatMap(valuesOf).filter((value) => !publicText.includes(value)));
}

function stringsIn(value: unknown): string[] {
  if (typeof value === "string") return [value];
  return typeof value === "object" && value !== null ? Object.values(value).flatMap(stringsIn) : [];
}

/** Hides every string that `secret` holds, at any depth. */
export function valueScrubber(secret: unknown): (text: string) => string {
  const values = [...new Set(stringsIn(secret))]
    .filter((value) => value.length >= SHORTEST_SCRUBBED)
    .sort((a, b) => b.length - a.length);
  return (text) => values.reduce((scrubbed, value) => scrubbed.replaceAll(value, HIDDEN), text);
}
