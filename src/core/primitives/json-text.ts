import { isJsonObject, isList } from "./json.js";

// Kubernetes integers have 64 bits. Those that a double cannot hold travel as `bigint`, so that none is rounded.

const MAY_HOLD_LONG_INTEGER = /[:,[]\s*-?\d{16,19}\s*[,\]}]/;
const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;
const INT64_LIMIT = 2n ** 63n;

function needsBigInt(token: string): boolean {
  if (!/^-?\d{16,19}$/.test(token) || Number.isSafeInteger(Number(token))) return false;
  return BigInt(token) >= -INT64_LIMIT && BigInt(token) < INT64_LIMIT;
}

export function parseJson(text: string): unknown {
  if (!MAY_HOLD_LONG_INTEGER.test(text)) return JSON.parse(text);
  const marker = crypto.randomUUID();
  const marked = text.replace(STRING_OR_NUMBER, (token) => (needsBigInt(token) ? `"${marker}${token}"` : token));
  return JSON.parse(marked, (_key, value: unknown) =>
    typeof value === "string" && value.startsWith(marker) ? BigInt(value.slice(marker.length)) : value,
  );
}

function stringifyBigInts(root: unknown, indent?: number): string {
  const marker = crypto.randomUUID();
  const text = JSON.stringify(
    root,
    (_key, value: unknown) => (typeof value === "bigint" ? `${marker}${value}` : value),
    indent,
  );
  return text.replace(new RegExp(`"${marker}(-?\\d+)"`, "g"), "$1");
}

export function stringifyJson(value: unknown, indent?: number): string {
  try {
    return JSON.stringify(value, undefined, indent);
  } catch {
    // A replacer is several times slower, so it is used only once a bigint has been met.
    return stringifyBigInts(value, indent);
  }
}

/** The same text for equal values, whatever the order of their keys. */
export function canonicalJson(value: unknown): string {
  if (isList(value)) return `[${value.map((item) => canonicalJson(item ?? null)).join(",")}]`;
  if (!isJsonObject(value)) return typeof value === "bigint" ? String(value) : JSON.stringify(value);
  let text = "";
  for (const key of Object.keys(value).sort()) {
    if (value[key] !== undefined) text += `${text && ","}${JSON.stringify(key)}:${canonicalJson(value[key])}`;
  }
  return `{${text}}`;
}
