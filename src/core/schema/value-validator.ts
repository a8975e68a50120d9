import { type FieldPath, isJsonObject, isList, type JsonObject, valueAt } from "../primitives/json.js";
import { formerItems, isUnchanged } from "./correlation.js";
import { formatTest } from "./formats.js";
import { enumFault, formatFault, numberFaults, sizeFault, stringFault, typeFault } from "./keywords.js";
import { PatternError } from "./pattern.js";
import type { SchemaNode } from "./schema-node.js";
import type { Fault, Unevaluated, Validation, Violation } from "./validation.js";

class ValueValidator {
  readonly violations: Violation[] = [];
  readonly unevaluated: Unevaluated[];
  /** Counts checks as the server does, which explains a failed `anyOf` or `oneOf` by the member with the most. */
  checks = 0;
  readonly #path: (string | number)[];

  constructor(path: (string | number)[], unevaluated: Unevaluated[]) {
    this.#path = path;
    this.unevaluated = unevaluated;
  }

  visit(value: unknown, node: SchemaNode, old?: unknown): void {
    const earlier = this.violations.length;
    const wrongType = typeFault(value, node);
    this.#report(wrongType, value);
    if (value === null) {
      this.checks += wrongType ? 0 : 1;
    } else {
      this.checks += 4;
      if (node.type || node.intOrString || formatTest(node.format)) this.checks += wrongType ? 1 : 2;
      this.#combinations(value, node);
      this.#content(value, node, old);
    }
    this.#report(enumFault(value, node), value);
    if (this.violations.length > earlier && isUnchanged(value, old, node)) this.violations.length = earlier;
  }

  #content(value: unknown, node: SchemaNode, old: unknown): void {
    if (typeof value === "string") this.#string(value, node);
    else if (isList(value)) this.#list(value, node, old);
    else if (isJsonObject(value)) this.#object(value, node, old);
    else if (typeof value === "number" || typeof value === "bigint") {
      this.checks += 2;
      for (const fault of numberFaults(value, node)) this.#report(fault, value);
    }
  }

  #string(text: string, node: SchemaNode): void {
    this.checks += formatTest(node.format) ? 2 : 1;
    try {
      this.#report(stringFault(text, node), text);
    } catch (error) {
      if (!(error instanceof PatternError)) throw error;
      this.unevaluated.push({ path: [...this.#path], rule: node.pattern ?? "", why: error.message });
    }
    this.#report(formatFault(text, node), text);
  }

  #list(list: unknown[], node: SchemaNode, old: unknown): void {
    this.checks += 2;
    this.#report(sizeFault(list.length, "item", node), list);
    if (!node.items) return;
    const former = formerItems(old, node);
    for (const [index, item] of list.entries()) this.#child(index, item, node.items, former(item));
  }

  #object(object: JsonObject, node: SchemaNode, old: unknown): void {
    this.checks += 1;
    const keys = Object.keys(object).filter((key) => object[key] !== undefined);
    this.#report(sizeFault(keys.length, "field", node), object);
    for (const key of keys) {
      const child = node.field(key);
      // The old object is converted to the new one's version, so these two would always look unchanged.
      const isTypeField = this.#path.length === 0 && (key === "apiVersion" || key === "kind");
      if (child) this.#child(key, object[key], child, isTypeField ? undefined : valueAt(old, key));
      else if (node.source.additionalProperties === false) {
        this.#report({ keyword: "additionalProperties", message: "is a forbidden field" }, object[key], key);
      }
    }
    for (const key of node.required) {
      if (valueAt(object, key) === undefined)
        this.#report({ keyword: "required", message: "is required" }, undefined, key);
    }
  }

  #child(segment: string | number, value: unknown, node: SchemaNode, old: unknown): void {
    this.#path.push(segment);
    this.visit(value, node, old);
    this.#path.pop();
  }

  /** Nothing ratchets inside these, though their failure as a whole may. */
  #combinations(value: unknown, node: SchemaNode): void {
    for (const member of node.allOf) this.visit(value, member);
    if (node.anyOf.length > 0) this.#choice(value, "anyOf", node.anyOf);
    if (node.oneOf.length > 0) this.#choice(value, "oneOf", node.oneOf);
    if (node.not && this.#attempt(value, node.not).violations.length === 0) {
      this.#report({ keyword: "not", message: "must not validate the schema (not)" }, value);
    }
  }

  #choice(value: unknown, keyword: "anyOf" | "oneOf", members: readonly SchemaNode[]): void {
    const attempts = members.map((member) => this.#attempt(value, member));
    const valid = attempts.filter((attempt) => attempt.violations.length === 0);
    if (keyword === "oneOf" && valid.length > 1) {
      this.#report({ keyword, message: `must validate exactly one schema (oneOf), not ${valid.length}` }, value);
      return;
    }
    const best = valid[0] ?? attempts.reduce((a, b) => (b.checks > a.checks ? b : a));
    this.checks += best.checks;
    if (valid.length > 0) return;
    const amount = keyword === "oneOf" ? "exactly" : "at least";
    this.#report({ keyword, message: `must validate ${amount} one schema (${keyword})` }, value);
    for (const violation of best.violations) this.violations.push(violation);
  }

  #attempt(value: unknown, node: SchemaNode): ValueValidator {
    const attempt = new ValueValidator(this.#path, this.unevaluated);
    attempt.visit(value, node);
    return attempt;
  }

  #report(fault: Fault | undefined, value: unknown, key?: string): void {
    if (fault)
      this.violations.push({ ...fault, value, path: key === undefined ? [...this.#path] : [...this.#path, key] });
  }
}

/** The OpenAPI keywords. Given `old`, what is wrong with an unchanged value is forgiven. */
export function validateValue(value: unknown, node: SchemaNode, path: FieldPath, old?: unknown): Validation {
  const validator = new ValueValidator([...path], []);
  validator.visit(value, node, old);
  return { violations: validator.violations, unevaluated: validator.unevaluated };
}
