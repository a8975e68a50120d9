import { BlockList, isIP } from "node:net";
import { type Environment, InputError } from "../../core/primitives/index.js";
import { hostOf, isLoopback, isSocks, portOf } from "./url.js";

/** Problems never quote the URL, which may hold a password. */
export function parseProxy(text: string, refuse: (problem: string) => Error): URL {
  const url = URL.parse(text.includes("://") ? text : `http://${text}`);
  if (!url?.hostname || !(isSocks(url) || ["http:", "https:"].includes(url.protocol)))
    throw refuse("is not an http, https or socks5 URL");
  return url;
}

function isInRange(host: string, network: string, prefix?: string): boolean {
  const version = isIP(network);
  const [family, width] = version === 4 ? (["ipv4", 32] as const) : (["ipv6", 128] as const);
  if (version === 0 || isIP(host) !== version) return false;
  if (prefix !== undefined && !(/^\d+$/.test(prefix) && Number(prefix) <= width)) return false;
  const range = new BlockList();
  range.addSubnet(network, Number(prefix ?? width), family);
  return range.check(host, family);
}

function exempts(pattern: string, server: URL): boolean {
  if (pattern === "*") return true;
  const host = hostOf(server);
  const [network = "", prefix] = pattern.split("/");
  if (prefix !== undefined) return isInRange(host, network, prefix);

  const [, name = pattern, port] = /^\[(.*)\]:(\d+)$/.exec(pattern) ?? /^([^:]*):(\d+)$/.exec(pattern) ?? [];
  if (name === "" || (port !== undefined && Number(port) !== portOf(server))) return false;
  if (isIP(name) || isIP(host)) return isInRange(host, name);
  const domain = name.replace(/^\*\./, ".");
  return domain.startsWith(".") ? host.endsWith(domain) : host === domain || host.endsWith(`.${domain}`);
}

/** `HTTPS_PROXY`, `HTTP_PROXY` and `NO_PROXY`, by the rules of Go and so of kubectl. */
export function proxyFromEnvironment(server: URL, env: Environment): URL | undefined {
  const read = (name: string): string | undefined => env[name] || env[name.toLowerCase()];
  const variable = server.protocol === "https:" ? "HTTPS_PROXY" : "HTTP_PROXY";
  const proxy = read(variable);
  if (!proxy || isLoopback(server)) return undefined;
  const patterns = (read("NO_PROXY") ?? "").toLowerCase().split(",");
  if (patterns.some((pattern) => exempts(pattern.trim(), server))) return undefined;
  return parseProxy(proxy, (problem) => new InputError(`${variable} ${problem}`));
}
