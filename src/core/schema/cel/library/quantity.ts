import { ONE, parseQuantity, type Quantity } from "../../../k8s/quantity.js";
import { sign } from "../comparison.js";
import { Boxed, fail, Unevaluable, type Value } from "../values.js";
import { fitsInt } from "./numbers.js";
import { type Overload, orderingOf, overload } from "./overload.js";

function readQuantity(text: string): Quantity | undefined {
  const quantity = parseQuantity(text);
  if (quantity === "too long") throw new Unevaluable("it reads a quantity of too many digits");
  return quantity;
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
