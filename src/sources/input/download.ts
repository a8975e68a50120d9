import http, { type IncomingMessage } from "node:http";
import https from "node:https";
import { codeOf, InputError, messageOf } from "../../model/errors.js";
import { LIMITS } from "../limits.js";
import type { SourceOptions } from "../source.js";
import type { InputFile } from "./files.js";
import { basicAuthorization, isLoopback, proxyFor, tunnel } from "./proxy.js";
import { readStream, tooLarge } from "./stream.js";

const REDIRECTS = new Set([301, 302, 303, 307, 308]);

/** Without the user, password and query, any of which may be a credential. */
function publicNameOf(url: URL): string {
  return `${url.protocol}//${url.host}${url.pathname}`;
}

async function get(url: URL, first: URL, options: SourceOptions, signal: AbortSignal): Promise<IncomingMessage> {
  const authorization = url.origin === first.origin ? basicAuthorization(first) : undefined;
  const proxy = proxyFor(url, options.env ?? process.env);
  const socket = proxy && (await tunnel(proxy, url, signal));
  const settings = {
    headers: { "user-agent": "pawl", ...(authorization ? { authorization } : {}) },
    signal,
    ...(socket ? { createConnection: () => socket, defaultPort: 443 } : { agent: false }),
  };
  return new Promise((resolve, reject) => {
    (url.protocol === "https:" ? https : http).get(url, settings, resolve).on("error", reject);
  });
}

function redirectTarget(from: URL, location: string): URL {
  if (!URL.canParse(location, from.href)) throw new Error("it redirects to something that is not a URL");
  const url = new URL(location, from);
  const staysLocal = from.protocol === "http:" && url.protocol === "http:" && isLoopback(url);
  if (url.protocol === "https:" || staysLocal) return url;
  throw new Error(`it redirects to ${publicNameOf(url)}, which is not https`);
}

async function follow(first: URL, options: SourceOptions, signal: AbortSignal): Promise<Uint8Array> {
  let url = first;
  for (let redirects = 0; redirects <= LIMITS.redirects; redirects++) {
    const response = await get(url, first, options, signal);
    try {
      const { statusCode = 0, headers } = response;
      if (REDIRECTS.has(statusCode) && headers.location !== undefined) {
        url = redirectTarget(url, headers.location);
        continue;
      }
      if (statusCode !== 200)
        throw new Error(`the server answered ${statusCode} ${http.STATUS_CODES[statusCode] ?? ""}`);
      if (Number(headers["content-length"]) > LIMITS.bytes) throw tooLarge(publicNameOf(first));
      const bytes = await readStream(response, publicNameOf(first), signal);
      if (/^\s*<(?:!doctype|html)/i.test(bytes.toString("utf8", 0, 256))) {
        throw new Error("it is a web page; give the address of the raw file");
      }
      return bytes;
    } finally {
      response.destroy();
    }
  }
  throw new Error(`it redirects more than ${LIMITS.redirects} times`);
}

export async function download(location: string, options: SourceOptions): Promise<InputFile> {
  if (!URL.canParse(location)) throw new InputError("the source is not a valid URL");
  const url = new URL(location);
  const file = publicNameOf(url);
  if (url.protocol === "http:" && !isLoopback(url)) {
    throw new InputError(`${file}: plain http can be altered on the way, so it is allowed only on loopback; use https`);
  }
  const deadline = AbortSignal.timeout(LIMITS.downloadMs);
  try {
    const signal = AbortSignal.any(options.signal ? [options.signal, deadline] : [deadline]);
    return { file, bytes: await follow(url, options, signal) };
  } catch (error) {
    options.signal?.throwIfAborted();
    if (error instanceof InputError) throw error;
    if (deadline.aborted) throw new InputError(`cannot download ${file} within ${LIMITS.downloadMs / 1000} s`);
    const reason = codeOf(error) === "ECONNRESET" ? "the connection was cut" : messageOf(error) || codeOf(error);
    throw new InputError(`cannot download ${file}: ${reason}`);
  }
}
