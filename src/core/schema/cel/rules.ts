import { shortened } from "../../primitives/index.js";
import { type FieldPath, type JsonObject, stringAt, valueAt } from "../../primitives/json.js";
import { isUnchanged } from "../correlation.js";
import { pathOf, type Site } from "../structure.js";
import type { Validation } from "../validation.js";
import { compile, type Program } from "./compile.js";
import { typedValue } from "./typed-value.js";
import { EvaluationError, meter, NoOverload, optional, Unevaluable, type Value } from "./values.js";

const MAX_MESSAGE_LENGTH = 5 * 1024;

// By text, since a CRD repeats its rules in every version and release.
const programs = new Map<string, Program | Unevaluable>();

/** A `RangeError` is the stack running out, on an expression nested beyond reason. */
function failureOf(error: unknown): EvaluationError | Unevaluable {
  if (error instanceof EvaluationError || error instanceof Unevaluable) return error;
  if (error instanceof RangeError) return new Unevaluable("it is too deeply nested");
  throw error;
}

function programOf(source: string): Program | Unevaluable {
  let program = programs.get(source);
  if (!program) {
    // Copied, so that the text of its manifest can be freed.
    const kept = structuredClone(source);
    try {
      program = compile(kept);
    } catch (error) {
      program = failureOf(error);
    }
    programs.set(kept, program);
  }
  return program;
}

function run(program: Program | Unevaluable, site: Site, optionalOldSelf: boolean): Value | Unevaluable {
  if (program instanceof Unevaluable) return program;
  meter.startExpression();
  try {
    const typed = (json: unknown): Value => typedValue(json, site.node, site.parent === undefined);
    const old = program.usesOldSelf && site.old != null ? typed(site.old) : undefined;
    const oldSelf = optionalOldSelf ? optional(old) : (old ?? new EvaluationError("no such attribute: oldSelf"));
    return program.run(typed(site.value), oldSelf);
  } catch (error) {
    const isIllTyped = error instanceof NoOverload && !meter.sawDynamic;
    return isIllTyped ? new Unevaluable(`its types do not fit (${error.message})`) : failureOf(error);
  }
}

function oneLine(text: string): string {
  return shortened(text.trim().replace(/\s+/g, " "), 300);
}

function fixedMessageOf(rule: JsonObject): string {
  return stringAt(rule, "message")?.trim() || `failed rule: ${oneLine(stringAt(rule, "rule") ?? "")}`;
}

/** A `messageExpression` that fails, or gives no single line, yields to `message`. */
function messageOf(rule: JsonObject, site: Site): string {
  const expression = stringAt(rule, "messageExpression");
  const result = expression ? run(programOf(expression), site, false) : undefined;
  const computed = typeof result === "string" ? result.trim() : "";
  if (computed && Buffer.byteLength(computed) <= MAX_MESSAGE_LENGTH && !computed.includes("\n")) return computed;
  return fixedMessageOf(rule);
}

/** Such as `.limits['example.com/gpu']`. */
function fieldPathOf(rule: JsonObject): FieldPath {
  const steps = (stringAt(rule, "fieldPath") ?? "").matchAll(/\.([^.[\]]+)|\['((?:\\.|[^'\\])*)'\]/gy);
  return [...steps].map(([, name, quoted = ""]) => name ?? quoted.replace(/\\(['\\])/g, "$1"));
}

/** A value without a former self, such as an item of a plain list, is as unchanged as the nearest that has one. */
function isRatcheted(site: Site | undefined): boolean {
  if (site === undefined) return false;
  return site.old === undefined ? isRatcheted(site.parent) : isUnchanged(site.value, site.old, site.node);
}

function check(rule: JsonObject, site: Site, ratcheting: boolean, found: Validation): void {
  const source = stringAt(rule, "rule") ?? "";
  if (source.trim() === "") return;
  const program = programOf(source);
  const isTransition = !(program instanceof Unevaluable) && program.usesOldSelf;
  const optionalOldSelf = rule.optionalOldSelf === true;
  if (isTransition && site.old == null && !optionalOldSelf) return;
  const result = run(program, site, optionalOldSelf);
  if (result === true) return;
  const path = pathOf(site);
  if (result instanceof EvaluationError) {
    // Ratcheting forgives a rule that is false, but not one that fails to run.
    const context = `evaluating rule: ${oneLine(stringAt(rule, "message") || source)}`;
    const [message, fixedMessage] = [`${result.message} ${context}`, `an error in ${context}`];
    found.violations.push({ path, message, fixedMessage, value: site.value, keyword: "cel" });
  } else if (result !== false) {
    const why = result instanceof Unevaluable ? result.message : "it gives neither true nor false";
    found.unevaluated.push({ path, rule: source, why });
  } else if (isTransition || !ratcheting || !isRatcheted(site)) {
    const field = fieldPathOf(rule);
    const value = valueAt(site.value, ...field);
    const [message, fixedMessage] = [messageOf(rule, site), fixedMessageOf(rule)];
    found.violations.push({ path: [...path, ...field], message, fixedMessage, value, keyword: "cel" });
  }
}

/** The `x-kubernetes-validations` of one object. */
export function checkRules(sites: readonly Site[], ratcheting: boolean): Validation {
  const found: Validation = { violations: [], unevaluated: [] };
  meter.startObject();
  for (const site of sites) for (const rule of site.node.rules) check(rule, site, ratcheting, found);
  return found;
}
