import type { IncomingMessage } from "node:http";
import { messageOf } from "../../core/primitives/index.js";
import { redirectOf } from "../http/request.js";
import type { Credentials } from "./credentials.js";
import type { Exchange, Transport } from "./transport.js";
import { isPage } from "./wire.js";

const MAX_REDIRECTS = 10;
const KEEP_THE_METHOD = [307, 308];

function nextUrl(from: URL, response: IncomingMessage, method: string): URL | string | undefined {
  let url: URL | undefined;
  try {
    url = redirectOf(from, response);
  } catch (error) {
    return messageOf(error);
  }
  if (!url) return undefined;
  // Without credentials another host could only refuse, or say that objects which exist do not.
  if (url.origin !== from.origin) return `it redirects to ${url.origin}, and credentials stay on their own host`;
  // Go would send a GET, whose success would pass for that of the write.
  if (method !== "GET" && !KEEP_THE_METHOD.includes(response.statusCode ?? 0))
    return `it redirects a ${method} with ${response.statusCode}, which would make it a GET`;
  return url;
}

/** Follows a gateway's redirects within the server's own origin. `refuse` gets the reason for any other. */
export async function openFollowing(
  transport: Transport,
  exchange: Exchange,
  credentials: Credentials,
  refuse: (sign: string) => Error,
): Promise<IncomingMessage> {
  let hop = exchange;
  for (let redirects = 0; redirects <= MAX_REDIRECTS; redirects++) {
    const response = await transport.open(hop, credentials);
    const { statusCode = 0, headers } = response;
    const mayRedirect = statusCode >= 300 && statusCode < 400 && !headers["audit-id"];
    const isLoginPage = redirects > 0 && statusCode < 500 && isPage(response);
    const next =
      (mayRedirect ? nextUrl(new URL(transport.origin + hop.target), response, hop.method) : undefined) ??
      (isLoginPage ? "it redirects, as to a login page" : undefined);
    if (next === undefined) return response;
    // Read to its end, so that the connection serves again.
    response.on("error", () => {}).resume();
    if (typeof next === "string") throw refuse(next);
    hop = { ...exchange, target: next.pathname + next.search };
  }
  throw refuse(`it redirects more than ${MAX_REDIRECTS} times`);
}
