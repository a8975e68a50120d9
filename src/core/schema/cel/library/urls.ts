import { parseRequestUri } from "../../url.js";
import { BuiltMap } from "../built-map.js";
import { Boxed, fail, type Value } from "../values.js";
import { type Overload, overload } from "./overload.js";

const BAD_ESCAPE = /%(?![\da-f]{2})/i;

function bytesOf(escaped: string): Buffer {
  const pieces = escaped.split(/%([\da-f]{2})/i);
  return Buffer.concat(pieces.map((piece, index) => Buffer.from(piece, index % 2 ? "hex" : "utf8")));
}

/** The server checks the text as a request's URI, and then reads it again as a URL, which may have a fragment. */
function url(text: string): Value {
  const [address = "", ...rest] = text.split("#");
  const fragment = rest.join("#");
  // Only the second reading takes `//host/path` to have a host.
  const isSchemeless = /^\/\/(?!\/)/.test(address);
  const parsed = parseRequestUri(text) && parseRequestUri(isSchemeless ? `a:${address}` : address);
  if (!parsed || BAD_ESCAPE.test(fragment)) fail("URL parse error during conversion from string");
  return new Boxed("url", { ...parsed, scheme: isSchemeless ? "" : parsed.scheme, fragment });
}

function hostAndPort(host: string): [string, string] {
  const [, name = host, port = ""] = /^(.*):(\d*)$/s.exec(host) ?? [];
  return [bytesOf(name.replace(/^\[(.*)\]$/s, "$1")).toString(), port];
}

/** A path that is validly escaped stays as written. Any other is escaped afresh. */
function escapedPath(path: string): string {
  if (/^[\w\-.~!$&'()*+,;=:@[\]%/]*$/.test(path)) return path;
  const escape = (byte: string): string => `%${Buffer.from(byte, "latin1").toString("hex").toUpperCase()}`;
  return bytesOf(path)
    .toString("latin1")
    .replace(/[^\w\-.~$&+,/:;=@]/g, escape);
}

function queryOf(query: string): Value {
  const values = new Map<string, string[]>();
  const decode = (text: string): string => bytesOf(text.replaceAll("+", " ")).toString();
  for (const pair of query.split("&")) {
    if (pair === "" || pair.includes(";") || BAD_ESCAPE.test(pair)) continue;
    const [key = "", ...value] = pair.split("=").map(decode);
    const earlier = values.get(key) ?? [];
    earlier.push(value.join("="));
    values.set(key, earlier);
  }
  return new BuiltMap([...values]);
}

export const URLS: Overload[] = [
  overload("url", ["string"], url),
  overload("isURL", ["string"], (text) => parseRequestUri(text) !== undefined),
  overload(".getScheme", ["url"], ({ scheme }) => scheme),
  overload(".getHost", ["url"], ({ host }) => bytesOf(host).toString()),
  overload(".getHostname", ["url"], ({ host }) => hostAndPort(host)[0]),
  overload(".getPort", ["url"], ({ host }) => hostAndPort(host)[1]),
  overload(".getEscapedPath", ["url"], ({ path }) => escapedPath(path)),
  overload(".getQuery", ["url"], ({ query }) => queryOf(query)),
];
