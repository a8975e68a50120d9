import { Unreadable } from "../budget.js";

export interface Arguments {
  positional: Expression[];
  named: [string, Expression][];
}

export type Expression =
  | { type: "literal"; value: unknown }
  | { type: "name"; name: string }
  | { type: "list"; items: Expression[] }
  | { type: "map"; entries: [Expression, Expression][] }
  | { type: "member"; owner: Expression; key: Expression }
  | { type: "call"; callee: Expression; args: Arguments }
  | { type: "filter" | "test"; subject: Expression; name: string; args: Arguments }
  | { type: "not"; operand: Expression }
  | { type: "binary"; operator: string; left: Expression; right: Expression }
  | { type: "choice"; condition: Expression; yes: Expression; no: Expression };

const TOKEN = /"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|\d+(?:\.\d+)?|[a-z_]\w*|[=!<>]=|\/\/|\*\*|\S/gis;
const NAME = /^[a-z_]\w*$/i;
const MAX_TOKENS = 2000;
const DEEPEST = 60;
const CONSTANTS = new Map(
  Object.entries({ true: true, True: true, false: false, False: false, none: null, None: null }),
);
const KEYWORDS = new Set(["and", "or", "not", "if", "else", "in", "is"]);
const COMPARISONS = ["==", "!=", "<", "<=", ">", ">=", "in"];
/** The loosest first. `not` binds between the second and the third. */
const LEVELS = [["or"], ["and"], COMPARISONS, ["+", "-"], ["~"], ["*", "/", "//", "%"], ["**"]];
const NOTHING: Expression = { type: "literal", value: undefined };

function unquoted(token: string): string {
  const escapes: Record<string, string> = { n: "\n", t: "\t" };
  return token.slice(1, -1).replace(/\\([nt\\"'])/g, (_, character: string) => escapes[character] ?? character);
}

class Parser {
  readonly #tokens: string[] = [];
  #position = 0;
  #depth = 0;

  constructor(source: string) {
    for (const [token] of source.matchAll(TOKEN)) {
      // A quote alone opens a string that never ends, and each further one would be searched to the end too.
      if (this.#tokens.push(token) > MAX_TOKENS || token === '"' || token === "'") this.#fail();
    }
  }

  whole(): Expression {
    const expression = this.#expression();
    return this.#peek() === "" ? expression : this.#fail();
  }

  #fail(): never {
    throw new Unreadable("it has a Jinja expression that pawl cannot read");
  }

  #peek(ahead = 0): string {
    return this.#tokens[this.#position + ahead] ?? "";
  }

  #next(): string {
    return this.#tokens[this.#position++] ?? this.#fail();
  }

  #take(...tokens: string[]): boolean {
    const matches = tokens.every((token, index) => this.#peek(index) === token);
    if (matches) this.#position += tokens.length;
    return matches;
  }

  #until<T>(end: string, item: () => T): T[] {
    const items: T[] = [];
    while (!this.#take(end)) {
      items.push(item());
      if (!this.#take(",") && this.#peek() !== end) this.#fail();
    }
    return items;
  }

  #expression(): Expression {
    if (++this.#depth > DEEPEST) this.#fail();
    let yes = this.#binary(0);
    while (this.#take("if")) {
      const condition = this.#binary(0);
      yes = {
        type: "choice",
        yes,
        condition,
        no: this.#take("else") ? this.#expression() : { type: "literal", value: "" },
      };
    }
    this.#depth--;
    return yes;
  }

  #binary(level: number): Expression {
    const operators = LEVELS[level];
    if (!operators) return this.#filtered();
    if (operators === COMPARISONS && this.#take("not")) return { type: "not", operand: this.#binary(level) };
    let left = this.#binary(level + 1);
    for (;;) {
      const negative = operators === COMPARISONS && this.#take("not", "in");
      const operator = negative ? "in" : operators.find((candidate) => this.#take(candidate));
      if (!operator) return left;
      left = { type: "binary", operator, left, right: this.#binary(level + 1) };
      if (negative) left = { type: "not", operand: left };
    }
  }

  /** A filter or a test may be qualified by its collection. */
  #lastName(): string {
    let name = this.#next();
    while (this.#take(".")) name = this.#next();
    return name;
  }

  #filtered(): Expression {
    let subject: Expression = this.#take("-")
      ? { type: "binary", operator: "-", left: { type: "literal", value: 0 }, right: this.#postfix() }
      : this.#postfix();
    for (;;) {
      if (this.#take("|")) subject = { type: "filter", subject, name: this.#lastName(), args: this.#arguments() };
      else if (this.#take("is", "not")) subject = { type: "not", operand: this.#test(subject) };
      else if (this.#take("is")) subject = this.#test(subject);
      else return subject;
    }
  }

  #test(subject: Expression): Expression {
    const name = this.#lastName();
    const bare = /^[\w"'[]/.test(this.#peek()) && !KEYWORDS.has(this.#peek());
    return {
      type: "test",
      subject,
      name,
      args: bare ? { positional: [this.#postfix()], named: [] } : this.#arguments(),
    };
  }

  #arguments(): Arguments {
    const args: Arguments = { positional: [], named: [] };
    if (!this.#take("(")) return args;
    this.#until(")", () => {
      const name = this.#peek();
      if (this.#take(name, "=")) args.named.push([name, this.#expression()]);
      else args.positional.push(this.#expression());
    });
    return args;
  }

  #postfix(): Expression {
    let owner = this.#primary();
    for (;;) {
      if (this.#peek() === "(") owner = { type: "call", callee: owner, args: this.#arguments() };
      else if (this.#take("[")) owner = this.#subscript(owner);
      else if (this.#take(".")) {
        const key = this.#next();
        owner = { type: "member", owner, key: { type: "literal", value: /^\d/.test(key) ? Number(key) : key } };
      } else return owner;
    }
  }

  #subscript(owner: Expression): Expression {
    const parts: Expression[] = [];
    do parts.push([":", "]"].includes(this.#peek()) ? NOTHING : this.#expression());
    while (this.#take(":"));
    if (!this.#take("]")) this.#fail();
    if (parts.length === 1) return { type: "member", owner, key: parts[0] ?? NOTHING };
    return { type: "filter", subject: owner, name: "[:]", args: { positional: parts, named: [] } };
  }

  #primary(): Expression {
    const token = this.#next();
    if (/^["']./s.test(token)) return { type: "literal", value: unquoted(token) };
    if (/^\d/.test(token)) return { type: "literal", value: Number(token) };
    if (CONSTANTS.has(token)) return { type: "literal", value: CONSTANTS.get(token) };
    if (NAME.test(token)) return { type: "name", name: token };
    if (token === "[") return { type: "list", items: this.#until("]", () => this.#expression()) };
    if (token === "{") return { type: "map", entries: this.#until("}", () => this.#entry()) };
    if (token !== "(") this.#fail();
    const items = this.#until(")", () => this.#expression());
    const isTuple = items.length > 1 || this.#peek(-2) === ",";
    return !isTuple && items[0] ? items[0] : { type: "list", items };
  }

  #entry(): [Expression, Expression] {
    const key = this.#expression();
    return this.#take(":") ? [key, this.#expression()] : this.#fail();
  }
}

/** Undefined if it is not an expression of the Jinja that operators use. */
export function parseExpression(source: string): Expression | undefined {
  try {
    return new Parser(source).whole();
  } catch (error) {
    if (error instanceof Unreadable) return undefined;
    throw error;
  }
}
