import { jsonEqual } from "../../primitives/json.js";
import { Boxed, isBoxed, kindOf, Mapping, meter, NoOverload, numberIn, sound, type Value } from "./values.js";

/** What a list of type `set` or `map` does differently, when it is the left operand. */
export interface ListType {
  equals(left: Value[], right: Value[]): boolean;
  join(left: Value[], right: Value[]): Value[];
}

export const listTypes = new WeakMap<Value[], ListType>();

export function sign<T extends bigint | number | string>(left: T, right: T): number {
  if (left < right) return -1;
  return left > right ? 1 : left <= right ? 0 : NaN;
}

function compareNumbers(left: bigint | number, right: bigint | number): number {
  return typeof left === typeof right ? sign(left, right) : sign(Number(left), Number(right));
}

function boxesEqual(left: Boxed, right: Value): boolean {
  if (isBoxed(left, "optional") && isBoxed(right, "optional")) {
    const [a, b] = [left.content, right.content];
    return a === undefined || b === undefined ? a === b : equals(a, b);
  }
  for (const kind of ["timestamp", "quantity"] as const) {
    if (isBoxed(left, kind) && isBoxed(right, kind)) return left.content.nanos === right.content.nanos;
  }
  return isBoxed(right, left.kind) && jsonEqual(left.content, right.content);
}

function listsEqual(left: Value[], right: Value[]): boolean {
  if (left.length !== right.length) return false;
  return listTypes.get(left)?.equals(left, right) ?? left.every((item, index) => equals(item, right[index] ?? null));
}

export function equals(left: Value, right: Value): boolean {
  meter.charge(0.1);
  const [a, b] = [numberIn(sound(left)), numberIn(sound(right))];
  if (a !== undefined && b !== undefined) return compareNumbers(a, b) === 0;
  if (typeof left !== "object" || left === null || right === null) return left === right;
  if (left instanceof Boxed) return boxesEqual(left, right);
  if (left instanceof Mapping) return right instanceof Mapping && left.size === right.size && left.equals(right);
  if (Array.isArray(left)) return Array.isArray(right) && listsEqual(left, right);
  return left instanceof Uint8Array && right instanceof Uint8Array && Buffer.compare(left, right) === 0;
}

export function includes(list: Value[], value: Value): boolean {
  return list.some((item) => equals(value, item));
}

/** Negative if `left` comes first. */
export function compare(left: Value, right: Value): number {
  const [a, b] = [numberIn(sound(left)), numberIn(sound(right))];
  if (a !== undefined && b !== undefined) return compareNumbers(a, b);
  // By bytes: JavaScript's order, by UTF-16 units, differs above U+FFFF.
  if (typeof left === "string" && typeof right === "string") return compare(Buffer.from(left), Buffer.from(right));
  if (left instanceof Uint8Array && right instanceof Uint8Array) return Buffer.compare(left, right);
  if (typeof left === "boolean" && typeof right === "boolean") return Number(left) - Number(right);
  if (isBoxed(left, "duration") && isBoxed(right, "duration")) return sign(left.content, right.content);
  if (isBoxed(left, "timestamp") && isBoxed(right, "timestamp")) return sign(left.content.nanos, right.content.nanos);
  throw new NoOverload(`comparing ${kindOf(left)} with ${kindOf(right)}`);
}
