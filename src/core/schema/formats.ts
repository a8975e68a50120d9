import { parseDurationFormat } from "../primitives/index.js";
import { parseCidr, parseIp } from "./ip-address.js";
import { parseDate } from "./time.js";
import { parseRequestUri } from "./url.js";

type Test = (text: string) => boolean;

function matching(pattern: RegExp): Test {
  return (text) => pattern.test(text);
}

function isDateTime(text: string): boolean {
  const [date = "", time = ""] = text.toLowerCase().split("t");
  return parseDate(date) !== undefined && /^([01]\d|2[0-3])(:[0-5]\d){2}([^\n]\d+)?(z|[+-]\d\d:\d\d)$/u.test(time);
}

function isHostname(text: string): boolean {
  const labels = text.split(".");
  if (Buffer.byteLength(text) > 255 || labels.some((label) => Buffer.byteLength(label) > 63)) return false;
  // A name without a dot may have a dash only as its second character.
  if (labels.length === 1) return /^[\d\p{S}\p{L}]-?[\d\p{S}\p{L}]*$/u.test(text);
  const isLabel = matching(/^(?!-)[-\d\p{S}\p{L}]+(?<!-)$/u);
  return labels.every(isLabel) && /^\p{L}{2,}$/u.test(labels.at(-1) ?? "");
}

const ATOM = /[\w!#$%&'*+/=?^`{|}~\P{ASCII}-]+/u.source;
const DOTTED = `${ATOM}(?:\\.${ATOM})*`;
const QUOTED = /"(?:[^"\\\p{Cc}]|\\[^\p{Cc}]|\t)+"/u.source;
const ADDRESS = `(?:${DOTTED}|${QUOTED})@[ \\t]*(?:${DOTTED}|\\[[\\da-fA-F:.]+\\])`;
const DISPLAY_NAME = `(?:[^"<>(),:;@\\\\[\\]\\p{Cc}]|${QUOTED}|\\([^()]*\\))*`;

/** One mailbox of RFC 5322, with or without a display name. */
function isEmail(text: string): boolean {
  return new RegExp(`^(?:[ \\t]*${ADDRESS}|${DISPLAY_NAME}<[ \\t]*${ADDRESS}>)(?:[ \\t]|\\([^()]*\\))*$`, "u").test(
    text,
  );
}

function weightedSum(digits: string, weigh: (digit: number, index: number) => number): number {
  return digits.split("").reduce((sum, digit, index) => sum + weigh(digit === "X" ? 10 : Number(digit), index), 0);
}

function isIsbn10(text: string): boolean {
  const digits = text.replace(/[ \t\n\f\r-]/g, "");
  return /^\d{9}[\dX]$/.test(digits) && weightedSum(digits, (digit, index) => digit * (index + 1)) % 11 === 0;
}

function isIsbn13(text: string): boolean {
  const digits = text.replace(/[ \t\n\f\r-]/g, "");
  return /^\d{13}$/.test(digits) && weightedSum(digits, (digit, index) => digit * (index % 2 ? 3 : 1)) % 10 === 0;
}

const CARD_NUMBER =
  /^(4\d{12}(\d{3})?|(5[1-5]\d\d|222[1-9]|22[3-9]\d|2[3-6]\d\d|27[01]\d|2720|6011|65\d\d)\d{12}|3[47]\d{13}|3(0[0-5]|[68]\d)\d{11}|(2131|1800|35\d{3})\d{11})$/;

function isCreditCard(text: string): boolean {
  const digits = text.replace(/\D/g, "");
  const luhn = (digit: number, index: number): number =>
    (digits.length - index) % 2 === 0 ? digit * 2 - (digit > 4 ? 9 : 0) : digit;
  return CARD_NUMBER.test(digits) && weightedSum(digits, luhn) % 10 === 0;
}

function isMac(text: string): boolean {
  const grouped = /^[\da-f]{2}([:-])[\da-f]{2}(\1[\da-f]{2})*$|^[\da-f]{4}(\.[\da-f]{4})*$/i.test(text);
  return grouped && [12, 16, 40].includes(text.replace(/[:.-]/g, "").length);
}

function isRgbColor(text: string): boolean {
  const channels = /^rgb\((.*)\)$/s.exec(text)?.[1]?.split(",") ?? [];
  const isChannel = matching(/^[ \t\n\f\r]*(0|[1-9]\d*)[ \t\n\f\r]*$/);
  return channels.length === 3 && channels.every((channel) => isChannel(channel) && Number(channel) <= 255);
}

function uuid(version: string, variant: string): Test {
  const hex = "[\\da-f]";
  return matching(new RegExp(`^${hex}{8}-?${hex}{4}-?${version}${hex}{3}-?${variant}${hex}{3}-?${hex}{12}$`, "i"));
}

const FORMATS = new Map<string, Test>([
  ["bsonobjectid", matching(/^[\da-f]{24}$/i)],
  ["byte", (text) => text.length % 4 === 0 && /^[A-Za-z\d+/]+={0,2}$/.test(text)],
  ["cidr", (text) => parseCidr(text, { lenient: true }) !== undefined],
  ["creditcard", isCreditCard],
  ["date", (text) => parseDate(text) !== undefined],
  ["datetime", isDateTime],
  ["duration", (text) => parseDurationFormat(text) !== undefined],
  ["email", isEmail],
  ["hexcolor", matching(/^#?([\da-f]{3}){1,2}$/i)],
  ["hostname", isHostname],
  ["ipv4", (text) => text.includes(".") && parseIp(text, { lenient: true }) !== undefined],
  ["ipv6", (text) => parseIp(text)?.bits === 128],
  ["isbn", (text) => isIsbn10(text) || isIsbn13(text)],
  ["isbn10", isIsbn10],
  ["isbn13", isIsbn13],
  ["mac", isMac],
  ["password", () => true],
  ["rgbcolor", isRgbColor],
  ["ssn", matching(/^\d{3}[- ]\d\d[- ]\d{4}$/)],
  ["uri", (text) => parseRequestUri(text) !== undefined],
  ["uuid", uuid("[\\da-f]", "[\\da-f]")],
  ["uuid3", uuid("3", "[\\da-f]")],
  ["uuid4", uuid("4", "[89ab]")],
  ["uuid5", uuid("5", "[89ab]")],
]);

/** Undefined for a format of strings that the server does not know, and so ignores. */
export function formatTest(format: string | undefined): Test | undefined {
  return format === undefined ? undefined : FORMATS.get(format.replaceAll("-", ""));
}
