import type { Quantity } from "../../k8s/quantity.js";
import type { Semver } from "../../primitives/index.js";
import type { IpAddress, IpPrefix } from "../ip-address.js";
import type { Url } from "../url.js";

// The server's limits, in units that are close to its own: a step, an item, or ten characters.
const RULE_LIMIT = 1_000_000;
const OBJECT_LIMIT = 10_000_000;

/** Watches the evaluation in progress. There is only ever one, since evaluation is synchronous. */
class Meter {
  /** Whether the expression has met a value whose type is not known until it runs. */
  sawDynamic = false;
  #spent = 0;
  #limit = 0;

  startObject(): void {
    this.#spent = 0;
  }

  startExpression(): void {
    this.sawDynamic = false;
    this.#limit = Math.min(this.#spent + RULE_LIMIT, OBJECT_LIMIT);
  }

  /** Call it before the work, so that nothing large is built. */
  charge(units: number): void {
    this.#spent += units;
    if (this.#spent <= this.#limit) return;
    this.#spent = this.#limit;
    throw new Unevaluable("it takes too many steps on this object, and may exceed the server's cost limit too");
  }

  chargeText(length: number): void {
    this.charge(length / 10);
  }
}

export const meter = new Meter();

/** The server's evaluation ends in an error too, and it refuses the object. */
export class EvaluationError extends Error {}

/** The operands do not suit the function. The server's type checker rules that out, except for dynamic values. */
export class NoOverload extends EvaluationError {
  constructor(operation: string) {
    super(`no such overload: ${operation}`);
  }
}

/** What the server would make of the rule is not known. */
export class Unevaluable extends Error {}

export function fail(message: string): never {
  throw new EvaluationError(message);
}

/** Takes an error as a value, since CEL's logical operators may yet ignore it. */
export function attempt<T>(work: () => T): T | EvaluationError {
  try {
    return work();
  } catch (error) {
    if (error instanceof EvaluationError) return error;
    throw error;
  }
}

/** An error is a value where it may never be read: as an invalid item of a list, or as the state of a loop. */
export type Value =
  null | boolean | bigint | number | string | Uint8Array | Value[] | Mapping | Boxed | EvaluationError;

export interface Timestamp {
  nanos: bigint;
  /** `Z` or `+01:00`. It shows only when the timestamp is printed. */
  zone: string;
}

/** The kinds that JavaScript has no type of its own for. */
interface BoxedContents {
  uint: bigint;
  duration: bigint;
  timestamp: Timestamp;
  type: string;
  optional: Value | undefined;
  url: Url & { fragment: string };
  ip: IpAddress;
  cidr: IpPrefix;
  quantity: Quantity;
  semver: Semver;
  format: string;
}

export interface Contents extends BoxedContents {
  null: null;
  bool: boolean;
  int: bigint;
  double: number;
  string: string;
  bytes: Uint8Array;
  list: Value[];
  map: Mapping;
  error: EvaluationError;
}

export type Kind = keyof Contents;

export class Boxed<K extends keyof BoxedContents = keyof BoxedContents> {
  readonly kind: K;
  readonly content: BoxedContents[K];

  constructor(kind: K, content: BoxedContents[K]) {
    this.kind = kind;
    this.content = content;
  }
}

export function isBoxed<K extends keyof BoxedContents>(value: Value, kind: K): value is Boxed<K> {
  return value instanceof Boxed && value.kind === kind;
}

/** A map, or an object with properties. */
export abstract class Mapping {
  abstract readonly size: number;
  abstract keys(): Value[];
  abstract get(key: Value): Value | undefined;
  abstract equals(other: Mapping): boolean;

  entries(): [Value, Value][] {
    return this.keys().map((key) => [key, this.get(key) ?? null]);
  }
}

export function optional(value: Value | undefined): Value {
  return new Boxed("optional", value);
}

export function kindOf(value: Value): Kind {
  switch (typeof value) {
    case "string":
      return "string";
    case "boolean":
      return "bool";
    case "bigint":
      return "int";
    case "number":
      return "double";
    default:
      if (value === null) return "null";
      if (Array.isArray(value)) return "list";
      if (value instanceof Mapping) return "map";
      if (value instanceof Boxed) return value.kind;
      return value instanceof Uint8Array ? "bytes" : "error";
  }
}

/** Throws the error that a value stands for. */
export function sound(value: Value): Value {
  if (value instanceof EvaluationError) throw value;
  return value;
}

export function numberIn(value: Value): bigint | number | undefined {
  if (typeof value === "bigint" || typeof value === "number") return value;
  return isBoxed(value, "uint") ? value.content : undefined;
}
