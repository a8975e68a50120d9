import { isList } from "../../../core/primitives/json.js";
import { piecesOf, renderBranches, uncertain } from "../branches.js";
import { Unreadable } from "../budget.js";
import { holeFor, holeIn, isMap, type Piece, SETTING, truthOf, uncertaintyOf } from "../partial-value.js";
import type { Uncertainty } from "../uncertainty.js";
import { type Scope, valueOfPipeline } from "./pipeline.js";

interface Clause {
  word: string;
  source: string;
  body: TemplateNode[];
}

export type TemplateNode = string | { action: string } | { clauses: [Clause, ...Clause[]] };

/** The lookaheads leave one way to read a run of spaces or a comment, so that a failure takes linear time. */
const ACTION =
  /\{\{(-\s)?\s*(?!\s)(?:\/\*.*?\*\/\s*(-)?|(?!\/\*)((?:"(?:[^"\\\n]|\\.)*"|`[^`]*`|[^"`])*?)(\s-)?)\}\}/sy;
const ASSIGNMENT = /^(\$\w*)(?:\s*,\s*(\$\w*))?\s*(:?=)(.*)$/s;

function* tokensOf(text: string): Generator<string | { action: string }, void, void> {
  let [position, trimNext] = [0, false];
  for (;;) {
    const start = text.indexOf("{{", position);
    const written = text.slice(position, start < 0 ? undefined : start);
    const before = trimNext ? written.trimStart() : written;
    if (start < 0) return yield before;
    ACTION.lastIndex = start;
    const match = ACTION.exec(text);
    if (!match) throw new Unreadable("it has a template action that is never closed");
    yield match[1] ? before.trimEnd() : before;
    if (match[3]) yield { action: match[3].trim() };
    [position, trimNext] = [ACTION.lastIndex, Boolean(match[2] ?? match[4])];
  }
}

/** Adds the file's named templates to `defined`. */
export function parseGoTemplate(text: string, defined: Map<string, TemplateNode[]>): TemplateNode[] {
  const root: TemplateNode[] = [];
  const open: Clause[][] = [];
  for (const token of tokensOf(text)) {
    const body = open.at(-1)?.at(-1)?.body ?? root;
    const keyword =
      typeof token === "string"
        ? null
        : /^(else\b)?\s*(?:(if|with|range|define|block|end)\b)?\s*(.*)$/s.exec(token.action);
    const [, otherwise, word = otherwise, source = ""] = keyword ?? [];
    const clauses: [Clause] = [{ word: word ?? "", source, body: [] }];
    if (word === undefined) body.push(token);
    else if (otherwise) open.at(-1)?.push(clauses[0]);
    else if (word === "end") open.pop();
    else {
      open.push(clauses);
      if (word === "define") defined.set(source.slice(1, -1), clauses[0].body);
      else body.push({ clauses });
    }
  }
  if (open.length > 0) throw new Unreadable("it has a template block that is never closed");
  return root;
}

function renderBody(
  body: readonly TemplateNode[],
  scope: Scope,
  uncertainty: Uncertainty | undefined,
  inner: Partial<Scope>,
): Piece[] {
  const before = new Map([...scope.variables, ...(inner.variables ?? [])]);
  const variables = new Map(before);
  const pieces = renderGoTemplate(body, { ...scope, ...inner, variables });
  const assigned = (name: string): boolean =>
    !body.some(
      (node) =>
        typeof node === "object" &&
        "action" in node &&
        ASSIGNMENT.exec(node.action)?.slice(1, 4).join("") === `${name}:=`,
    );
  for (const name of uncertainty?.avoided ? [] : scope.variables.keys()) {
    if (variables.get(name) !== before.get(name) && assigned(name))
      scope.variables.set(name, uncertainty ? holeFor(uncertainty) : variables.get(name));
  }
  return pieces;
}

function renderRange([{ source, body }]: readonly [Clause, ...Clause[]], scope: Scope): Piece[] {
  const [, first, second, , over = source] = ASSIGNMENT.exec(source) ?? [];
  const value = valueOfPipeline(over, scope);
  const entries: [unknown, unknown][] = isList(value)
    ? [...value.entries()]
    : isMap(value)
      ? Object.entries(value)
      : [];
  const hole = holeIn(value) ?? SETTING;
  const uncertainty = uncertaintyOf(
    entries.length > 0 || (truthOf(value) === false ? false : hole),
    `for each of ${over}`,
  );
  return (uncertainty ? [[hole, hole]] : entries).flatMap(([key, dot]) => {
    const variables = new Map<string, unknown>();
    if (first) variables.set(first, second ? key : dot);
    if (second) variables.set(second, dot);
    return uncertain(renderBody(body, scope, uncertainty, { dot, variables }), uncertainty);
  });
}

function renderClauses(clauses: readonly [Clause, ...Clause[]], scope: Scope): Piece[] {
  if (clauses[0].word === "range") return renderRange(clauses, scope);
  if (clauses[0].word === "block") return [{ text: SETTING }];
  return renderBranches(
    clauses.map(({ word, source, body }) => {
      const [, name, , , pipeline = source] = ASSIGNMENT.exec(source) ?? [];
      const value = word === "else" ? true : valueOfPipeline(pipeline, scope);
      const given = truthOf(value) === false ? SETTING : value;
      const inner = { ...(word === "with" && { dot: given }), variables: new Map(name ? [[name, given]] : []) };
      return {
        source,
        truth: () => truthOf(value),
        render: (uncertainty) => renderBody(body, scope, uncertainty, inner),
      };
    }),
  );
}

export function renderGoTemplate(nodes: readonly TemplateNode[], scope: Scope): Piece[] {
  return scope.budget.nested(() =>
    nodes.flatMap((node) => {
      if (typeof node === "string") return piecesOf(node, scope.budget);
      if ("clauses" in node) return renderClauses(node.clauses, scope);
      const [, name, , , source = node.action] = ASSIGNMENT.exec(node.action) ?? [];
      const value = valueOfPipeline(source, scope);
      if (name) scope.variables.set(name, value);
      return name ? [] : piecesOf(typeof value === "boolean" ? String(value) : (value ?? ""), scope.budget);
    }),
  );
}
