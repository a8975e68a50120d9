import { Boxed, fail, type Value } from "../values.js";

export function fitsInt(value: bigint): boolean {
  return BigInt.asIntN(64, value) === value;
}

export function int(value: bigint): bigint {
  return fitsInt(value) ? value : fail("integer overflow");
}

export function uint(value: bigint): Value {
  return BigInt.asUintN(64, value) === value ? new Boxed("uint", value) : fail("unsigned integer overflow");
}

/** Go's `%g`. */
export function formatDouble(value: number): string {
  if (!Number.isFinite(value)) return Number.isNaN(value) ? "NaN" : `${value > 0 ? "+" : "-"}Inf`;
  const [digits, exponent = ""] = value.toExponential().split("e");
  if (Number(exponent) >= -4 && Number(exponent) < 6) return Object.is(value, -0) ? "-0" : String(value);
  return `${digits}e${exponent[0]}${exponent.slice(1).padStart(2, "0")}`;
}
