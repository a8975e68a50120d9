import { unescape } from "node:querystring";

/** Without the brackets around an IPv6 address. */
export function hostOf(url: URL): string {
  return url.hostname.replace(/^\[|\]$/g, "");
}

/** To Go the two are the same: the proxy resolves the name. */
export function isSocks({ protocol }: URL): boolean {
  return protocol === "socks5:" || protocol === "socks5h:";
}

export function portOf(url: URL): number {
  return Number(url.port || (isSocks(url) ? 1080 : url.protocol === "https:" ? 443 : 80));
}

export function isLoopback(url: URL): boolean {
  return /^(localhost|127(\.\d+){3}|::1)$/.test(hostOf(url));
}

/** Without the user, password and query, any of which may be a credential. */
export function publicNameOf(url: URL): string {
  return `${url.protocol}//${url.host}${url.pathname}`;
}

export function basicAuthorization({ username, password }: URL): string | undefined {
  if (username === "" && password === "") return undefined;
  return `Basic ${Buffer.from(`${unescape(username)}:${unescape(password)}`).toString("base64")}`;
}
