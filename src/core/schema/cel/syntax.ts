import { parse } from "@bufbuild/cel";
import { TOKEN } from "./tokens.js";
import { Unevaluable } from "./values.js";

export type Expr = ReturnType<typeof parse>["expr"];
type ExprOf<Case> = Extract<Expr["exprKind"], { case: Case }>["value"];
export type Call = ExprOf<"callExpr">;
export type Select = ExprOf<"selectExpr">;
export type Constant = ExprOf<"constExpr">;
export type Struct = ExprOf<"structExpr">;

// The parser lacks optional syntax, so that is spelled in syntax which it has, and recognised again in the tree:
// `a.?b` as `a.MARK().b`, and the `?x` of an index, an item or a key as `MARK ? 0 : x`.
const MARK = "__optional__";

function withOptionalsMarked(source: string): string {
  let previous = "";
  return source.replace(TOKEN, (token) => {
    if (token.startsWith("//")) return "";
    if (token.trim() === "") return token;
    const after = previous;
    previous = token;
    if (token !== "?") return token;
    if (after === ".") return `${MARK}().`;
    return ["[", "{", ","].includes(after) ? `${MARK} ? 0 : ` : token;
  });
}

export interface Syntax {
  root: Expr;
  /** The parser expands some macros into loops. This gives a call as it was written, and any other part as it is. */
  asWritten(expr: Expr): Expr;
}

export function parseExpression(source: string): Syntax {
  try {
    const { expr: root, sourceInfo } = parse(withOptionalsMarked(source));
    return { root, asWritten: (expr) => sourceInfo?.macroCalls[String(expr.id)] ?? expr };
  } catch (cause) {
    throw new Unevaluable("it is not valid CEL", { cause });
  }
}

export function nameOf(expr: Expr | undefined): string | undefined {
  const kind = expr?.exprKind;
  if (kind?.case === "identExpr") return kind.value.name;
  const parent = kind?.case === "selectExpr" && !kind.value.testOnly ? nameOf(kind.value.operand) : undefined;
  return parent && kind?.case === "selectExpr" ? `${parent}.${kind.value.field}` : undefined;
}

/** Takes the mark off the operand of `.?`, or off what follows a leading `?`. */
export function unmarked(expr: Expr | undefined): { expr: Expr | undefined; isOptional: boolean } {
  const call = expr?.exprKind.case === "callExpr" ? expr.exprKind.value : undefined;
  if (call?.function === MARK) return { expr: call.target, isOptional: true };
  if (call?.function === "_?_:_" && nameOf(call.args[0]) === MARK) return { expr: call.args[2], isOptional: true };
  return { expr, isOptional: false };
}
