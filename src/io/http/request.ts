import { type IncomingMessage, request } from "node:http";
import type { ConnectionOptions } from "node:tls";
import type { Environment } from "../../core/primitives/index.js";
import { dial } from "./dial.js";
import { proxyFromEnvironment } from "./proxy.js";
import { basicAuthorization, isLoopback, isSocks, publicNameOf } from "./url.js";

const REDIRECTS = new Set([301, 302, 303, 307, 308]);

export interface HttpRequest {
  /** GET unless given. */
  method?: string;
  /** Sent as it is, in place of the URL's path and query, in which `%2E%2E` would be resolved. */
  path?: string;
  headers: Readonly<Record<string, string>>;
  body?: string;
}

export interface SendOptions {
  /** Where proxies are looked up. The process's own unless given. */
  env?: Environment;
  signal: AbortSignal;
  tls?: ConnectionOptions;
  /** Until this is called, the server cannot have received the request. */
  onConnect?: () => void;
}

/** One request on a connection of its own, through the environment's proxy if it names one. */
export function send(
  url: URL,
  { method, path = url.pathname + url.search, headers, body }: HttpRequest,
  { env = process.env, signal, tls = {}, onConnect }: SendOptions,
): Promise<IncomingMessage> {
  return new Promise((resolve, reject) => {
    const proxy = proxyFromEnvironment(url, env);
    // Many proxies tunnel only to port 443, so plain HTTP is given to them to forward, as Go does it.
    const forwarder = url.protocol === "http:" && proxy && !isSocks(proxy) ? proxy : undefined;
    const route = forwarder ? { url: forwarder } : { url, proxy };
    const login = forwarder && basicAuthorization(forwarder);
    request(url, {
      // `dial` does the TLS.
      protocol: "http:",
      createConnection: (_options, done) => void dial(route, tls, signal).then((socket) => done(null, socket), reject),
      method,
      path: forwarder ? url.origin + path : path,
      headers: { host: url.host, "user-agent": "pawl", ...(login && { "proxy-authorization": login }), ...headers },
      signal,
    })
      .on("socket", () => onConnect?.())
      .on("response", resolve)
      .on("error", reject)
      .end(body);
  });
}

/** `Retry-After` holds seconds or a date. */
export function retryAfterMs(header: string | undefined, now: number): number {
  if (header === undefined) return 0;
  return /^\d+$/.test(header) ? Number(header) * 1000 : Math.max(0, Date.parse(header) - now) || 0;
}

/** Whether a server may send the client on to this URL: never from https to http, and to http only on loopback. */
export function maySendOn(from: URL, to: URL): boolean {
  return to.protocol === "https:" || (from.protocol === "http:" && to.protocol === "http:" && isLoopback(to));
}

/** Where a response redirects to, if it does. Throws if it must not be followed. */
export function redirectOf(from: URL, { statusCode = 0, headers: { location } }: IncomingMessage): URL | undefined {
  if (!REDIRECTS.has(statusCode) || location === undefined) return undefined;
  if (!URL.canParse(location, from.href)) throw new Error("it redirects to something that is not a URL");
  const url = new URL(location, from);
  if (!maySendOn(from, url)) throw new Error(`it redirects to ${publicNameOf(url)}, which is not https`);
  return url;
}

export interface GetOptions extends SendOptions {
  accept?: string;
  /** The ETag of a copy that the caller has. */
  ifNoneMatch?: string;
  maxRedirects: number;
}

/** Gives `read` the response at the end of the redirects. The URL's user and password go only to its own origin. */
export async function getFollowing<T>(
  first: URL,
  { accept, ifNoneMatch, maxRedirects, ...options }: GetOptions,
  read: (response: IncomingMessage) => Promise<T>,
): Promise<T> {
  let url = first;
  for (let redirects = 0; redirects <= maxRedirects; redirects++) {
    const authorization = url.origin === first.origin ? basicAuthorization(first) : undefined;
    const headers = {
      ...(accept && { accept }),
      ...(ifNoneMatch && { "if-none-match": ifNoneMatch }),
      ...(authorization && { authorization }),
    };
    const response = await send(url, { headers }, options);
    try {
      const target = redirectOf(url, response);
      if (!target) return await read(response);
      url = target;
    } finally {
      response.destroy();
    }
  }
  throw new Error(`it redirects more than ${maxRedirects} times`);
}
