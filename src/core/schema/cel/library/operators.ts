import { runeCount } from "../../keywords.js";
import { compare, equals, includes, listTypes } from "../comparison.js";
import { fail, sound, type Value } from "../values.js";
import { int, uint } from "./numbers.js";
import { type Overload, overload } from "./overload.js";

const INTEGER_ARITHMETIC: [string, (a: bigint, b: bigint) => bigint][] = [
  ["_+_", (a, b) => a + b],
  ["_-_", (a, b) => a - b],
  ["_*_", (a, b) => a * b],
  ["_/_", (a, b) => (b === 0n ? fail("division by zero") : a / b)],
  ["_%_", (a, b) => (b === 0n ? fail("modulus by zero") : a % b)],
];

function ordering(name: string, holds: (sign: number) => boolean): Overload {
  return overload(name, ["any", "any"], (a, b) => {
    const sign = compare(a, b);
    return Number.isNaN(sign) ? fail("NaN values cannot be ordered") : holds(sign);
  });
}

function joined(left: Value[], right: Value[]): Value[] {
  const type = listTypes.get(left);
  if (!type) return [...left, ...right];
  const list = type.join(left, right);
  listTypes.set(list, type);
  return list;
}

export const OPERATORS: Overload[] = [
  overload("!_", ["bool"], (a) => !a),
  overload("_==_", ["any", "any"], equals),
  overload("_!=_", ["any", "any"], (a, b) => !equals(a, b)),
  ordering("_<_", (sign) => sign < 0),
  ordering("_<=_", (sign) => sign <= 0),
  ordering("_>_", (sign) => sign > 0),
  ordering("_>=_", (sign) => sign >= 0),
  overload("@in", ["any", "list"], (value, list) => includes(list, value)),
  overload("@in", ["any", "map"], (key, map) => {
    const found = map.get(key);
    if (found !== undefined) sound(found);
    return found !== undefined;
  }),
  overload("-_", ["int"], (a) => int(-a)),
  overload("-_", ["double"], (a) => -a),
  ...INTEGER_ARITHMETIC.flatMap(([name, work]) => [
    overload(name, ["int", "int"], (a, b) => int(work(a, b))),
    overload(name, ["uint", "uint"], (a, b) => uint(work(a, b))),
  ]),
  overload("_+_", ["double", "double"], (a, b) => a + b),
  overload("_-_", ["double", "double"], (a, b) => a - b),
  overload("_*_", ["double", "double"], (a, b) => a * b),
  overload("_/_", ["double", "double"], (a, b) => a / b),
  overload("_+_", ["string", "string"], (a, b) => a + b),
  overload("_+_", ["bytes", "bytes"], (a, b) => Buffer.concat([a, b])),
  overload("_+_", ["list", "list"], joined),
  ...["size", ".size"].flatMap((name) => [
    overload(name, ["string"], (text) => BigInt(runeCount(text))),
    overload(name, ["list"], (list) => BigInt(list.length)),
    overload(name, ["map"], (map) => BigInt(map.size)),
    overload(name, ["bytes"], (bytes) => BigInt(bytes.length)),
  ]),
];
