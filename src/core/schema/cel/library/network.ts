import { formatIp, type IpAddress, type IpPrefix, parseCidr, parseIp } from "../../ip-address.js";
import { Boxed, fail } from "../values.js";
import { type Overload, overload } from "./overload.js";

/** An IPv4 address in IPv6's clothes, which these functions refuse. */
function isMapped({ bits, value }: IpAddress): boolean {
  return bits === 128 && value >> 32n === 0xffffn;
}

function readIp(text: string): IpAddress | undefined {
  const address = parseIp(text);
  return address && !isMapped(address) ? address : undefined;
}

function readCidr(text: string): IpPrefix | undefined {
  const prefix = parseCidr(text);
  return prefix && !isMapped(prefix.address) ? prefix : undefined;
}

const ip = (text: string): IpAddress => readIp(text) ?? fail("IP address parse error during conversion from string");
const cidr = (text: string): IpPrefix =>
  readCidr(text) ?? fail("network address parse error during conversion from string");

function masked({ bits, value }: IpAddress, length: number): IpAddress {
  const hostBits = BigInt(bits - length);
  return { bits, value: (value >> hostBits) << hostBits };
}

function containsIp({ address, length }: IpPrefix, other: IpAddress): boolean {
  return address.bits === other.bits && masked(address, length).value === masked(other, length).value;
}

function containsCidr(prefix: IpPrefix, other: IpPrefix): boolean {
  return prefix.length <= other.length && containsIp(prefix, other.address);
}

function within(...networks: string[]): (address: IpAddress) => boolean {
  const prefixes = networks.map(cidr);
  return (address) => prefixes.some((prefix) => containsIp(prefix, address));
}

const isUnspecified = within("0.0.0.0/32", "::/128");
const isLoopback = within("127.0.0.0/8", "::1/128");
const isLinkLocalUnicast = within("169.254.0.0/16", "fe80::/10");
const isMulticastOrBroadcast = within("224.0.0.0/4", "ff00::/8", "255.255.255.255/32");

function isLinkLocalMulticast({ bits, value }: IpAddress): boolean {
  return bits === 32 ? value >> 8n === 0xe00000n : ((value >> 112n) & 0xff0fn) === 0xff02n;
}

function isGlobalUnicast(address: IpAddress): boolean {
  return ![isUnspecified, isLoopback, isLinkLocalUnicast, isMulticastOrBroadcast].some((is) => is(address));
}

export const NETWORK: Overload[] = [
  overload("ip", ["string"], (text) => new Boxed("ip", ip(text))),
  overload("isIP", ["string"], (text) => readIp(text) !== undefined),
  overload("ip.isCanonical", ["string"], (text) => formatIp(ip(text)) === text),
  overload("string", ["ip"], formatIp),
  overload(".family", ["ip"], ({ bits }) => (bits === 32 ? 4n : 6n)),
  overload(".isUnspecified", ["ip"], isUnspecified),
  overload(".isLoopback", ["ip"], isLoopback),
  overload(".isLinkLocalUnicast", ["ip"], isLinkLocalUnicast),
  overload(".isLinkLocalMulticast", ["ip"], isLinkLocalMulticast),
  overload(".isGlobalUnicast", ["ip"], isGlobalUnicast),
  overload("cidr", ["string"], (text) => new Boxed("cidr", cidr(text))),
  overload("isCIDR", ["string"], (text) => readCidr(text) !== undefined),
  overload("string", ["cidr"], ({ address, length }) => `${formatIp(address)}/${length}`),
  overload(".containsIP", ["cidr", "ip"], containsIp),
  overload(".containsIP", ["cidr", "string"], (prefix, text) => containsIp(prefix, ip(text))),
  overload(".containsCIDR", ["cidr", "cidr"], containsCidr),
  overload(".containsCIDR", ["cidr", "string"], (prefix, text) => containsCidr(prefix, cidr(text))),
  overload(".ip", ["cidr"], ({ address }) => new Boxed("ip", address)),
  overload(
    ".masked",
    ["cidr"],
    ({ address, length }) => new Boxed("cidr", { address: masked(address, length), length }),
  ),
  overload(".prefixLength", ["cidr"], ({ length }) => BigInt(length)),
];
