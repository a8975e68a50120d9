import { dump } from "js-yaml";
import { isList } from "../../../core/primitives/json.js";
import type { Budget } from "../budget.js";
import {
  allOf,
  anyOf,
  equals,
  holeIn,
  isMap,
  member,
  negated,
  plain,
  Rendering,
  SETTING,
  STATE,
  textOf,
  truthOf,
  wholeHole,
} from "../partial-value.js";

export interface Scope {
  budget: Budget;
  dot: unknown;
  /** With their `$`. */
  variables: Map<string, unknown>;
  include(name: string, dot: unknown): unknown;
}

type Builtin = (...args: unknown[]) => unknown;

const TOKEN = /"(?:[^"\\]|\\.)*"|`[^`]*`|\)[.\w]*|[(|]|[^\s()|]+/gs;
const CONSTANTS = new Map<string, unknown>(Object.entries({ true: true, false: false, nil: null }));

function shown(value: unknown): string {
  return typeof value === "boolean" ? String(value) : textOf(value ?? "");
}

/** `and` and `or` give the operand that decides. */
function deciding(args: unknown[], decisive: boolean): unknown {
  const truths = args.map(truthOf);
  const first = truths.findIndex((truth) => truth !== !decisive);
  if (first < 0 || truths[first] === decisive) return args.at(first);
  // An unknown operand may be the one that gives the value, so a later text or list says nothing.
  return decisive ? anyOf(truths.filter((truth, index) => truth !== true || args[index] === true)) : allOf(truths);
}

function indented(width: unknown, value: unknown, lead: string): Rendering {
  const pad = " ".repeat(typeof width === "number" ? Math.min(Math.max(width, 0), 64) : 0);
  const pieces = value instanceof Rendering ? value.pieces : [{ text: shown(value) }];
  return new Rendering([
    { text: lead + pad },
    ...pieces.map((piece) => ({ ...piece, text: piece.text.replaceAll("\n", `\n${pad}`) })),
  ]);
}

function compared(test: (left: number, right: number) => boolean): Builtin {
  return (left, right) => (typeof left === "number" && typeof right === "number" ? test(left, right) : SETTING);
}

/** For functions that change a map in place, perhaps in a branch that is not taken. */
function forget(map: unknown, keys: readonly unknown[]): unknown {
  if (!isMap(map)) return SETTING;
  for (const key of holeIn(keys) ? Object.keys(map) : keys.map(shown)) {
    Object.defineProperty(map, key, { value: SETTING, enumerable: true, configurable: true, writable: true });
  }
  return SETTING;
}

const mergeInto: Builtin = (map, ...others) =>
  forget(
    map,
    [map, ...others].filter(isMap).flatMap((each) => Object.keys(each)),
  );

const BUILTINS = new Map<string, Builtin>(
  Object.entries({
    and: (...args) => deciding(args, false),
    or: (...args) => deciding(args, true),
    coalesce: (...args) => deciding(args, true),
    default: (other, value) => (truthOf(value) === false ? other : value),
    not: (value) => negated(truthOf(value)),
    empty: (value) => negated(truthOf(value)),
    eq: (left, ...others) => anyOf(others.map((other) => equals(left, other))),
    ne: (left, right) => negated(equals(left, right)),
    gt: compared((left, right) => left > right),
    ge: compared((left, right) => left >= right),
    lt: compared((left, right) => left < right),
    le: compared((left, right) => left <= right),
    int: (value) => holeIn(value) ?? (Math.trunc(Number(shown(value))) || 0),
    len: (value) => (isList(value) || isMap(value) ? Object.keys(value).length : SETTING),
    ternary: (yes, no, condition) => wholeHole(truthOf(condition)) ?? (truthOf(condition) ? yes : no),
    required: (_message, value) => (truthOf(value) === false ? SETTING : value),
    hasKey: (map, key) => holeIn(key) ?? (isMap(map) ? Object.hasOwn(map, shown(key)) : SETTING),
    index: (owner, ...keys) => keys.reduce(member, owner),
    list: (...items) => items,
    dict: (...pairs) =>
      Object.fromEntries(
        pairs.flatMap((key, index) => (index % 2 === 0 ? [[shown(key), pairs[index + 1]] as const] : [])),
      ),
    toString: (value: unknown) => shown(value),
    print: (...args) => args.map(shown).join(""),
    quote: (value) => `"${shown(value)}"`,
    lower: (value) => shown(value).toLowerCase(),
    upper: (value) => shown(value).toUpperCase(),
    trim: (value) => shown(value).trim(),
    indent: (width, value) => indented(width, value, ""),
    nindent: (width, value) => indented(width, value, "\n"),
    toYaml: (value) => wholeHole(value) ?? dump(value ?? null, { lineWidth: -1, skipInvalid: true }).trimEnd(),
    lookup: () => STATE,
    set: (map, key) => forget(map, [key]),
    unset: (map, key) => forget(map, [key]),
    merge: mergeInto,
    mustMerge: mergeInto,
    mergeOverwrite: mergeInto,
    mustMergeOverwrite: mergeInto,
  } satisfies Record<string, Builtin>),
);

function fieldsOf(owner: unknown, path: string): unknown {
  return path.split(".").filter(Boolean).reduce(member, owner);
}

function operand(token: string, tokens: string[], scope: Scope): unknown {
  if (token === "(") return fieldsOf(pipeline(tokens, scope), tokens.pop()?.slice(1) ?? "");
  if (/^["`]/.test(token)) return token.slice(1, -1).replaceAll("\\n", "\n");
  if (/^-?\d/.test(token)) return Number(token);
  if (CONSTANTS.has(token)) return CONSTANTS.get(token);
  const [, variable, path = ""] = /^(\$\w*)?(.*)$/s.exec(token) ?? [];
  if (variable) return fieldsOf(scope.variables.get(variable), path);
  return token.startsWith(".") ? fieldsOf(scope.dot, path) : (BUILTINS.get(token)?.() ?? SETTING);
}

function command(tokens: string[], piped: unknown[], scope: Scope): unknown {
  const head = tokens.at(-1) ?? "";
  const name = /^[a-z]/i.test(head) && !CONSTANTS.has(head) ? tokens.pop() : undefined;
  const args: unknown[] = [];
  while (/^[^|)]/.test(tokens.at(-1) ?? "")) args.push(operand(tokens.pop() ?? "", tokens, scope));
  args.push(...piped);
  // Anything with arguments that is not a function is a method, such as `.Capabilities.APIVersions.Has`.
  if (name === undefined) return args.length === 1 ? args[0] : SETTING;
  if (name === "include" || name === "template") return scope.include(shown(args[0]), args[1]);
  const builtin = BUILTINS.get(name);
  return builtin ? builtin(...(name.endsWith("indent") ? args : args.map(plain))) : SETTING;
}

function pipeline(tokens: string[], scope: Scope): unknown {
  return scope.budget.nested(() => {
    let value = command(tokens, [], scope);
    while (tokens.at(-1) === "|") {
      tokens.pop();
      value = scope.budget.holding(command(tokens, [value], scope));
    }
    return value;
  });
}

/** The value of a Go template's pipeline under the default values. A function that is not modelled gives a hole. */
export function valueOfPipeline(source: string, scope: Scope): unknown {
  return pipeline((scope.budget.holding(source).match(TOKEN) ?? []).reverse(), scope);
}
