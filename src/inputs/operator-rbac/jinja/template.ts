import { isList } from "../../../core/primitives/json.js";
import { piecesOf, renderBranches, uncertain } from "../branches.js";
import { Unreadable } from "../budget.js";
import {
  holeFor,
  holeIn,
  isMap,
  member,
  type Piece,
  plain,
  Rendering,
  SETTING,
  uncertaintyOf,
} from "../partial-value.js";
import type { Uncertainty } from "../uncertainty.js";
import { type Context, conditionOf, under, valueOf } from "./evaluate.js";

interface Clause {
  word: string;
  source: string;
  body: Node[];
}

type Node = string | { output: string } | { clauses: [Clause, ...Clause[]] };
type Scope = Context & { locals: Map<string, unknown> };

const BLOCKS = new Set(["if", "for", "macro", "call", "filter", "block", "with"]);
const CLOSERS: Readonly<Record<string, string>> = { "{{": "}}", "{%": "%}", "{#": "#}" };

/** Where a tag's closer stands. Strings and maps inside the tag may hold braces. */
function endOfTag(text: string, start: number, closer: string): number {
  if (closer === "#}") return text.indexOf(closer, start);
  const token = /"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|[{}%"']/gs;
  token.lastIndex = start;
  let depth = 0;
  for (let match = token.exec(text); match; match = token.exec(text)) {
    if (depth === 0 && text.startsWith(closer, match.index)) return match.index;
    // A quote alone opens a string that never ends.
    if (match[0] === '"' || match[0] === "'") break;
    if (match[0] === "{") depth++;
    if (match[0] === "}") depth--;
  }
  return -1;
}

