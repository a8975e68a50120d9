import http, { type IncomingMessage } from "node:http";
import https from "node:https";
import type { Environment } from "./options.js";
import { basicAuthorization, isLoopback, proxyFor, tunnel } from "./proxy.js";

const REDIRECTS = new Set([301, 302, 303, 307, 308]);

export interface HttpRequest {
  /** GET unless given. */
  method?: "HEAD" | "POST";
  headers: Readonly<Record<string, string>>;
  body?: string;
}

/** Without the user, password and query, any of which may be a credential. */
export function publicNameOf(url: URL): string {
  return `${url.protocol}//${url.host}${url.pathname}`;
}

/** One request, through the environment's proxy if it names one. */
export async function send(
  url: URL,
  { method, headers, body }: HttpRequest,
  env: Environment | undefined,
  signal: AbortSignal,
): Promise<IncomingMessage> {
  const proxy = proxyFor(url, env ?? process.env);
  const socket = proxy && (await tunnel(proxy, url, signal));
  const settings = {
    method,
    headers: { "user-agent": "pawl", ...headers },
    signal,
    ...(socket ? { createConnection: () => socket, defaultPort: 443 } : { agent: false }),
  };
  return new Promise((resolve, reject) => {
    (url.protocol === "https:" ? https : http).request(url, settings, resolve).on("error", reject).end(body);
  });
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

export interface Fetching {
  accept?: string;
  mostRedirects: number;
  env?: Environment;
  signal: AbortSignal;
}

/** Gives `read` the response at the end of the redirects. The URL's user and password go only to its own origin. */
export async function getFollowing<T>(
  first: URL,
  { accept, mostRedirects, env, signal }: Fetching,
  read: (response: IncomingMessage) => Promise<T>,
): Promise<T> {
  let url = first;
  for (let redirects = 0; redirects <= mostRedirects; redirects++) {
    const authorization = url.origin === first.origin ? basicAuthorization(first) : undefined;
    const headers = { ...(accept && { accept }), ...(authorization && { authorization }) };
    const response = await send(url, { headers }, env, signal);
    try {
      const target = redirectOf(url, response);
      if (!target) return await read(response);
      url = target;
    } finally {
      response.destroy();
    }
  }
  throw new Error(`it redirects more than ${mostRedirects} times`);
}
