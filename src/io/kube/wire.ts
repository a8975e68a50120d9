import type { IncomingMessage, OutgoingHttpHeaders } from "node:http";
import { promisify } from "node:util";
import { gunzip } from "node:zlib";
import { InputError, parseJson, stringifyJson } from "../../core/primitives/index.js";
import type { ApiRequest } from "./cluster.js";
import { NetworkError } from "./network-error.js";
import type { Impersonation } from "./settings.js";

export const APPLY_PATCH = "application/apply-patch+yaml";
export const JSON_PATCH = "application/json-patch+json";

/** The server reads an apply as YAML, which refuses these or takes them for line breaks unless they are escaped. */
const UNSAFE_IN_YAML = /[\u007f-\u009f\u2028\u2029\ufeff\ufffe\uffff]/g;
const WARNING = /299 \S+ "((?:[^"\\]|\\.)*)"/g;

export function targetOf({ path, query = {} }: ApiRequest): string {
  const pairs = Object.entries(query).flatMap(([name, value]) =>
    value === undefined ? [] : `${name}=${encodeURIComponent(value)}`,
  );
  return pairs.length === 0 ? path : `${path}${path.includes("?") ? "&" : "?"}${pairs.join("&")}`;
}

export function encodeBody({ body, contentType }: ApiRequest): Buffer | undefined {
  if (body === undefined) return undefined;
  const text = stringifyJson(body);
  const escape = (character: string): string => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return Buffer.from(contentType === APPLY_PATCH ? text.replace(UNSAFE_IN_YAML, escape) : text);
}

export function impersonationHeaders({ user, uid, groups = [], extra = {} }: Impersonation): OutgoingHttpHeaders {
  const encode = (value: string): string => {
    if (/\p{Cc}/u.test(value)) throw new InputError(`cannot impersonate ${JSON.stringify(value)}`);
    // Node writes headers as Latin-1, and the server reads them as UTF-8.
    return Buffer.from(value).toString("latin1");
  };
  const extras = Object.entries(extra).map(([key, values]) => [`extra-${encodeURIComponent(key)}`, values] as const);
  const fields = [["user", user ? [user] : []], ["uid", uid ? [uid] : []], ["group", groups], ...extras] as const;
  return Object.fromEntries(
    fields
      .filter(([, values]) => values.length > 0)
      .map(([name, values]) => [`impersonate-${name}`, values.map(encode)]),
  );
}

export function warningsOf({ headers }: IncomingMessage): string[] {
  if (headers.warning === undefined) return [];
  const text = Buffer.from(headers.warning, "latin1").toString();
  return [...text.matchAll(WARNING)].map(([, quoted = ""]) => quoted.replace(/\\(.)/g, "$1"));
}

export function isPage({ headers }: IncomingMessage): boolean {
  return headers["content-type"]?.includes("html") ?? false;
}

/** Parsed when it is JSON, and text otherwise. */
export async function readBody(response: IncomingMessage): Promise<unknown> {
  let text: string;
  try {
    const chunks: Buffer[] = [];
    await new Promise((resolve, reject) => {
      response.on("data", (chunk: Buffer) => chunks.push(chunk));
      response.on("end", resolve).on("error", reject);
      if (response.destroyed) reject(response.errored ?? new Error("the connection was cut"));
    });
    const bytes = Buffer.concat(chunks);
    text = (response.headers["content-encoding"] === "gzip" ? await promisify(gunzip)(bytes) : bytes).toString();
  } catch (error) {
    throw new NetworkError(error, true);
  }
  if (!response.headers["content-type"]?.includes("json")) return text;
  try {
    return parseJson(text);
  } catch {
    if (text === "" || (response.statusCode ?? 0) >= 300) return text;
    throw new NetworkError(new Error("its answer is broken JSON"), true);
  }
}

/** The lines of a stream. One that the end cuts short is dropped. */
export async function* readLines(response: IncomingMessage): AsyncGenerator<string> {
  let partial = "";
  for await (const chunk of response.setEncoding("utf8") as AsyncIterable<string>) {
    const lines = chunk.split("\n");
    lines[0] = partial + lines[0];
    partial = lines.pop() ?? "";
    yield* lines.filter((line) => line.trim() !== "");
  }
}
