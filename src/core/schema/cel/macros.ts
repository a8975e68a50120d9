import { contentOf } from "./access.js";
import { BuiltMap } from "./built-map.js";
import { compare } from "./comparison.js";
import { decide, truthOf } from "./logic.js";
import type { Evaluate, Frame, Scope } from "./scope.js";
import { type Call, nameOf } from "./syntax.js";
import { fail, kindOf, Mapping, meter, NoOverload, optional, Unevaluable, type Value } from "./values.js";

/** The values of a loop's variables in one iteration. */
type Iteration = Value[];

/** `body` evaluates the macro's last argument in an iteration. Those that its filter, if any, turns down are left out. */
type Loop = (iterations: Iteration[], body: (iteration: Iteration) => Value) => Value;

function turnsOf(range: Value, variables: number): Iteration[] {
  if (range instanceof Mapping) return variables === 1 ? range.keys().map((key) => [key]) : range.entries();
  if (!Array.isArray(range)) throw new NoOverload(`a loop over ${kindOf(range)}`);
  meter.charge(range.length / 10);
  return range.map((item, index) => (variables === 1 ? [item] : [BigInt(index), item]));
}

function mapOf(entries: [Value, Value][]): Value {
  const map = new BuiltMap(entries);
  return map.size === entries.length ? map : fail("insert failed: a key already exists");
}

function entriesOf(value: Value): [Value, Value][] {
  if (!(value instanceof Mapping)) throw new NoOverload(`${kindOf(value)} as entries`);
  return value.entries();
}

const first = ([value = null]: Iteration): Value => value;
const all: Loop = (iterations, body) => decide(false, iterations, body);
const exists: Loop = (iterations, body) => decide(true, iterations, body);
const existsOne: Loop = (iterations, body) => iterations.filter((iteration) => truthOf(body(iteration))).length === 1;
const map: Loop = (iterations, body) => iterations.map(body);
const filter: Loop = (iterations, body) => iterations.filter((iteration) => truthOf(body(iteration))).map(first);
const transformMap: Loop = (iterations, body) =>
  mapOf(iterations.map((iteration) => [first(iteration), body(iteration)]));
const transformMapEntry: Loop = (iterations, body) =>
  mapOf(iterations.flatMap((iteration) => entriesOf(body(iteration))));
const sortBy: Loop = (iterations, body) =>
  iterations
    .map((iteration) => ({ item: first(iteration), key: body(iteration) }))
    .sort((a, b) => compare(a.key, b.key))
    .map(({ item }) => item);

/** By name and number of arguments: how many of those are variables, and the loop. */
const LOOPS = new Map<string, [number, Loop]>([
  ["all/2", [1, all]],
  ["all/3", [2, all]],
  ["exists/2", [1, exists]],
  ["exists/3", [2, exists]],
  ["exists_one/2", [1, existsOne]],
  ["exists_one/3", [2, existsOne]],
  ["existsOne/2", [1, existsOne]],
  ["existsOne/3", [2, existsOne]],
  ["filter/2", [1, filter]],
  ["map/2", [1, map]],
  ["map/3", [1, map]],
  ["sortBy/2", [1, sortBy]],
  ["transformList/3", [2, map]],
  ["transformList/4", [2, map]],
  ["transformMap/3", [2, transformMap]],
  ["transformMap/4", [2, transformMap]],
  ["transformMapEntry/3", [2, transformMapEntry]],
  ["transformMapEntry/4", [2, transformMapEntry]],
]);

/** Compiles the arguments that follow the variables, to be evaluated in an iteration. */
function bodiesOf(call: Call, variables: number, scope: Scope): ((frame: Frame, iteration: Iteration) => Value)[] {
  const names = call.args.slice(0, variables).map((arg) => nameOf(arg) ?? "");
  if (names.includes("")) throw new Unevaluable(`${call.function} needs the name of a variable`);
  const slot = scope.nextSlot;
  return call.args.slice(variables).map((arg) => {
    const body = scope.compile(arg, ...names);
    return (frame, iteration) => {
      meter.charge(1);
      for (const [offset, value] of iteration.entries()) frame[slot + offset] = value;
      return body(frame);
    };
  });
}

function compileLoop(call: Call, [variables, loop]: [number, Loop], scope: Scope): Evaluate {
  const range = scope.compile(call.target);
  const [body, admits] = bodiesOf(call, variables, scope).reverse();
  return (frame) => {
    const iterations = turnsOf(range(frame), variables);
    const admitted = admits ? iterations.filter((iteration) => truthOf(admits(frame, iteration))) : iterations;
    return loop(admitted, (iteration) => body?.(frame, iteration) ?? null);
  };
}

function compileOptionalMap(call: Call, wrap: (result: Value) => Value, scope: Scope): Evaluate {
  const target = scope.compile(call.target);
  const [body] = bodiesOf(call, 1, scope);
  return (frame) => {
    const content = contentOf(target(frame));
    return content === undefined ? optional(undefined) : wrap(body?.(frame, [content]) ?? null);
  };
}

function compileFallback(call: Call, wrap: (content: Value) => Value, scope: Scope): Evaluate {
  const [target, fallback] = [scope.compile(call.target), scope.compile(call.args[0])];
  return (frame) => {
    const content = contentOf(target(frame));
    return content === undefined ? fallback(frame) : wrap(content);
  };
}

const same = (value: Value): Value => value;

/** The methods that decide for themselves when to evaluate their arguments. Undefined for any other. */
export function compileMacro(call: Call, scope: Scope): Evaluate | undefined {
  const signature = `${call.function}/${call.args.length}`;
  const loop = LOOPS.get(signature);
  if (loop) return compileLoop(call, loop, scope);
  if (signature === "optMap/2") return compileOptionalMap(call, optional, scope);
  if (signature === "optFlatMap/2") return compileOptionalMap(call, same, scope);
  if (signature === "or/1") return compileFallback(call, optional, scope);
  return signature === "orValue/1" ? compileFallback(call, same, scope) : undefined;
}
