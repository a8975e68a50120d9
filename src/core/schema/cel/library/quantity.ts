import { sign } from "../comparison.js";
import { fail, Unevaluable } from "../failure.js";
import { Boxed, type Quantity, type Value } from "../values.js";
import { fitsInt } from "./numbers.js";
import { type Overload, orderingOf, overload } from "./overload.js";

const SYNTAX = /^(?=.)([+-]?)(\d*)(?:\.(\d*))?(?:([KMGTPE])i|[eE]([+-]?\d+)|([numkMGTPE]?))$/;
const POWERS_OF_TEN: Record<string, number> = { n: -9, u: -6, m: -3, k: 3, M: 6, G: 9, T: 12, P: 15, E: 18 };
const ONE = 1_000_000_000n;
const LARGEST_BINARY = (2n ** 63n - 1n) * ONE;
const MOST_DIGITS = 1000;

/** `digits` times ten to the `power`, rounded up to a whole number. */
function scaled(digits: bigint, power: number): bigint {
  const factor = 10n ** BigInt(Math.abs(power));
  return power >= 0 ? digits * factor : (digits + factor - 1n) / factor;
}

/** Whether the server holds these digits, times two to the power of `twos`, in a 64-bit integer. */
function isShort(whole: string, fraction: string, twos: number): boolean {
  return twos > 0 ? fraction === "" && whole.length + twos * 0.3 <= 14 : (whole + fraction).length <= 18;
}

function readQuantity(text: string): Quantity | undefined {
  const match = SYNTAX.exec(text);
  if (!match) return undefined;
  const [, minus, digits = "", fraction = "", binary, exponent, suffix = ""] = match;
  const whole = digits.replace(/^0+/, "") || "0";
  const twos = binary ? 10 * ("KMGTPE".indexOf(binary) + 1) : 0;
  const scale = Number(exponent ?? POWERS_OF_TEN[suffix] ?? 0) - fraction.length;
  if (Math.abs(scale) + whole.length > MOST_DIGITS) throw new Unevaluable("it reads a quantity of too many digits");
  const exact = scaled(BigInt(whole + fraction) << BigInt(twos), scale + 9);
  const nanos = binary && exact > LARGEST_BINARY ? LARGEST_BINARY : exact;
  const isCompact = isShort(whole, fraction, twos) && scale >= -9;
  // A suffix alone passes for zero, except where the server parses a big decimal.
  if (!isCompact && digits + fraction === "") return undefined;
  return { nanos: minus === "-" ? -nanos : nanos, scale: isCompact ? scale : undefined };
}

/** The server goes by how it holds the quantity: `1000m` is no integer. */
function asInteger({ nanos, scale }: Quantity): bigint | undefined {
  return scale !== undefined && scale >= 0 && fitsInt(nanos / ONE) ? nanos / ONE : undefined;
}

function asFloat({ nanos, scale = -9 }: Quantity): number {
  return Number(nanos / 10n ** BigInt(scale + 9)) * (scale < 0 ? 1 / 10 ** -scale : 10 ** scale);
}

function sum(a: Quantity, b: Quantity): Value {
  const nanos = a.nanos + b.nanos;
  if (a.scale === undefined || b.scale === undefined) return new Boxed("quantity", { nanos, scale: undefined });
  const scale = b.nanos === 0n ? a.scale : a.nanos === 0n ? b.scale : Math.min(a.scale, b.scale);
  return new Boxed("quantity", { nanos, scale: fitsInt(nanos / 10n ** BigInt(scale + 9)) ? scale : undefined });
}

export const QUANTITIES: Overload[] = [
  overload("quantity", ["string"], (text) => new Boxed("quantity", readQuantity(text) ?? fail("invalid quantity"))),
  overload("isQuantity", ["string"], (text) => readQuantity(text) !== undefined),
  overload("sign", ["quantity"], ({ nanos }) => BigInt(sign(nanos, 0n))),
  overload(".isInteger", ["quantity"], (quantity) => asInteger(quantity) !== undefined),
  overload(".asInteger", ["quantity"], (quantity) => asInteger(quantity) ?? fail("cannot convert value to integer")),
  overload(".asApproximateFloat", ["quantity"], asFloat),
  overload(".add", ["quantity", "quantity"], sum),
  overload(".add", ["quantity", "int"], (a, b) => sum(a, { nanos: b * ONE, scale: 0 })),
  overload(".sub", ["quantity", "quantity"], (a, b) => sum(a, { ...b, nanos: -b.nanos })),
  overload(".sub", ["quantity", "int"], (a, b) => sum(a, { nanos: -b * ONE, scale: 0 })),
  ...orderingOf("quantity", (a, b) => sign(a.nanos, b.nanos)),
];
