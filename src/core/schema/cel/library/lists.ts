import { compare, equals, includes } from "../comparison.js";
import { Boxed, fail, isBoxed, kindOf, meter, NoOverload, sound, type Value } from "../values.js";
import { int, uint } from "./numbers.js";
import { type Overload, overload } from "./overload.js";

function add(a: Value, b: Value): Value {
  if (typeof a === "bigint" && typeof b === "bigint") return int(a + b);
  if (typeof a === "number" && typeof b === "number") return a + b;
  if (isBoxed(a, "uint") && isBoxed(b, "uint")) return uint(a.content + b.content);
  if (isBoxed(a, "duration") && isBoxed(b, "duration")) return new Boxed("duration", int(a.content + b.content));
  throw new NoOverload(`adding ${kindOf(sound(a))} and ${kindOf(sound(b))}`);
}

function extreme(name: string, direction: 1 | -1): Overload {
  return overload(`.${name}`, ["list"], (list) => {
    if (list.length === 0) fail(`${name} called on empty list`);
    return sound(list.reduce((best, item) => (compare(item, best) * direction > 0 ? item : best)));
  });
}

function containsAll(list: Value[], members: Value[]): boolean {
  return members.every((member) => includes(list, member));
}

function slice(list: Value[], start: bigint, end: bigint): Value[] {
  const fits = start >= 0n && start <= end && end <= list.length;
  return fits ? list.slice(Number(start), Number(end)) : fail(`cannot slice(${start}, ${end})`);
}

function flatten(list: Value[], depth = 1n): Value[] {
  if (depth < 0n) fail("level must be non-negative");
  meter.charge(list.length);
  return list.flatMap((item) => (Array.isArray(item) && depth > 0n ? flatten(item, depth - 1n) : [item]));
}

function range(count: bigint): Value[] {
  const length = Math.max(0, Number(count));
  meter.charge(length);
  return Array.from({ length }, (_, index) => BigInt(index));
}

export const LISTS: Overload[] = [
  overload(".isSorted", ["list"], (list) =>
    list.every((item, i) => i === 0 || compare(list[i - 1] ?? null, item) <= 0),
  ),
  overload(".sum", ["list"], (list) => (list.length === 0 ? 0n : sound(list.reduce(add)))),
  extreme("min", -1),
  extreme("max", 1),
  overload(".indexOf", ["list", "any"], (list, value) => BigInt(list.findIndex((item) => equals(item, value)))),
  overload(".lastIndexOf", ["list", "any"], (list, value) => BigInt(list.findLastIndex((item) => equals(item, value)))),
  overload("sets.contains", ["list", "list"], containsAll),
  overload("sets.equivalent", ["list", "list"], (a, b) => containsAll(a, b) && containsAll(b, a)),
  overload("sets.intersects", ["list", "list"], (a, b) => a.some((item) => includes(b, item))),
  overload(".slice", ["list", "int", "int"], slice),
  overload(".flatten", ["list"], flatten),
  overload(".flatten", ["list", "int"], flatten),
  overload(".distinct", ["list"], (list) => list.filter((item, i) => !includes(list.slice(0, i), item))),
  overload(".reverse", ["list"], (list) => list.toReversed()),
  overload(".sort", ["list"], (list) => list.toSorted(compare)),
  overload("lists.range", ["int"], range),
];
