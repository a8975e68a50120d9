export interface Quantity {
  nanos: bigint;
  /** The power of ten with which the server holds it in 64 bits. Undefined if it needs a big decimal. */
  scale: number | undefined;
}

const SYNTAX = /^(?=.)([+-]?)(\d*)(?:\.(\d*))?(?:([KMGTPE])i|[eE]([+-]?\d+)|([numkMGTPE]?))$/;
const POWERS_OF_TEN: Record<string, number> = { n: -9, u: -6, m: -3, k: 3, M: 6, G: 9, T: 12, P: 15, E: 18 };
export const ONE = 1_000_000_000n;
const MAX_BINARY = (2n ** 63n - 1n) * ONE;
const MAX_DIGITS = 1000;

/** `digits` times ten to the `power`, rounded up to a whole number. */
function scaled(digits: bigint, power: number): bigint {
  const factor = 10n ** BigInt(Math.abs(power));
  return power >= 0 ? digits * factor : (digits + factor - 1n) / factor;
}

/** Whether the server holds these digits, times two to the power of `twos`, in a 64-bit integer. */
function isShort(whole: string, fraction: string, twos: number): boolean {
  return twos > 0 ? fraction === "" && whole.length + twos * 0.3 <= 14 : (whole + fraction).length <= 18;
}

/** As the server reads it. One that is "too long" may be valid, but would take too much work. */
export function parseQuantity(text: string): Quantity | "too long" | undefined {
  const match = SYNTAX.exec(text);
  if (!match) return undefined;
  const [, minus, digits = "", fraction = "", binary, exponent, suffix = ""] = match;
  const whole = digits.replace(/^0+/, "") || "0";
  const twos = binary ? 10 * ("KMGTPE".indexOf(binary) + 1) : 0;
  const scale = Number(exponent ?? POWERS_OF_TEN[suffix] ?? 0) - fraction.length;
  if (Math.abs(scale) + whole.length > MAX_DIGITS) return "too long";
  const exact = scaled(BigInt(whole + fraction) << BigInt(twos), scale + 9);
  const nanos = binary && exact > MAX_BINARY ? MAX_BINARY : exact;
  const isCompact = isShort(whole, fraction, twos) && scale >= -9;
  // A suffix alone passes for zero, except where the server parses a big decimal.
  if (!isCompact && digits + fraction === "") return undefined;
  return { nanos: minus === "-" ? -nanos : nanos, scale: isCompact ? scale : undefined };
}

/** `1Gi` and `1024Mi` give the same number. Undefined if it is no quantity. */
export function amountOf(value: unknown): number | undefined {
  if (typeof value === "number" || typeof value === "bigint") return Number(value);
  const quantity = typeof value === "string" ? parseQuantity(value) : undefined;
  return typeof quantity === "object" ? Number(`${quantity.nanos}e-9`) : undefined;
}