function* tokensOf(text: string): Generator<{ opener?: string; content: string }> {
  const opening = /\{%[-+]?\s*raw\s*-?%\}|\{[{%#]/g;
  let position = 0;
  for (let match = opening.exec(text); match; match = opening.exec(text)) {
    const [opener] = match;
    const before = text.slice(position, match.index);
    yield { content: text[match.index + 2] === "-" ? before.trimEnd() : before };
    const start = opening.lastIndex;
    const closer = CLOSERS[opener];
    const length = closer
      ? endOfTag(text, start, closer) - start
      : text.slice(start).search(/\{%[-+]?\s*endraw\s*-?%\}/);
    if (length < 0) throw new Unreadable("it has a Jinja tag that is never closed");
    const inner = text.slice(start, start + length);
    yield closer ? { opener, content: inner.replace(/^[-+]|[-+]$/g, "").trim() } : { content: inner };
    position = text.indexOf(closer ?? "%}", start + length) + 2;
    // Ansible drops the line break after a statement.
    const skipped = inner.endsWith("-") ? /\s*/y : opener === "{{" ? /(?:)/y : /(?:\r?\n)?/y;
    skipped.lastIndex = position;
    position += skipped.exec(text)?.[0].length ?? 0;
    opening.lastIndex = position;
  }
  yield { content: text.slice(position) };
}

function addStatement(content: string, body: Node[], open: Clause[][]): void {
  const [, word = "", source = ""] = /^(\w*)\s*(.*)$/s.exec(content) ?? [];
  const clauses: [Clause] = [{ word, source, body: [] }];
  if (word.startsWith("end")) open.pop();
  else if (word === "else" || word === "elif") open.at(-1)?.push(clauses[0]);
  else body.push({ clauses });
  if (BLOCKS.has(word) || (word === "set" && !source.includes("="))) open.push(clauses);
}

function parse(text: string): Node[] {
  const root: Node[] = [];
  const open: Clause[][] = [];
  for (const { opener, content } of tokensOf(text)) {
    const body = open.at(-1)?.at(-1)?.body ?? root;
    if (opener === "{{") body.push({ output: content });
    if (!opener && content !== "") body.push(content);
    if (opener === "{%") addStatement(content, body, open);
  }
  if (open.length > 0) throw new Unreadable("it has a Jinja block that is never closed");
  return root;
}

/** What an uncertain branch sets is not known after it. */
function renderBranch(body: readonly Node[], scope: Scope, uncertainty: Uncertainty | undefined): Piece[] {
  if (!uncertainty) return render(body, scope);
  const locals = new Map(scope.locals);
  const pieces = render(body, { ...under(scope, uncertainty), locals });
  for (const [name, value] of uncertainty.avoided ? [] : locals) {
    if (scope.locals.get(name) !== value) scope.locals.set(name, holeFor(uncertainty));
  }
  return pieces;
}

function renderLoop({ source, body }: Clause, scope: Scope): Piece[] {
  const [, targets = "", over = "", filter] =
    /^([\w\s,()]+?)\sin\s(.+?)(?:\sif\s(?!(?:(?!\sif\s).)*\selse\s)(.+))?$/s.exec(source) ?? [];
  const names = targets.match(/\w+/g) ?? [];
  const value = valueOf(over, scope);
  const items = isMap(value) ? Object.keys(value) : value;
  const known = isList(items) && items.length > 0;
  const hole = holeIn(items) ?? SETTING;
  const entered = uncertaintyOf(known || (isList(items) ? false : hole), `for each of ${over}`);
  return (known ? items : [hole]).flatMap((item) => {
    const bound = names.map((name, index) => [name, names.length > 1 ? member(item, index) : item] as const);
    const inner = { ...under(scope, entered), locals: new Map([...scope.locals, ...bound, ["loop", SETTING]]) };
    const uncertainty = entered ?? (filter ? uncertaintyOf(conditionOf(filter, inner), `when ${filter}`) : undefined);
    const pieces = renderBranch(body, inner, uncertainty);
    // An assignment ends with the iteration, but a change in place outlives it.
    for (const [name, before] of scope.locals) {
      if (typeof before === "object" && inner.locals.get(name) !== before) scope.locals.set(name, SETTING);
    }
    return uncertain(pieces, uncertainty);
  });
}

/** The variables that a statement binds, or changes in place, in ways that are not modelled. */
function namesChangedBy(word: string, source: string): string[] {
  const changed = source.match(
    /(?<![.\w])\w+(?=(?:\.\w+|\[[^[\]]*\])*\.(?:append|extend|insert|update|pop|remove|clear|setdefault)\()/g,
  );
  const bound =
    word === "set" ? source.split("=")[0] : ["import", "from"].includes(word) ? source.split(/["']/).at(-1) : "";
  return [...(changed ?? []), ...(bound?.match(/(?<![.\w])\w+/g) ?? [])];
}

function renderAssignment({ word, source }: Clause, scope: Scope): void {
  const [, name, written] = (word === "set" && /^(\w+)\s*=(.*)$/s.exec(source)) || [];
  const value = written === undefined ? SETTING : valueOf(written, scope);
  for (const changed of namesChangedBy(word, source)) scope.locals.set(changed, SETTING);
  if (name) scope.locals.set(name, value);
}

function renderStatement(clauses: readonly [Clause, ...Clause[]], scope: Scope): Piece[] {
  const [{ word, source, body }] = clauses;
  switch (word) {
    case "if":
      return renderBranches(
        clauses.map((clause) => ({
          source: clause.source,
          truth: () => clause.word === "else" || conditionOf(clause.source, scope),
          render: (uncertainty) => renderBranch(clause.body, scope, uncertainty),
        })),
      );
    case "for":
      return renderLoop(clauses[0], scope);
    case "set":
    case "do":
    case "import":
    case "from":
      renderAssignment(clauses[0], scope);
      return [];
    case "include": {
      const name = valueOf(source.replace(/\s(?:ignore missing|with(?:out)? context).*/s, ""), scope);
      return piecesOf(member(scope.lookup(["template", name], {}, scope), 0), scope.budget);
    }
    case "block":
      return render(body, scope);
    default:
      return word === "macro" ? [] : [{ text: SETTING }];
  }
}

function render(nodes: readonly Node[], scope: Scope): Piece[] {
  return scope.budget.nested(() =>
    nodes.flatMap((node) => {
      if (typeof node === "string") return piecesOf(node, scope.budget);
      return "output" in node
        ? piecesOf(valueOf(node.output, scope), scope.budget)
        : renderStatement(node.clauses, scope);
    }),
  );
}

export function renderTemplate(text: string, context: Context): Rendering {
  return new Rendering(render(parse(text), { ...context, locals: new Map(context.locals) }));
}

function expandText(text: string, context: Context): unknown {
  if (!/\{[{%]/.test(text)) return text;
  const [first, ...rest] = parse(text.trim());
  // An expression alone keeps its type.
  if (rest.length === 0 && typeof first === "object" && "output" in first) {
    const value = valueOf(first.output, context);
    return value === undefined ? SETTING : value;
  }
  const rendering = renderTemplate(text, context);
  return rendering.pieces.some(({ uncertainty }) => uncertainty) ? rendering : plain(rendering);
}

/** A value from a task or a file of variables, with the templates in its strings filled in. */
export function expand(value: unknown, context: Context): unknown {
  return context.budget.nested(() => {
    if (typeof value === "string") return expandText(value, context);
    if (isList(value)) return value.map((item) => expand(item, context));
    if (!isMap(value)) return value;
    return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, expand(item, context)]));
  });
}
