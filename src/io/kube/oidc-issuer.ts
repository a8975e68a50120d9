import type { IncomingMessage } from "node:http";
import { messageOf, parseJson } from "../../core/primitives/index.js";
import { stringAt } from "../../core/primitives/json.js";
import { getFollowing, maySendOn, type SendOptions, send } from "../http/request.js";
import { NetworkError } from "./network-error.js";

const MAX_ANSWER_BYTES = 1 << 20;
const MAX_REDIRECTS = 10;

export interface OidcClient {
  issuer: URL;
  id: string;
  secret: string | undefined;
}

export interface OidcTokens {
  "id-token": string;
  "refresh-token": string;
}

interface Answer {
  status: number;
  body: unknown;
}

async function readAnswer(response: IncomingMessage): Promise<Answer> {
  let text = "";
  for await (const chunk of response.setEncoding("utf8") as AsyncIterable<string>) {
    text += chunk;
    if (text.length > MAX_ANSWER_BYTES) throw new Error("its answer is larger than 1 MiB");
  }
  const status = response.statusCode ?? 0;
  try {
    return { status, body: parseJson(text) };
  } catch {
    // The parser's message would quote a token.
    return { status, body: undefined };
  }
}

async function discoverTokenEndpoint(issuer: URL, options: SendOptions): Promise<URL> {
  const url = new URL(`${issuer.href.replace(/\/$/, "")}/.well-known/openid-configuration`);
  const { status, body } = await getFollowing(url, { ...options, maxRedirects: MAX_REDIRECTS }, readAnswer);
  if (status !== 200) throw new Error(`it answered ${status} for its openid-configuration`);
  const endpoint = URL.parse(stringAt(body, "token_endpoint") ?? "");
  if (!endpoint || !maySendOn(issuer, endpoint)) throw new Error("it names no token_endpoint that is an https URL");
  return endpoint;
}

async function requestTokens(client: OidcClient, refreshToken: string, options: SendOptions): Promise<Answer> {
  const endpoint = await discoverTokenEndpoint(client.issuer, options);
  const post = async (fields: Record<string, string>, authorization?: string): Promise<Answer> => {
    const body = new URLSearchParams({ grant_type: "refresh_token", refresh_token: refreshToken, ...fields });
    const headers = { "content-type": "application/x-www-form-urlencoded", ...(authorization && { authorization }) };
    return readAnswer(await send(endpoint, { method: "POST", headers, body: body.toString() }, options));
  };
  // Issuers want the client's login in the header or in the form. Like kubectl, try them in that order.
  const login = [client.id, client.secret ?? ""].map(encodeURIComponent).join(":");
  const first = await post({}, `Basic ${btoa(login)}`);
  if (first.status === 200) return first;
  return post({ client_id: client.id, ...(client.secret && { client_secret: client.secret }) });
}

/** Trades a refresh token for new tokens. `refuse` gets the reason for a failure, which never quotes one. */
export async function refreshTokens(
  client: OidcClient,
  refreshToken: string,
  options: SendOptions,
  refuse: (problem: string) => Error,
): Promise<OidcTokens> {
  const { status, body } = await requestTokens(client, refreshToken, options).catch((error: unknown) => {
    throw refuse(options.signal.aborted ? messageOf(options.signal.reason) : new NetworkError(error, true).message);
  });
  if (status !== 200) {
    const code = /^[a-z_]{1,40}$/.exec(stringAt(body, "error") ?? "")?.[0];
    throw refuse(`it answered ${status}${code ? ` ${code}` : ""}${status < 500 ? "; log in again" : ""}`);
  }
  const idToken = stringAt(body, "id_token");
  if (!idToken) throw refuse("it sent no id_token; log in again with the scope openid");
  return { "id-token": idToken, "refresh-token": stringAt(body, "refresh_token") || refreshToken };
}
