import { isJsonObject, isList } from "../primitives/json.js";

type Leaf = readonly [key: string, value: string];

const CREDENTIAL_KEY = /pass|pwd|secret|token|key|auth|cred|pin$/i;
/** Such as `info`, `true` or `5432`, which a log also uses as itself. */
const COMMON_VALUE = /^([A-Z]?[a-z]{1,9}|\d{1,5}[a-z]{0,2})$/;
const PAIR = /(?<![\w.-])([\w.-]{1,64})["']?[ \t]*[=:][ \t]*(?:"((?:[^"\\\n]|\\.)*)"|'([^'\n]*)'|([^\s,;&}\]"']+))/g;
/** YAML and properties take the rest of a line, with its spaces, for the value. */
const LINE = /^[ \t]*(?:- +)?(?:([\w.-]{1,64})[ \t]*(?:=|: )|- )(.+)$/gm;
const FLOW_LIST = /^\[(.*)\]$/;
const BASE64 = /^[A-Za-z\d+/]{8,}={0,2}$/;
/** A value may be a document itself. */
const MAX_DEPTH = 3;

export function isText(text: string): boolean {
  return !/\uFFFD|[^\P{Cc}\t\r\n]/u.test(text);
}

function leavesOfJson(value: unknown, key: string): Leaf[] {
  if (isList(value)) return value.flatMap((item) => leavesOfJson(item, key));
  if (isJsonObject(value)) return Object.entries(value).flatMap(([name, each]) => leavesOfJson(each, name));
  return typeof value === "string" || typeof value === "number" ? [[key, String(value)]] : [];
}

function unquoted(text: string): string {
  return text.trim().replace(/^(["'])(.*)\1$/, "$2");
}

function leavesOf(text: string): Leaf[] {
  try {
    if (/^\s*[[{]/.test(text)) return leavesOfJson(JSON.parse(text), "");
  } catch {
    // YAML and INI may begin so too.
  }
  const pairs = [...text.matchAll(PAIR)].map(([, key = "", ...values]): Leaf => [key, values.find(Boolean) ?? ""]);
  const lines = [...text.matchAll(LINE)].flatMap(([, key = "", rest = ""]) =>
    (FLOW_LIST.exec(rest.trim())?.[1]?.split(",") ?? [rest]).map((value): Leaf => [key, unquoted(value)]),
  );
  return [...pairs, ...lines];
}

/** A registry's login is `user:password` in base64. */
function decodedLeaves([key, value]: Leaf): Leaf[] {
  const text = CREDENTIAL_KEY.test(key) && BASE64.test(value) ? Buffer.from(value, "base64").toString() : "";
  return text !== "" && isText(text) ? [text, text.slice(text.indexOf(":") + 1)].map((each) => [key, each]) : [];
}

/** The values within a Secret's value that is JSON, YAML or `key=value`, which a program may print on their own. */
export function partsOf(text: string, depth = 0): string[] {
  if (depth >= MAX_DEPTH || !isText(text)) return [];
  const parts = leavesOf(text)
    .flatMap((leaf) => [leaf, ...decodedLeaves(leaf)])
    .filter(
      ([key, value]) => !/^(true|false|null)$/.test(value) && (CREDENTIAL_KEY.test(key) || !COMMON_VALUE.test(value)),
    )
    .map(([, value]) => value);
  return [...new Set(parts)].flatMap((part) => [part, ...partsOf(part, depth + 1)]);
}
