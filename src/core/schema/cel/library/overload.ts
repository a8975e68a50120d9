import type { Contents, Kind, Value } from "../values.js";

/** `any` takes a value of every kind, as it is. Every other operand arrives out of its box. */
type Parameter = Kind | "any";
type Operands<P extends readonly Parameter[]> = { [I in keyof P]: P[I] extends Kind ? Contents[P[I]] : Value };

export interface Overload {
  /** A method's name begins with a dot, and its target is its first operand. */
  name: string;
  parameters: readonly Parameter[];
  apply(...operands: unknown[]): Value;
}

export function overload<const P extends readonly Parameter[]>(
  name: string,
  parameters: P,
  apply: (...operands: Operands<P>) => Value,
): Overload {
  return { name, parameters, apply: apply as Overload["apply"] };
}

/** `compareTo`, `isLessThan` and `isGreaterThan`. */
export function orderingOf<K extends Kind>(kind: K, order: (a: Contents[K], b: Contents[K]) => number): Overload[] {
  const method = (name: string, result: (sign: number) => Value): Overload => ({
    name,
    parameters: [kind, kind],
    apply: (a, b) => result(order(a as Contents[K], b as Contents[K])),
  });
  return [
    method(".compareTo", BigInt),
    method(".isLessThan", (sign) => sign < 0),
    method(".isGreaterThan", (sign) => sign > 0),
  ];
}
