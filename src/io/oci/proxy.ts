import { once } from "node:events";
import http, { type IncomingMessage } from "node:http";
import https from "node:https";
import { BlockList, isIP, type Socket } from "node:net";
import tls from "node:tls";
import type { Environment } from "./options.js";

function hostOf(url: URL): string {
  return url.hostname.replace(/^\[|\]$/g, "");
}

export function isLoopback(url: URL): boolean {
  const host = hostOf(url);
  return host === "localhost" || host === "::1" || (isIP(host) === 4 && host.startsWith("127."));
}

export function basicAuthorization({ username, password }: URL): string | undefined {
  if (username === "" && password === "") return undefined;
  return `Basic ${Buffer.from(`${decodeURIComponent(username)}:${decodeURIComponent(password)}`).toString("base64")}`;
}

function exempts(entry: string, url: URL): boolean {
  const host = hostOf(url);
  const [, network = "", bits] = /^(.+)\/(\d+)$/.exec(entry) ?? [];
  if (isIP(network) !== 0) {
    if (isIP(host) !== isIP(network) || Number(bits) > (isIP(host) === 4 ? 32 : 128)) return false;
    const family = isIP(host) === 4 ? "ipv4" : "ipv6";
    const range = new BlockList();
    range.addSubnet(network, Number(bits), family);
    return range.check(host, family);
  }
  const domain = entry.replace(/^\*?\./, "");
  const names = [host, `${url.hostname}:${url.port || 443}`];
  return entry === "*" || names.some((name) => name === domain || name.endsWith(`.${domain}`));
}

/** The proxy that `HTTPS_PROXY` and `NO_PROXY` choose for an https URL. */
export function proxyFor(url: URL, env: Environment): URL | undefined {
  const proxy = env.HTTPS_PROXY || env.https_proxy;
  if (!proxy || url.protocol !== "https:" || isLoopback(url)) return undefined;
  const entries = (env.NO_PROXY || env.no_proxy || "").toLowerCase().split(/[\s,]+/);
  if (entries.some((entry) => entry !== "" && exempts(entry, url))) return undefined;
  const address = proxy.includes("://") ? proxy : `http://${proxy}`;
  if (!/^https?:/.test(address) || !URL.canParse(address)) throw new Error("HTTPS_PROXY is not an http or https URL");
  return new URL(address);
}

/** A TLS connection to the URL's host, through the proxy. */
export async function tunnel(proxy: URL, url: URL, signal: AbortSignal): Promise<Socket> {
  const target = `${url.hostname}:${url.port || 443}`;
  const authorization = basicAuthorization(proxy);
  const request = (proxy.protocol === "https:" ? https : http).request(proxy.origin, {
    method: "CONNECT",
    path: target,
    headers: { host: target, ...(authorization ? { "proxy-authorization": authorization } : {}) },
    agent: false,
    signal,
  });
  const [response, socket] = (await once(request.end(), "connect")) as [IncomingMessage, Socket];
  if (response.statusCode !== 200) {
    socket.destroy();
    throw new Error(`the proxy ${proxy.host} answered ${response.statusCode}`);
  }
  const host = hostOf(url);
  return tls.connect({ socket, host, ...(isIP(host) === 0 ? { servername: host } : {}) });
}
