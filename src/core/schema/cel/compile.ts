import { access, contentOf, has } from "./access.js";
import { BuiltMap } from "./built-map.js";
import { typeNamed } from "./library/conversions.js";
import { functionNamed } from "./library/functions.js";
import { decide, truthOf } from "./logic.js";
import { compileMacro } from "./macros.js";
import type { Evaluate, Scope } from "./scope.js";
import {
  type Call,
  type Constant,
  type Expr,
  nameOf,
  parseExpression,
  type Select,
  type Struct,
  type Syntax,
  unmarked,
} from "./syntax.js";
import { Boxed, meter, sound, Unevaluable, type Value } from "./values.js";

// The library parses, but does not evaluate: it has no optional values, no types of the caller's own (a quantity, a
// set) and no bound on its work. So the tree is turned into closures here.

export interface Program {
  usesOldSelf: boolean;
  /** Throws an `EvaluationError` or an `Unevaluable`. */
  run(self: Value, oldSelf: Value): Value;
}

function constantOf({ constantKind: constant }: Constant): Value {
  if (constant.case === "uint64Value") return new Boxed("uint", constant.value);
  return constant.case === "nullValue" ? null : (constant.value as Value);
}

/** The names that an expression may use, where it is not a CRD's rule. */
export interface Dialect {
  variables: readonly string[];
  functions: ReadonlyMap<string, (operands: Value[]) => Value>;
}

class Compiler implements Scope {
  readonly #syntax: Syntax;
  readonly #variables: readonly string[];
  readonly #usedSlots: Set<number>;
  readonly #functions: Dialect["functions"] | undefined;

  constructor(syntax: Syntax, variables: readonly string[], usedSlots: Set<number>, functions?: Dialect["functions"]) {
    this.#functions = functions;
    this.#syntax = syntax;
    this.#variables = variables;
    this.#usedSlots = usedSlots;
  }

  get nextSlot(): number {
    return this.#variables.length;
  }

  compile(expr: Expr | undefined, ...newVariables: string[]): Evaluate {
    if (newVariables.length > 0) {
      return new Compiler(
        this.#syntax,
        [...this.#variables, ...newVariables],
        this.#usedSlots,
        this.#functions,
      ).compile(expr);
    }
    const kind = expr && this.#syntax.asWritten(expr).exprKind;
    switch (kind?.case) {
      case "constExpr": {
        const value = constantOf(kind.value);
        return () => value;
      }
      case "identExpr":
        return this.#name(kind.value.name);
      case "selectExpr":
        return nameOf(expr)?.startsWith("google.protobuf.") ? this.#name(nameOf(expr) ?? "") : this.#select(kind.value);
      case "callExpr":
        return this.#operator(kind.value) ?? this.#call(kind.value);
      case "listExpr":
        return this.#list(kind.value.elements);
      case "structExpr":
        return this.#map(kind.value);
      default:
        throw new Unevaluable("it uses syntax that is not supported");
    }
  }

  #name(name: string): Evaluate {
    const slot = this.#variables.lastIndexOf(name);
    if (slot < 0) {
      const type = typeNamed(name);
      if (!type) throw new Unevaluable(`it refers to ${name}, which is not known`);
      return () => type;
    }
    this.#usedSlots.add(slot);
    return (frame) => {
      meter.charge(1);
      return sound(frame[slot] ?? null);
    };
  }

  #select({ operand, field, testOnly }: Select): Evaluate {
    const { expr, isOptional } = unmarked(operand);
    const holder = this.compile(expr);
    return testOnly ? (frame) => has(holder(frame), field) : (frame) => access(holder(frame), field, isOptional);
  }

  /** Gives undefined for an optional member that is empty. */
  #member(marked: Expr | undefined, value = unmarked(marked).expr): (frame: Value[]) => Value | undefined {
    const evaluate = this.compile(value);
    return unmarked(marked).isOptional ? (frame) => contentOf(evaluate(frame)) : evaluate;
  }

  #list(elements: Expr[]): Evaluate {
    const items = elements.map((element) => this.#member(element));
    return (frame) => {
      meter.charge(items.length / 10);
      return items.map((item) => item(frame)).filter((item) => item !== undefined);
    };
  }

  #map({ messageName, entries }: Struct): Evaluate {
    if (messageName !== "") throw new Unevaluable(`it builds a ${messageName}, which is not known`);
    const members = entries.map(({ keyKind, value }) => {
      const key = keyKind.case === "mapKey" ? keyKind.value : undefined;
      return [this.compile(unmarked(key).expr), this.#member(key, value)] as const;
    });
    return (frame) => {
      meter.charge(members.length);
      const built = members.map(([key, value]) => [key(frame), value(frame)]);
      return new BuiltMap(built.filter((entry): entry is [Value, Value] => entry[1] !== undefined));
    };
  }

  #operator({ function: name, args, target }: Call): Evaluate | undefined {
    const [first, second, third] = args;
    switch (name) {
      case "_&&_":
      case "_||_": {
        const operands = args.map((arg) => this.compile(arg));
        return (frame) => decide(name === "_||_", operands, (operand) => operand(frame));
      }
      case "_?_:_": {
        const [condition, then, otherwise] = [this.compile(first), this.compile(second), this.compile(third)];
        return (frame) => (truthOf(condition(frame)) ? then(frame) : otherwise(frame));
      }
      case "_[_]": {
        const { expr, isOptional } = unmarked(second);
        const [holder, key] = [this.compile(first), this.compile(expr)];
        return (frame) => access(holder(frame), key(frame), isOptional);
      }
      case "has":
        if (target || first?.exprKind.case !== "selectExpr") return undefined;
        return this.#select({ ...first.exprKind.value, testOnly: true });
      default:
        return undefined;
    }
  }

  #call(call: Call): Evaluate {
    const { target, args } = call;
    const macro = target && compileMacro(call, this);
    if (macro) return macro;
    // `sets.contains(a, b)` looks like a method of `sets`.
    const qualified = target && functionNamed(`${nameOf(target)}.${call.function}`, args.length);
    const operands = target && !qualified ? [target, ...args] : args;
    const name = `${target ? "." : ""}${call.function}`;
    const apply = qualified ?? this.#functions?.get(name) ?? functionNamed(name, operands.length);
    if (!apply) throw new Unevaluable(`it calls ${call.function}, which is not supported with these arguments`);
    const compiled = operands.map((operand) => this.compile(operand));
    return (frame) => apply(compiled.map((operand) => operand(frame)));
  }
}

/** Throws an `Unevaluable`. */
export function compile(source: string): Program {
  const syntax = parseExpression(source);
  const usedSlots = new Set<number>();
  const evaluate = new Compiler(syntax, ["self", "oldSelf"], usedSlots).compile(syntax.root);
  return { usesOldSelf: usedSlots.has(1), run: (self, oldSelf) => evaluate([self, oldSelf]) };
}

/** The result takes the values of the dialect's variables, in their order. Throws an `Unevaluable`. */
export function compileWith(source: string, { variables, functions }: Dialect): Evaluate {
  const syntax = parseExpression(source);
  return new Compiler(syntax, variables, new Set(), functions).compile(syntax.root);
}
