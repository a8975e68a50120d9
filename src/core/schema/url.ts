import { parseIp } from "./ip-address.js";

// The server reads URLs with Go's parser, which differs too much from the WHATWG's for `URL` to stand in.

export interface Url {
  scheme: string;
  /** With the port. */
  host: string;
  /** As written. */
  path: string;
  query: string;
}

const BAD_ESCAPE = /%(?![\da-f]{2})/i;
const USER = /^[\w\-.:~!$&'()*+,;=%@]*$/;
const HOST = /^([\w\-.~!$&'()*+,;=:[\]<>"\P{ASCII}]|%25|%[89a-fA-F][\da-fA-F])*$/u;

function isHost(host: string): boolean {
  if (!host.startsWith("[")) return HOST.test(host) && /^[^:]*$|:\d*$/.test(host);
  const [, address] = /^\[([^%]*)(?:%25.+)?\](?::\d*)?$/.exec(host) ?? [];
  return address !== undefined && parseIp(address)?.bits === 128;
}

function hasControlCode(text: string): boolean {
  return /[^ -~\P{ASCII}]/u.test(text);
}

function splitAt(text: string, index: number): [string, string] {
  return index < 0 ? [text, ""] : [text.slice(0, index), text.slice(index)];
}

/** An absolute URL or an absolute path, as in an HTTP request: `#` has no special meaning. */
export function parseRequestUri(text: string): Url | undefined {
  if (hasControlCode(text)) return undefined;
  if (text === "*") return { scheme: "", host: "", path: text, query: "" };
  const scheme = /^[a-z][a-z\d+.-]*(?=:)/i.exec(text)?.[0].toLowerCase() ?? "";
  const afterScheme = scheme ? text.slice(scheme.length + 1) : text;
  const [rest, marked] = splitAt(afterScheme, afterScheme.indexOf("?"));
  const query = marked.slice(1);
  if (!rest.startsWith("/")) return scheme ? { scheme, host: "", path: "", query } : undefined;
  const [authority, path] = scheme && rest.startsWith("//") ? splitAt(rest, rest.indexOf("/", 2)) : ["//", rest];
  const at = authority.lastIndexOf("@");
  const user = authority.slice(2, Math.max(2, at));
  // Whatever stands before an IPv6 address's bracket is dropped.
  const host = authority.slice(Math.max(2, at + 1, authority.lastIndexOf("[")));
  const valid = USER.test(user) && isHost(host) && !BAD_ESCAPE.test(user) && !BAD_ESCAPE.test(path);
  return valid ? { scheme, host, path, query } : undefined;
}
