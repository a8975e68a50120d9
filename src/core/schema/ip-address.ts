export interface IpAddress {
  bits: 32 | 128;
  value: bigint;
}

export interface IpPrefix {
  address: IpAddress;
  length: number;
}

/** `lenient` takes leading zeros, as some of the server's formats still do. */
export interface IpSyntax {
  lenient?: boolean;
}

function parseV4(text: string, { lenient }: IpSyntax): bigint | undefined {
  const parts = text.split(".");
  const octet = lenient ? /^\d+$/ : /^(0|[1-9]\d*)$/;
  if (parts.length !== 4 || !parts.every((part) => octet.test(part) && Number(part) <= 255)) return undefined;
  return parts.reduce((value, part) => (value << 8n) | BigInt(part), 0n);
}

function parseV6(text: string, syntax: IpSyntax): bigint | undefined {
  const lastGroup = text.lastIndexOf(":") + 1;
  const v4 = parseV4(text.slice(lastGroup), syntax);
  const plain = v4 === undefined ? text : `${text.slice(0, lastGroup)}0:0`;
  const [head = [], tail, ...more] = plain.split("::").map((half) => (half === "" ? [] : half.split(":")));
  const missing = 8 - head.length - (tail?.length ?? 0);
  if (more.length > 0 || (tail ? missing < 1 : missing !== 0)) return undefined;
  const groups = [...head, ...Array.from({ length: missing }, () => "0"), ...(tail ?? [])];
  const group = syntax.lenient ? /^(?=.)0*([1-9a-f][\da-f]{0,3})?$/i : /^[\da-f]{1,4}$/i;
  if (!groups.every((digits) => group.test(digits))) return undefined;
  return groups.reduce((value, digits) => (value << 16n) | BigInt(`0x${digits}`), 0n) | (v4 ?? 0n);
}

export function parseIp(text: string, syntax: IpSyntax = {}): IpAddress | undefined {
  const bits = text.includes(":") ? 128 : 32;
  const value = bits === 128 ? parseV6(text, syntax) : parseV4(text, syntax);
  return value === undefined ? undefined : { bits, value };
}

export function parseCidr(text: string, syntax: IpSyntax = {}): IpPrefix | undefined {
  const [host = "", length = "", ...more] = text.split("/");
  const address = parseIp(host, syntax);
  const isLength = (syntax.lenient ? /^\d+$/ : /^(0|[1-9]\d*)$/).test(length);
  if (!address || more.length > 0 || !isLength || Number(length) > address.bits) return undefined;
  return { address, length: Number(length) };
}

/** The canonical form, which for IPv6 is that of RFC 5952. */
export function formatIp({ bits, value }: IpAddress): string {
  if (bits === 32) return [24n, 16n, 8n, 0n].map((shift) => (value >> shift) & 255n).join(".");
  const full = Array.from({ length: 8 }, (_, i) => ((value >> BigInt(112 - 16 * i)) & 0xffffn).toString(16)).join(":");
  const [longest] = [...full.matchAll(/\b0(:0)+\b/g)].sort((a, b) => b[0].length - a[0].length);
  if (!longest) return full;
  return `${full.slice(0, Math.max(0, longest.index - 1))}::${full.slice(longest.index + longest[0].length + 1)}`;
}
