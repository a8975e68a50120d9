import { type IncomingHttpHeaders, type IncomingMessage, STATUS_CODES } from "node:http";
import { backoffMs, codeOf, messageOf } from "../../core/primitives/index.js";
import { pause } from "../http/abort.js";
import { type HttpRequest, redirectOf, retryAfterMs, send } from "../http/request.js";
import { PULL_LIMITS, type PullOptions } from "./options.js";
import { overLimit, PullError } from "./pull-error.js";

export interface Answer {
  /** Who answered, after any redirects. */
  url: URL;
  status: number;
  headers: IncomingHttpHeaders;
  body: AsyncIterable<Uint8Array>;
}

const BACKOFF = { firstMs: 100, longestMs: PULL_LIMITS.longestPauseMs, factor: 4 };
const NETWORK_REASONS: Readonly<Record<string, string>> = {
  ECONNREFUSED: "connection refused",
  ECONNRESET: "the connection was cut",
  ENOTFOUND: "the host name does not resolve",
  EAI_AGAIN: "the host name does not resolve",
  ABORT_ERR: `it was silent for ${PULL_LIMITS.silenceMs / 1000} s`,
};

/** The peer answered a TLS greeting with something else. */
export class NotTlsError extends PullError {}

function unreachable(url: URL, error: unknown): PullError {
  const prefix = `cannot reach ${url.host}`;
  if (/wrong version number|packet length too long/i.test(messageOf(error))) {
    return new NotTlsError("unsupported", `${prefix}: it does not speak TLS, and plain HTTP is for loopback only`);
  }
  const reason = NETWORK_REASONS[codeOf(error) ?? ""] ?? (messageOf(error).trim() || codeOf(error));
  return new PullError("unreachable", `${prefix}: ${reason}`);
}

async function* bodyOf(response: IncomingMessage, url: URL, silence: NodeJS.Timeout): AsyncGenerator<Uint8Array> {
  try {
    for await (const chunk of response as AsyncIterable<Uint8Array>) {
      silence.refresh();
      yield chunk;
    }
  } catch (error) {
    throw unreachable(url, error);
  }
}

function nextHop(url: URL, response: IncomingMessage): URL | undefined {
  try {
    return redirectOf(url, response);
  } catch (error) {
    throw new PullError("unsupported", `cannot follow ${url.host}: ${messageOf(error)}`);
  }
}

export interface RegistryRequest extends HttpRequest {
  /** `Authorization` headers, by the origin that each is for. */
  authorizations?: ReadonlyMap<string, string>;
}

/** Sends a request, follows its redirects and lets `use` read the answer. Credentials stay with their own origin. */
export async function exchange<T>(
  first: URL,
  { authorizations, ...request }: RegistryRequest,
  options: PullOptions,
  use: (answer: Answer) => Promise<T>,
): Promise<T> {
  const stop = new AbortController();
  const abort = (): void => stop.abort();
  const silence = setTimeout(abort, PULL_LIMITS.silenceMs);
  options.signal?.addEventListener("abort", abort);
  const { authorization: _secret, ...publicHeaders } = request.headers;
  const abroad = { method: request.method === "HEAD" ? request.method : undefined, headers: publicHeaders };
  const sending = { env: options.env, signal: stop.signal };
  try {
    let url = first;
    for (let redirects = 0; redirects <= PULL_LIMITS.redirects; redirects++) {
      options.signal?.throwIfAborted();
      silence.refresh();
      const hop = url.origin === first.origin ? request : abroad;
      const authorization = authorizations?.get(url.origin);
      const signed = { ...hop, headers: { ...hop.headers, ...(authorization && { authorization }) } };
      const response = await send(url, signed, sending).catch((error: unknown) =>
        Promise.reject(unreachable(url, error)),
      );
      try {
        const target = nextHop(url, response);
        const { statusCode: status = 0, headers } = response;
        if (!target) return await use({ url, status, headers, body: bodyOf(response, url, silence) });
        url = target;
      } finally {
        response.destroy();
      }
    }
    throw new PullError("unsupported", `${first.host} redirects more than ${PULL_LIMITS.redirects} times`);
  } catch (error) {
    options.signal?.throwIfAborted();
    throw error;
  } finally {
    clearTimeout(silence);
    options.signal?.removeEventListener("abort", abort);
  }
}

export async function readDocument(body: AsyncIterable<Uint8Array>, what: string): Promise<Buffer> {
  const chunks: Uint8Array[] = [];
  let size = 0;
  for await (const chunk of body) {
    size += chunk.length;
    if (size > PULL_LIMITS.documentBytes) throw overLimit(what, PULL_LIMITS.documentBytes);
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}

/** Undefined if it is not JSON. The parser's complaint is dropped, since it quotes text that may be a secret. */
export function jsonOf(bytes: Uint8Array): unknown {
  try {
    return JSON.parse(new TextDecoder().decode(bytes));
  } catch {
    return undefined;
  }
}

/** For a status that the caller has no use for. */
export function unexpected({ url, status, headers }: Answer): PullError {
  const message = `${url.host} answered ${status} ${STATUS_CODES[status] ?? ""}`.trim();
  if (status === 401 || status === 403) return new PullError("denied", message);
  if (status !== 408 && status !== 429 && status < 500) return new PullError("unsupported", message);
  return new PullError("unreachable", message, retryAfterMs(headers["retry-after"], Date.now()) || undefined);
}

export async function withRetries<T>(action: () => Promise<T>, signal?: AbortSignal): Promise<T> {
  for (let attempt = 1; ; attempt++) {
    try {
      return await action();
    } catch (error) {
      if (!(error instanceof PullError) || error.failure !== "unreachable") throw error;
      const pauseMs = error.pauseMs ?? backoffMs(attempt, BACKOFF);
      if (attempt === PULL_LIMITS.attempts || pauseMs > PULL_LIMITS.longestPauseMs) throw error;
      await pause(pauseMs, signal);
    }
  }
}
