import { isList, type JsonObject } from "../../../core/primitives/json.js";
import type { Budget } from "../budget.js";
import {
  equals,
  holeIn,
  member,
  negated,
  SETTING,
  STATE,
  type Truth,
  textOf,
  uncertaintyOf,
} from "../partial-value.js";
import { strongest, type Uncertainty } from "../uncertainty.js";
import { type Arguments, type Expression, parseExpression } from "./expression.js";
import { applyFilter, applyTest, contains, truthInAnsible } from "./filters.js";

export interface Context {
  budget: Budget;
  /** Variables that a template has set. */
  locals?: ReadonlyMap<string, unknown>;
  /** That this expression is evaluated at all. */
  uncertainty?: Uncertainty;
  variable(name: string, context: Context): unknown;
  /** Always a list, as `query` gives, or a hole. */
  lookup(terms: readonly unknown[], named: JsonObject, context: Context): unknown;
}

type Node<T extends Expression["type"]> = Extract<Expression, { type: T }>;

const NUMERIC: Readonly<Record<string, (left: number, right: number) => unknown>> = {
  "<": (left, right) => left < right,
  "<=": (left, right) => left <= right,
  ">": (left, right) => left > right,
  ">=": (left, right) => left >= right,
  "+": (left, right) => left + right,
  "-": (left, right) => left - right,
  "*": (left, right) => left * right,
};

export function under(context: Context, uncertainty: Uncertainty | undefined): Context {
  return uncertainty ? { ...context, uncertainty: strongest(context.uncertainty, uncertainty) } : context;
}

function only(context: Context, truth: Truth): Context {
  return under(context, uncertaintyOf(truth, "in one branch of an expression"));
}

/** Jinja fails on the use of an undefined variable, so one that is used is set by the custom resource. */
function used(expression: Expression, context: Context): unknown {
  const value = evaluate(expression, context);
  return value === undefined ? SETTING : value;
}

function argumentsOf({ positional, named }: Arguments, context: Context): [unknown[], JsonObject] {
  const entries = named.map(([name, value]) => [name, evaluate(value, context)] as const);
  return [positional.map((value) => evaluate(value, context)), Object.fromEntries(entries)];
}

function logical({ operator, left, right }: Node<"binary">, context: Context): unknown {
  const first = used(left, context);
  const decisive = operator === "or";
  const truth = truthInAnsible(first);
  if (truth === decisive) return first;
  if (typeof truth === "boolean") return used(right, context);
  const second = used(right, only(context, truth));
  // Either operand may give the value, so it is known only where it can serve as nothing but a truth.
  if (decisive ? second === true : truthInAnsible(second) === false) return decisive;
  return holeIn(truth, truthInAnsible(second));
}

function binary(node: Node<"binary">, context: Context): unknown {
  const { operator } = node;
  if (operator === "and" || operator === "or") return logical(node, context);
  const [left, right] = [used(node.left, context), used(node.right, context)];
  if (operator === "==") return equals(left, right);
  if (operator === "!=") return negated(equals(left, right));
  return operator === "in" ? contains(right, left) : calculated(operator, left, right);
}

function calculated(operator: string, left: unknown, right: unknown): unknown {
  if (typeof left === "number" && typeof right === "number" && operator !== "~")
    return NUMERIC[operator]?.(left, right) ?? SETTING;
  if (operator === "+" && isList(left) && isList(right)) return [...left, ...right];
  const joins = operator === "~" || (operator === "+" && typeof left === "string" && typeof right === "string");
  return joins ? textOf(left) + textOf(right) : (holeIn(left, right) ?? SETTING);
}

function call({ callee, args }: Node<"call">, context: Context): unknown {
  const [positional, named] = argumentsOf(args, context);
  if (callee.type === "member") {
    return applyFilter(textOf(evaluate(callee.key, context)), evaluate(callee.owner, context), positional, named);
  }
  if (callee.type === "name" && callee.name === "now") return STATE;
  if (callee.type !== "name" || !["lookup", "query", "q"].includes(callee.name)) return holeIn(positional) ?? SETTING;
  const found = context.lookup(positional, named, context);
  return callee.name === "lookup" && named.wantlist !== true && isList(found) && found.length === 1 ? found[0] : found;
}

function choice({ condition, yes, no }: Node<"choice">, context: Context): unknown {
  const truth = truthInAnsible(used(condition, context));
  if (typeof truth === "boolean") return evaluate(truth ? yes : no, context);
  const [one, other] = [yes, no].map((branch) => evaluate(branch, only(context, truth)));
  return one === other ? one : truth;
}

function evaluateNode(node: Expression, context: Context): unknown {
  switch (node.type) {
    case "literal":
      return node.value;
    case "name":
      return context.locals?.has(node.name) ? context.locals.get(node.name) : context.variable(node.name, context);
    case "list":
      return node.items.map((item) => used(item, context));
    case "map": {
      const entries = node.entries.map(([key, value]) => [textOf(used(key, context)), used(value, context)] as const);
      return holeIn(entries.map(([key]) => key)) ?? Object.fromEntries(entries);
    }
    case "member":
      return member(evaluate(node.owner, context), used(node.key, context));
    case "call":
      return call(node, context);
    case "filter":
      return applyFilter(node.name, evaluate(node.subject, context), ...argumentsOf(node.args, context));
    case "test":
      return applyTest(node.name, evaluate(node.subject, context), argumentsOf(node.args, context)[0]);
    case "not":
      return negated(truthInAnsible(used(node.operand, context)));
    case "binary":
      return binary(node, context);
    case "choice":
      return choice(node, context);
  }
}

function evaluate(node: Expression, context: Context): unknown {
  return context.budget.nested(() => evaluateNode(node, context));
}

/** The value under the default settings, with holes for the rest. What cannot be parsed is a hole too. */
export function valueOf(source: string, context: Context): unknown {
  const expression = parseExpression(context.budget.holding(source));
  return expression ? evaluate(expression, context) : SETTING;
}

export function conditionOf(source: string, context: Context): Truth {
  const value = valueOf(source, context);
  return value === undefined ? SETTING : truthInAnsible(value);
}
