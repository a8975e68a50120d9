import type { IncomingMessage } from "node:http";
import { shortened } from "../../../core/primitives/index.js";
import { isJsonObject, type JsonObject, stringAt } from "../../../core/primitives/json.js";
import { malformed, Refusal } from "./answers.js";

/** A record holds up to six copies of what a caller sent, and a Secret 1 MiB. */
export const MAX_BODY_BYTES = 128 * 1024;
const DEEPEST = 32;
const OLDEST_MINOR = 13;

export function headerOf(request: IncomingMessage, name: string): string | undefined {
  const value = request.headers[name];
  return typeof value === "string" && value !== "" ? value : undefined;
}

/** Minor versions only add, so a later one is served too. */
export function minorVersionOf(request: IncomingMessage): number {
  const minor = Number(/^2\.(\d+)$/.exec(headerOf(request, "x-broker-api-version") ?? "")?.[1]);
  if (minor >= OLDEST_MINOR) return minor;
  throw new Refusal(
    412,
    `The header X-Broker-API-Version must be 2.${OLDEST_MINOR} or later; this broker serves 2.17.`,
  );
}

/** It is only ever logged or passed on, so a header that cannot be read is no reason to refuse. */
export function userOf(request: IncomingMessage): string | undefined {
  const [, encoded = ""] = headerOf(request, "x-broker-api-originating-identity")?.split(" ") ?? [];
  try {
    const identity: unknown = JSON.parse(Buffer.from(encoded, "base64").toString());
    const user = stringAt(identity, "username") ?? stringAt(identity, "user_id");
    return user && shortened(user.replace(/[{}]/g, ""), 256);
  } catch {
    return undefined;
  }
}

export function acceptsIncompleteIn(query: URLSearchParams): boolean | undefined {
  const text = query.get("accepts_incomplete")?.toLowerCase();
  if (text === "true" || text === "false") return text === "true";
  if (text === undefined) return undefined;
  throw malformed("accepts_incomplete must be true or false.");
}

/** What is too large is still read to its end, and dropped, so that the caller receives the answer. */
function bytesOf(request: IncomingMessage): Promise<Buffer> {
  return new Promise((resolve, reject) => {
    const chunks: Buffer[] = [];
    let size = 0;
    request.on("data", (chunk: Buffer) => {
      size += chunk.length;
      if (size <= MAX_BODY_BYTES) chunks.push(chunk);
      else reject(new Refusal(413, `The body is larger than ${MAX_BODY_BYTES / 1024} KiB.`));
    });
    request.on("end", () => resolve(Buffer.concat(chunks)));
    request.on("error", () => reject(malformed("The body was cut short.")));
  });
}

function checkValues(value: unknown, depth: number): void {
  if (depth > DEEPEST) throw malformed(`The body is nested more than ${DEEPEST} levels deep.`);
  // A double would silently round it, or make it null.
  if (typeof value === "number" && Math.abs(value) > Number.MAX_SAFE_INTEGER)
    throw malformed("The body holds a number that is too large; send it as a string.");
  if (typeof value === "object" && value !== null)
    for (const item of Object.values(value)) checkValues(item, depth + 1);
}

export async function bodyOf(request: IncomingMessage): Promise<JsonObject> {
  const bytes = await bytesOf(request);
  let body: unknown;
  try {
    body = bytes.length === 0 ? {} : JSON.parse(new TextDecoder("utf-8", { fatal: true }).decode(bytes));
  } catch {
    // The parser's message quotes the text, which may hold a password.
    throw malformed("The body is not valid JSON in UTF-8.");
  }
  if (!isJsonObject(body)) throw malformed("The body must be a JSON object.");
  checkValues(body, 0);
  // Numbers such as 1e15 grow when they are written out again.
  if (Buffer.byteLength(JSON.stringify(body)) > MAX_BODY_BYTES)
    throw new Refusal(413, `The body is larger than ${MAX_BODY_BYTES / 1024} KiB.`);
  return body;
}
